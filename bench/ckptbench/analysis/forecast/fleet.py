"""The production that is being sized."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ckptbench.analysis.forecast.lengths import Lengths


@dataclass(frozen=True)
class Fleet:
    """A fleet is production's threads: how many arrive, how long they get, how long they stay."""

    threads_per_day: float
    lengths: "Lengths"
    days: float
    """For which a thread is kept after its last turn. It may be infinite."""
    growth: float = 0.0
    """The logarithm of the factor by which the threads a day rise each day."""
    horizon_days: float | None = None
    """None for the steady state."""
    prune_after_days: float | None = None
    price_per_gb: float | None = None
    disk_bytes: int | None = None
    budget_ms: float | None = None
    peak: float = 1.0
    days_in_use: float = 0.0
    """What a thread takes before `days` start to count, as days at its full size."""

    def is_over_budget(self, ms: float | None) -> bool:
        return self.budget_ms is not None and (ms or 0) > self.budget_ms
