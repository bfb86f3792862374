"""Tell from the CPU that a store's turns use whether they can be timed beside other cases."""

from collections.abc import Sequence

from ckptbench.engine.measuring.schedule import Window

_FEWEST, _MOST = 0.6, 1.1
"""A turn that uses fewer cores mostly waits, as for a disk, which other cases can slow down."""
_SLOWED = 2 / 3
"""A turn that shares one core with its Postgres keeps about 85% of the share that it has alone."""


class TurnCores:
    """A turn's cores are its worker's CPU time over its duration.

    Only a turn that is timed alone can show that it uses several, so each window starts with one.
    """

    def __init__(self) -> None:
        self._alone: dict[Window, float] = {}

    def fit_one_core(self, windows: Sequence[Window]) -> bool:
        return all(_FEWEST <= self._alone.get(window, 0) <= _MOST for window in windows)

    def note_alone(self, windows: Sequence[Window], cores: float) -> None:
        self._alone |= dict.fromkeys(windows, cores)

    def note_beside(self, windows: Sequence[Window], cores: float) -> bool:
        """Gives whether it was disturbed, as it waited far more than alone. The next is alone."""
        is_disturbed = cores < _SLOWED * min(self._alone[window] for window in windows)
        if is_disturbed:
            self._alone.clear()
        return is_disturbed
