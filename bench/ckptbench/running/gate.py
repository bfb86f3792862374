"""Cases grow side by side, but nothing else runs while one is timed."""

import contextlib
import threading
from collections.abc import Iterator


class Gate:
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

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        with self._entry:
            with self._change:
                self._change.wait_for(lambda: not self._inside)
            yield


class Lockstep:
    """Two cases time each position back to back, so that the machine's drift hits both alike."""

    def __init__(self, barrier: threading.Barrier, place: int) -> None:
        self._barrier, self._count = barrier, place

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        self._count += 1  # They take turns at going first.
        self._meet()
        if self._count % 2:
            self._meet()
            yield
        else:
            yield
            self._meet()

    def leave(self) -> None:
        """The other goes on alone."""
        self._barrier.abort()

    def _meet(self) -> None:
        with contextlib.suppress(threading.BrokenBarrierError):
            self._barrier.wait()
