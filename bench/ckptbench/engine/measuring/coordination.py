"""When a case may be timed: while no other works, and back to back with its twin."""

import contextlib
import itertools
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")
_SHARE = 25


class TimingLock:
    """A timing lock is held by any number of cases that work, or by one that is timed."""

    def __init__(self) -> None:
        self._entry = threading.Lock()
        self._change = threading.Condition()
        self._inside = 0

    @contextlib.contextmanager
    def shared(self) -> Iterator[None]:
        with self._entry, self._change:
            self._inside += 1
        try:
            yield
        finally:
            with self._change:
                self._inside -= 1
                self._change.notify_all()

    def in_shares(self, items: Iterable[Item]) -> Iterator[Item]:
        """Long work, a little at a time, so that no timing waits for its end."""
        rest = iter(items)
        while True:
            with self.shared():
                share = list(itertools.islice(rest, _SHARE))
                yield from share
            if not share:
                return

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        with self._entry:
            with self._change:
                self._change.wait_for(lambda: not self._inside)
            yield


@dataclass
class _Meeting:
    position: int
    met: bool = False
    first_is_done: bool = False


class Pairing:
    """A pairing lets two cases meet at each timed position, so that drift hits both alike.

    Its sides are 0 and 1. One that starts again passes alone the positions that the other has
    left behind, while the other waits for it.
    """

    def __init__(self, sides: int) -> None:
        self._change = threading.Condition()
        self._waiting: dict[int, _Meeting] = {}
        self._alone = sides < 2

    @contextlib.contextmanager
    def meeting(self, side: int, position: int) -> Iterator[bool]:
        """Gives whether both sides are here. `position` counts from 0; they take turns first."""
        with self._change:
            meeting = self._meet(side, position)
            self._change.notify_all()
            if meeting.met and position % 2 != side:
                self._change.wait_for(lambda: meeting.first_is_done or self._alone)
        try:
            yield meeting.met
        finally:
            with self._change:
                meeting.first_is_done = True
                self._change.notify_all()

    def leave(self) -> None:
        """One side has ended, and the other goes on alone."""
        with self._change:
            self._alone = True
            self._change.notify_all()

    def _meet(self, side: int, position: int) -> _Meeting:
        def other_is_at() -> int:
            return self._waiting[1 - side].position if 1 - side in self._waiting else -1

        if other_is_at() == position:
            meeting = self._waiting.pop(1 - side)
            meeting.met = True
            return meeting
        meeting = self._waiting[side] = _Meeting(position)
        self._change.notify_all()
        self._change.wait_for(lambda: meeting.met or self._alone or other_is_at() > position)
        if not meeting.met:
            del self._waiting[side]
        return meeting
