"""Time a case at the same moments as its twin."""

import contextlib
import threading
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass
class Meeting:
    position: int
    met: bool = False
    """Whether both sides are here."""
    sides_done: int = 0


class Pairing:
    """A pairing lets two cases meet at each timed position, so that drift hits both alike.

    Its sides are 0 and 1. One that starts again passes alone the positions that the other has
    left behind, while the other waits for it.
    """

    def __init__(self, sides: int) -> None:
        self._change = threading.Condition()
        self._waiting: dict[int, Meeting] = {}
        self._alone = sides < 2

    @contextlib.contextmanager
    def meeting(self, side: int, position: int) -> Iterator[Meeting]:
        """`position` counts from 0. The sides run the block in turn, and take turns to be first.

        They leave together, so what each does next on its own cores is done at the same time.
        """
        with self._change:
            meeting = self._meet(side, position)
            self._change.notify_all()
            if meeting.met and position % 2 != side:
                self._change.wait_for(lambda: meeting.sides_done or self._alone)
        try:
            yield meeting
        finally:
            with self._change:
                meeting.sides_done += 1
                self._change.notify_all()
        with self._change:
            self._change.wait_for(lambda: not meeting.met or meeting.sides_done == 2 or self._alone)

    def leave(self) -> None:
        """One side has ended, and the other goes on alone."""
        with self._change:
            self._alone = True
            self._change.notify_all()

    def _meet(self, side: int, position: int) -> Meeting:
        def other_is_at() -> int:
            return self._waiting[1 - side].position if 1 - side in self._waiting else -1

        if other_is_at() == position:
            meeting = self._waiting.pop(1 - side)
            meeting.met = True
            return meeting
        meeting = self._waiting[side] = Meeting(position)
        self._change.notify_all()
        self._change.wait_for(lambda: meeting.met or self._alone or other_is_at() > position)
        if not meeting.met:
            del self._waiting[side]
        return meeting
