"""How the cases that run side by side share a machine.

Each has physical cores of its own, on which its restores are timed while the others work. A turn
is timed while the others are paused.

Three equal cases would leave one of two cores idle for half the run. So the last case to start may
take turns with those that run: the one that has least work left waits, and they end together.
"""

import contextlib
import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import TypeVar

from ckptbench.engine.measuring.contention import OwnCores, watching_cpu
from ckptbench.engine.measuring.cores import Cpus, Family, divided
from ckptbench.model.observations import Timing

Item = TypeVar("Item")
_ITEMS_BETWEEN_PAUSES = 25
_MORE_WORK = 1.2
"""A waiting case takes the cores of one than which it has so many times more left to do."""


class Places:
    """Places are given to the cases of one executor as they start."""

    def __init__(self, cases: int, at_once: int) -> None:
        self._to_come = cases
        self._free = divided(min(cases, at_once))
        self.are_divided = bool(self._free)
        """If so, one more case may ask for a place, and is kept waiting for cores."""
        self._taken: list[Place] = []
        self._waiting: list[Place] = []
        self._entry, self._change = threading.Lock(), threading.Condition()
        self._working = 0

    @contextlib.contextmanager
    def take(self, work: float = 0) -> Iterator["Place"]:
        """For the calling thread, which counts as working unless its place says otherwise."""
        place = Place(self, work)
        with self._change:
            self._to_come -= 1
            if self.are_divided and not self._free:
                self._wait(place)
            else:
                self._free.sort(key=min)
                place.share = self._free.pop(0) if self._free else None
                self._taken.append(place)
        self.resume()
        try:
            yield place
        finally:
            self.pause()
            with self._change:
                self._leave(place)

    def take_turns(self, place: "Place") -> None:
        """The place is idle. It waits, if it is the one that should."""
        with self._change:
            if self._to_come or not self._waiting:
                return
            is_least = place.work_left == min(each.work_left for each in self._taken)
            if is_least and self._waiting[0].work_left > _MORE_WORK * place.work_left > 0:
                self._leave(place)
                self._wait(place)

    def _wait(self, place: "Place") -> None:
        self._waiting.append(place)
        self._change.wait_for(lambda: place in self._taken)

    def _leave(self, place: "Place") -> None:
        """Its cores go to the next case or, once none is left to start, to those that still run."""
        self._taken.remove(place)
        share = place.share
        if self._waiting:
            self._taken.append(self._waiting.pop(0))
            self._taken[-1].share = share
            self._change.notify_all()
        elif share and len(self._free) < self._to_come:
            self._free.append(share)
        elif len(self._taken) == 1 and not self._to_come:
            self._taken[0].share = None
        elif share and self._taken:
            heir = min(self._taken, key=lambda place: len(place.share or ()))
            heir.share = share.union(heir.share or ())

    @property
    def are_apart(self) -> bool:
        """Whether the work of every running case stays on its own cores."""
        with self._change:
            return all(place.share and not place.strays for place in self._taken)

    def pause(self) -> None:
        with self._change:
            self._working -= 1
            self._change.notify_all()

    def resume(self) -> None:
        with self._entry, self._change:
            self._working += 1

    @contextlib.contextmanager
    def all_paused(self) -> Iterator[None]:
        with self._entry:
            with self._change:
                self._change.wait_for(lambda: not self._working)
            yield


class Place:
    """A place is where one case runs: its thread in the host, its worker and its servers."""

    def __init__(self, places: Places, work: float) -> None:
        self._places, self.work_left = places, work
        self.share: Cpus | None = None
        self.strays = False
        """Whether some of its work is done by processes that cannot be pinned."""
        self._all = Cpus(os.sched_getaffinity(0) if places.are_divided else ())
        self._family: Family | None = None
        self._pinned_to: Cpus | None = None
        self._is_idle = False

    @property
    def has_own_cores(self) -> bool:
        return self._places.are_apart

    @contextlib.contextmanager
    def holding(self, processes: Collection[int] | None) -> Iterator[None]:
        """These do the case's work, with their descendants. None if others do some of it.

        They are not pinned before the first `give_way`, since a library that starts meanwhile
        may size its pool of threads by the cores that it sees.
        """
        self._family, self.strays = Family(processes or ()), processes is None
        try:
            if self.share:
                try:
                    self._family.pin(self._all)
                except PermissionError:  # As for root's Postgres, in a container.
                    self.strays = True
            yield
        finally:
            self._pin(None)
            self._family, self.strays = None, False

    def give_way(self) -> None:
        """Between pieces of work, so that a case that must be timed alone does not wait long."""
        self._pin(self.share)
        with self.idle():
            pass

    def has_left(self, work: float) -> None:
        """Between turns. A case that has more left may then have the cores for a while."""
        self.work_left = work
        with self.idle():
            self._places.take_turns(self)
        self._pin(self.share)

    def giving_way(self, items: Iterable[Item]) -> Iterator[Item]:
        for number, item in enumerate(items):
            if number % _ITEMS_BETWEEN_PAUSES == 0:
                self.give_way()
            yield item

    @contextlib.contextmanager
    def idle(self) -> Iterator[None]:
        """For a wait, which must not hold up another case's timing."""
        if self._is_idle:
            yield
            return
        self._places.pause()
        self._is_idle = True
        try:
            yield
        finally:
            self._is_idle = False
            self._places.resume()

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        """With every core and the disk to itself."""
        self._pin(None)
        with self.idle(), self._places.all_paused():
            yield

    def timed(self, worker_pid: int, work: Callable[[], list[Timing]]) -> tuple[list[Timing], bool]:
        """The timings, and whether the cores that the case now has were busy with other work."""
        if self._family and self._pinned_to:
            cores = OwnCores(self._family.threads(), self._pinned_to)
            timings = work()
            return timings, cores.were_disturbed(sum(timing.ms for timing in timings) / 1000)
        with watching_cpu(worker_pid) as contention:
            timings = work()
        return timings, contention.busy

    def _pin(self, cpus: Cpus | None) -> None:
        if self._family and not self.strays and cpus != self._pinned_to:
            os.sched_setaffinity(0, cpus or self._all)
            with contextlib.suppress(
                PermissionError
            ):  # The app has started another user's program.
                self._family.pin(cpus or self._all)
            self._pinned_to = cpus
