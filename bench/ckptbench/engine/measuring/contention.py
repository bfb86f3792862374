"""Tell whether other processes competed for the CPU during one timing.

`summary.with_timings` prefers the undisturbed samples, and sets `busy` on a row that has too few.
The evidence is Linux's; elsewhere nothing is busy.
"""

import contextlib
import os
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ckptbench.model.load import MachineUse

_PROC = Path("/proc")
_TOLERATED_SHARE = 0.1
"""Of a timing, which may be lost to others. Timings drift by about as much on a quiet machine."""
_CROWDED = 0.75
"""With this share of all cores in use, a process often has to wait for one."""
_LEAST_STOLEN_TICKS = 2
"""The counter moves in whole ticks, so one tick may stand for next to nothing."""
_LOOKS, _PAUSE_SECONDS = 3, 0.0005
"""Our own processes fall asleep just after they answer, so a stranger must be seen repeatedly."""


class CpuReading(NamedTuple):
    """A CPU reading is the scheduler's counters at one moment."""

    seconds: float
    strangers: int
    """Threads, other than the reader, that are running or waiting to."""
    queued_seconds: float
    """For which the worker has been ready to run, and has had no core."""
    stolen_ticks: int
    """For which a hypervisor has run other machines in place of this one."""
    worked_ticks: int


@dataclass
class Contention:
    """Contention is the verdict on one timing, which is known once the timing has ended."""

    busy: bool = False


@contextlib.contextmanager
def watching_cpu(worker_pid: int | None = None) -> Iterator[Contention]:
    """For a timing that is taken alone: whatever runs at either end is taken for a stranger.

    Without the worker's id, only a machine with no core free, or stolen time, is noticed.
    """
    contention, before = Contention(), read_cpu(worker_pid)
    yield contention
    if before and (after := read_cpu(worker_pid)):
        contention.busy = disturbed(before, after, os.cpu_count() or 1)


class OwnCores:
    """Own cores are watched from now on, for threads that are pinned to them."""

    def __init__(self, threads: Iterable[int], cpus: Collection[int]) -> None:
        self._cpus, self._ticks = cpus, _ticks(cpus)
        self._before = {thread: _scheduled(thread) for thread in threads}

    def were_disturbed(self, seconds: float) -> bool:
        """In the timings since, which took so long. What ran on other cores does not count."""
        ran = queued = 0.0
        for thread, before in self._before.items():
            after = max(_scheduled(thread), before)  # It may have ended.
            ran, queued = ran + after[0] - before[0], queued + after[1] - before[1]
        # They also queue behind one another, which is no disturbance: one of them then runs.
        if min(queued, seconds - ran) > _TOLERATED_SHARE * seconds:
            return True
        stolen, worked = _ticks(self._cpus)
        return _is_much_stolen(stolen - self._ticks[0], worked - self._ticks[1])


@contextlib.contextmanager
def watching_machine() -> Iterator[MachineUse]:
    """For a load that may itself need every core, and is idle at both ends of the block."""
    use, before = MachineUse(), read_cpu(None)
    start, cpu = time.monotonic(), time.process_time()
    yield use
    use.own_process = (time.process_time() - cpu) / (time.monotonic() - start)
    if before and (after := read_cpu(None)):
        cores = os.cpu_count() or 1
        ticks = (after.seconds - before.seconds) * os.sysconf("SC_CLK_TCK") * cores
        use.all_cores = min((after.worked_ticks - before.worked_ticks) / ticks, 1.0)
        has_company = before.strangers > 0 and after.strangers > 0
        use.busy = disturbed(before, after, cores) or (has_company and use.all_cores > _CROWDED)


def disturbed(before: CpuReading, after: CpuReading, cores: int) -> bool:
    if min(before.strangers, after.strangers) >= cores:
        return True
    stolen = after.stolen_ticks - before.stolen_ticks
    if _is_much_stolen(stolen, after.worked_ticks - before.worked_ticks):
        return True
    # A worker also queues behind its own threads and its own database, which is no disturbance.
    queued = after.queued_seconds - before.queued_seconds
    has_company = before.strangers > 0 or after.strangers > 0
    return has_company and queued > _TOLERATED_SHARE * (after.seconds - before.seconds)


def _is_much_stolen(stolen: int, worked: int) -> bool:
    return stolen >= _LEAST_STOLEN_TICKS and stolen > _TOLERATED_SHARE * (stolen + worked)


def read_cpu(worker_pid: int | None) -> CpuReading | None:
    """None where the system does not publish these counters."""
    try:
        strangers, ticks = _strangers(), _ticks()
    except OSError:
        return None
    return CpuReading(time.monotonic(), strangers, _scheduled(worker_pid)[1], *ticks)


def _ticks(cpus: Collection[int] = ()) -> tuple[int, int]:
    """Those stolen from these CPUs, or else from all, and those worked. See proc_stat(5)."""
    names, stolen, worked = tuple(f"cpu{cpu} " for cpu in cpus) or "cpu ", 0, 0
    for line in (_PROC / "stat").read_text().splitlines():
        if line.startswith(names):
            _, user, nice, system, _, _, _, _, steal, *_ = line.split()
            stolen, worked = stolen + int(steal), worked + int(user) + int(nice) + int(system)
    return stolen, worked


def _strangers() -> int:
    seen = []
    for _ in range(_LOOKS):
        *_averages, threads, _last_pid = (_PROC / "loadavg").read_text().split()
        runnable, _existing = threads.split("/")
        seen.append(int(runnable) - 1)
        if min(seen) <= 0:
            return 0
        time.sleep(_PAUSE_SECONDS)
    return min(seen)


def _scheduled(thread: int | None) -> tuple[float, float]:
    """The seconds for which it has run, and for which it has been ready to and had no core."""
    try:
        with open(f"{_PROC}/{thread}/schedstat", "rb", buffering=0) as file:  # noqa: PTH123
            ran_ns, queued_ns, _ = file.read().split()
    except OSError:
        return 0.0, 0.0
    return int(ran_ns) / 1e9, int(queued_ns) / 1e9
