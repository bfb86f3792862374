"""What a fleet takes, day by day."""

import math
from dataclasses import dataclass, field

import numpy as np

from ckptbench.analysis.forecast.fleet import Fleet
from ckptbench.analysis.forecast.lengths import Floats
from ckptbench.analysis.forecast.quantities import MOST_DAYS

_SETTLED = 3
"""After this many retention periods, the bloat has built up too."""
_LARGEST_EXPONENT = 200
"""Growth is cut off here, long after any disk is full, since floats would overflow."""


@dataclass(frozen=True, eq=False)
class Existing:
    """Existing is what is on the disk on the first day."""

    file_bytes: float = 0.0
    other_bytes: float = 0.0
    """The part of the files that holds no threads, and so stays."""
    thread_bytes: Floats = field(default_factory=lambda: np.zeros(0))
    idle_days: Floats = field(default_factory=lambda: np.zeros(0))
    """For each of `thread_bytes`, in rising order."""


@dataclass(frozen=True)
class Course:
    """A course is the way of a fleet's store over time, for threads of any mean size."""

    fleet: Fleet
    pruned_share: float = 1.0
    """Of a thread's bytes, what is left once it is pruned."""
    dead_share: float = 0.0
    existing: Existing = field(default_factory=Existing)

    @property
    def day(self) -> float:
        """The one that the forecast is for."""
        return self.fleet.horizon_days or _SETTLED * (self.fleet.days + self.fleet.days_in_use)

    @property
    def threads_per_day(self) -> float:
        """On that day."""
        return self.fleet.threads_per_day * math.exp(
            min(self.fleet.growth * self.day, _LARGEST_EXPONENT)
        )

    @property
    def live_threads(self) -> float:
        """On that day, with a pruned one counted as the share of it that is left."""
        return float(self._live(np.array(self.day)))

    @property
    def dead_threads(self) -> float:
        return float(self._dead(np.array(self.day)))

    def files(self, days: Floats, thread_bytes: float) -> Floats:
        """For days in rising order. Files do not shrink: freed space is reused."""
        existing = self.existing
        sums = np.concatenate([[0], np.cumsum(existing.thread_bytes)])
        kept = sums[np.searchsorted(existing.idle_days, self.fleet.days - days)]
        new = thread_bytes * (self._live(days) + self._dead(days))
        needed = existing.other_bytes + kept + new
        return np.asarray(np.maximum.accumulate(np.maximum(needed, existing.file_bytes)))

    def days_until(self, last: float, points: int) -> Floats:
        ages = np.array([self.fleet.days, self.fleet.prune_after_days or 0])
        corners = [*(ages + self.fleet.days_in_use), self.day]
        return np.union1d(np.linspace(0, last, points), [day for day in corners if day < last])

    def full_day(self, thread_bytes: float) -> float | None:
        if self.fleet.disk_bytes is None:
            return None
        days = self.days_until(MOST_DAYS, 4 * MOST_DAYS)
        files = self.files(days, thread_bytes)
        if (first := int(np.searchsorted(files, self.fleet.disk_bytes, "right"))) == len(days):
            return None
        around = slice(max(first - 1, 0), first + 1)
        return float(np.interp(self.fleet.disk_bytes, files[around], days[around]))

    def _started(self, days: Floats) -> Floats:
        days, growth = np.maximum(days, 0), self.fleet.growth
        if growth:
            days = np.expm1(np.minimum(growth * days, _LARGEST_EXPONENT)) / growth
        return np.asarray(self.fleet.threads_per_day * days)

    def _gone(self, days: Floats) -> Floats:
        fleet, days = self.fleet, days - self.fleet.days_in_use
        pruned = self._started(days - (fleet.prune_after_days or fleet.days))
        return (1 - self.pruned_share) * pruned + self.pruned_share * self._started(
            days - fleet.days
        )

    def _live(self, days: Floats) -> Floats:
        return self._started(days) - self._gone(days)

    def _dead(self, days: Floats) -> Floats:
        """A daily job deletes a day's threads at once, and their space is reused only later."""
        gone = self._gone(days)
        last_job = gone - self._gone(days - min(1, self.fleet.days))
        return np.minimum(gone, last_job + self.dead_share * self._live(days))
