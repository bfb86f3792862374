"""Tell whether other processes competed for the CPU during one timing.

    with lock.alone(), watching_cpu(worker_pid) as contention:
        turn = session.time(...)
    SampleRow(..., busy=int(contention.busy))

Enter it inside the timing lock, since whatever runs at either end is taken for a stranger.
`summary.with_timings` then prefers the undisturbed samples, and sets `busy` on a row that has too
few. The evidence is Linux's; elsewhere nothing is busy.
"""

import contextlib
import os
import time
from collections.abc import Iterator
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
    """Without the worker's id, only a machine with no core free, or stolen time, is noticed."""
    contention, before = Contention(), read_cpu(worker_pid)
    yield contention
    if before and (after := read_cpu(worker_pid)):
        contention.busy = disturbed(before, after, os.cpu_count() or 1)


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
    worked = after.worked_ticks - before.worked_ticks
    if stolen >= _LEAST_STOLEN_TICKS and stolen > _TOLERATED_SHARE * (stolen + worked):
        return True
    # A worker also queues behind its own threads and its own database, which is no disturbance.
    queued = after.queued_seconds - before.queued_seconds
    has_company = before.strangers > 0 or after.strangers > 0
    return has_company and queued > _TOLERATED_SHARE * (after.seconds - before.seconds)


def read_cpu(worker_pid: int | None) -> CpuReading | None:
    """None where the system does not publish these counters. See proc_stat(5)."""
    try:
        strangers = _strangers()
        with (_PROC / "stat").open() as lines:
            _, user, nice, system, _, _, _, _, steal, *_ = lines.readline().split()
    except OSError:
        return None
    worked = int(user) + int(nice) + int(system)
    return CpuReading(time.monotonic(), strangers, _queued_seconds(worker_pid), int(steal), worked)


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


def _queued_seconds(worker_pid: int | None) -> float:
    try:
        _, queued_ns, _ = (_PROC / str(worker_pid) / "schedstat").read_text().split()
    except OSError:
        return 0.0
    return int(queued_ns) / 1e9
