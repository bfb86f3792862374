"""Ask a factory's own function for its store's size, as the store grows."""

import numbers
from collections.abc import Callable
from typing import Any, SupportsInt

from ckptbench.support.errors import Failure
from ckptbench.worker import sandbox
from ckptbench.worker.call_runner import CallRunner

_GROWTH_BETWEEN_READINGS = 1.2
"""Of the number of turns. The function may well go through the whole store."""


class StoreSize:
    """A store size is what a factory's store has gained since it was opened."""

    def __init__(self, function: Callable[[], Any], runner: CallRunner) -> None:
        self._function, self._runner = function, runner
        self._turns = self._read_at = 0
        self._empty = self._ask()

    def after_turn(self) -> int | None:
        """None unless a reading is due."""
        self._turns += 1
        return self.read() if self._turns >= _GROWTH_BETWEEN_READINGS * self._read_at else None

    def read(self) -> int:
        self._read_at = self._turns
        if (gained := self._ask() - self._empty) < 0:
            raise Failure(
                "error",
                f"the factory's size function gave {-gained:,} bytes less after {self._turns:,} "
                "turns than for the empty store; it must size this store and no other",
            )
        return gained

    def _ask(self) -> int:
        with sandbox.exempt():
            size = self._runner.wait(self._function())
        # A database's driver gives a sum as a Decimal, which is a Number but not a Real.
        if isinstance(size, numbers.Number) and isinstance(size, SupportsInt):
            return int(size)
        found = type(size).__name__
        raise Failure("error", f"the factory's size function gave a {found}, not a number of bytes")
