"""Choose the rates that find the highest one that a setup serves."""

import math
from collections.abc import Sequence

from ckptbench.model.load import LEAST_RATE, MOST_RATE
from ckptbench.results.capacity_tables import CapacityRow

MOST_STEPS = 6
_LIGHT = 0.25
"""The first rate, as a share of the likely limit. It shows the latency of a light load."""
_PAST, _CLIMB = 1.2, 1.6
_NEAR = 0.93
"""A setup that fell behind is next offered this share of what it did."""
_CLOSE_ENOUGH = 1.15
_MOST_FAILED_FROM_START = 3


def next_rate(rows: Sequence[CapacityRow], likely: float) -> float | None:
    """None once the highest rate served is within 15% of one that is not, or steps run out."""
    if not rows:
        return _rounded(likely * _LIGHT)
    failed = [row for row in rows if row.outcome != "served"]
    low = max((row.rate or 0 for row in rows if row.outcome == "served"), default=0)
    if not failed:
        rate = max(likely * _PAST, low * _CLIMB)
    else:
        nearest = min(failed, key=lambda row: row.rate or 0)
        high = nearest.rate or 0
        done = (nearest.turns_per_second or 0) if nearest.outcome == "behind" else 0
        if not low and len(rows) == _MOST_FAILED_FROM_START:
            return None
        if high <= low * _CLOSE_ENOUGH or (low <= done <= low * _CLOSE_ENOUGH and low):
            return None
        if done > low:
            rate = min(done, high) * _NEAR
        else:
            rate = math.sqrt(low * high) if low else high * _LIGHT
    tried = [row.rate for row in rows]
    return None if len(rows) == MOST_STEPS or _rounded(rate) in tried else _rounded(rate)


def _rounded(rate: float) -> float:
    return float(f"{min(max(rate, LEAST_RATE), MOST_RATE):.2g}")
