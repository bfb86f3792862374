"""Percentiles of timings, with confidence intervals where there are samples enough."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_TAIL = 0.025
"""The chance that the truth lies beyond either end of a 95% interval."""


class Estimate(NamedTuple):
    """An estimate is a percentile, with its 95% interval if the samples can bound it."""

    value: float
    low: float | None
    high: float | None


def percentiles(by_position: Sequence[Sequence[float]]) -> tuple[Estimate, Estimate]:
    """p50 and p95. An interval takes 6 positions for the first, and 72 for the second."""
    ordered = np.sort(np.concatenate(by_position))
    p50, p95 = (_estimate(ordered, len(by_position), share) for share in (0.5, 0.95))
    return p50, p95


def _estimate(ordered: "np.ndarray", positions: int, share: float) -> Estimate:
    """The interval lies between two order statistics, so it assumes no distribution.

    Reads of one head are alike, so each position counts as one observation. The interval is exact
    where they are equal, and wider than it need be where they are not.
    """
    value = float(np.quantile(ordered, share))
    below, above = _spare(positions, share), _spare(positions, 1 - share)
    if below is None or above is None:
        return Estimate(value, None, None)
    low = ordered[below * len(ordered) // positions]
    high = ordered[-1 - above * len(ordered) // positions]
    return Estimate(value, float(low), float(high))


def _spare(count: int, share: float) -> int | None:
    """How many of `count` observations may lie beyond the interval, on a side that holds `share`.

    It is the largest k for which Binomial(count, share) <= k has a chance of at most `_TAIL`.
    """
    chance = 0.0
    for k in range(count):
        ways = math.lgamma(count + 1) - math.lgamma(k + 1) - math.lgamma(count - k + 1)
        chance += math.exp(ways + k * math.log(share) + (count - k) * math.log1p(-share))
        if chance > _TAIL:
            return k - 1 if k else None
    return count - 1
