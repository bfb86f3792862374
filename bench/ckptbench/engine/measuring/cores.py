"""Divide this machine's physical cores, and keep processes on some of them. Linux only."""

import contextlib
import math
import os
from collections.abc import Collection, Iterator
from pathlib import Path

Cpus = frozenset[int]
"""As Linux numbers them: a physical core has one for each of its hardware threads."""

_PROC, _SYS = Path("/proc"), Path("/sys")
_QUOTAS = ("fs/cgroup/cpu.max", "fs/cgroup/cpu/cpu.cfs_quota_us")
_SPEEDS = ("cpu_capacity", "cpufreq/cpuinfo_max_freq")
_ALIKE = 0.9
"""Of the fastest core's speed. Timings from slower cores could not be compared with its own."""


def divided(count: int) -> list[Cpus]:
    """So many shares of whole physical cores, or none where each cannot have one.

    Every core is in a share, so two commands that each divide a machine leave none idle.
    """
    cores = _physical_cores()
    if not 1 < count <= len(cores) or _has_quota():
        return []
    return [Cpus().union(*cores[first::count]) for first in range(count)]


def _physical_cores() -> list[Cpus]:
    """The fastest kind, of those that this thread may use."""
    if not hasattr(os, "sched_getaffinity"):
        return []
    cores: dict[str, set[int]] = {}
    speeds: dict[str, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        folder = _SYS / f"devices/system/cpu/cpu{cpu}"
        if not (core := _text(folder / "topology/thread_siblings_list")):
            return []
        cores.setdefault(core, set()).add(cpu)
        speeds[core] = math.prod(int(_text(folder / name) or 1) for name in _SPEEDS)
    least = _ALIKE * max(speeds.values())
    return [Cpus(cpus) for core, cpus in cores.items() if speeds[core] >= least]


def _has_quota() -> bool:
    """A container that has used up its CPU time is stopped on all cores, whichever used it."""
    return any(_text(_SYS / name)[:1].isdigit() for name in _QUOTAS)


def _text(file: Path) -> str:
    try:
        return file.read_text().strip()
    except OSError:
        return ""


class Family:
    """A family is some processes with all their descendants, as they come and go."""

    def __init__(self, roots: Collection[int]) -> None:
        self._roots = set(roots)
        self._parents: dict[str, int] = {}
        """Of every process on the machine. Each is read once, since there may be thousands."""

    def threads(self) -> Iterator[int]:
        names = filter(str.isdigit, os.listdir(_PROC))  # noqa: PTH208
        known = self._parents
        self._parents = {name: known[name] if name in known else _parent(name) for name in names}
        generation = self._roots
        while generation:
            for process in generation:
                with contextlib.suppress(OSError):  # It has ended.
                    yield from map(int, os.listdir(f"{_PROC}/{process}/task"))  # noqa: PTH208
            generation = {int(name) for name, of in self._parents.items() if of in generation}

    def pin(self, cpus: Cpus) -> None:
        """Raises PermissionError for another user's process, without the right to schedule it."""
        for thread in self.threads():
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(thread, cpus)


def _parent(process: str) -> int:
    """See proc_pid_stat(5). 0 if it has ended, or is hidden."""
    try:
        return int((_PROC / process / "stat").read_bytes().rpartition(b")")[2].split()[1])
    except (OSError, IndexError):
        return 0
