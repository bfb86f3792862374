"""Whether a timing changed. Reads within one process are alike, so the unit is the process."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

_ALPHA = 0.05
_FEWEST_ROUNDS = 3
_FEWEST_POSITIONS = 5
# Two runs that were not interleaved differ by the machine's mood, which their own samples cannot
# show. On a shared 2-core machine the same run moved by up to 30%.
_DRIFT = 0.15
_TAIL_DRIFT = 2 * _DRIFT
_MEDIAN = 0.5


@dataclass(frozen=True)
class Shift:
    """A shift is the ratio of new timings to old, with its interval and its p-value."""

    ratio: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan
    paired: bool = False


def shift(old: pd.DataFrame, new: pd.DataFrame, quantile: float, interleaved: bool) -> Shift:
    """From samples with a round, a turn, ms, and whether each was `paired` with the other side's.

    `interleaved` says that the two sides took turns within one run.
    """
    from scipy import stats  # It takes half a second to import, and few commands need it.

    together = [side[side["paired"] == 1] for side in (old, new)]
    paired = interleaved and all(
        set(part["round"]) == set(side["round"]) and len(part) >= len(side) / 2
        for part, side in zip(together, (old, new), strict=True)
    )
    before, after = (_logs(side, quantile) for side in (together if paired else (old, new)))
    before, after = before.align(after, join="inner")
    if before.empty:  # No position has an undisturbed timing on both sides.
        return Shift(math.nan)
    rounds = (after - before).groupby("round").median().to_numpy()
    mean = float(np.mean(rounds))
    if not interleaved and len(set(old["turn"]) & set(new["turn"])) >= _FEWEST_POSITIONS:
        drift = stats.norm(mean, _DRIFT if quantile == _MEDIAN else _TAIL_DRIFT)
        p = 2 * float(min(drift.cdf(0), drift.sf(0)))
        low, high = drift.interval(1 - _ALPHA)
        return Shift(math.exp(mean), math.exp(low), math.exp(high), p)
    if not interleaved or len(rounds) < _FEWEST_ROUNDS:
        return Shift(math.exp(mean))
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # For equal timings.
        if paired:
            return replace(_tested(mean, stats.ttest_1samp(rounds, 0)), paired=True)
        olds, news = (side.groupby("round").mean().to_numpy() for side in (before, after))
        return _tested(news.mean() - olds.mean(), stats.ttest_ind(news, olds, equal_var=False))


def _logs(samples: pd.DataFrame, quantile: float) -> "pd.Series[float]":
    """Medians are taken at each position, and a higher quantile over a whole round."""
    by = ["round", "turn"] if quantile == _MEDIAN else ["round"]
    return samples.groupby(by)["ms"].quantile(quantile).map(math.log)


def _tested(mean: float, test: Any) -> Shift:
    if math.isnan(test.pvalue):  # Every round gave the same ratio of 1.
        return Shift(1.0, 1.0, 1.0, 1.0)
    low, high = np.nan_to_num(test.confidence_interval(1 - _ALPHA), nan=mean)
    return Shift(math.exp(mean), math.exp(low), math.exp(high), float(test.pvalue))


def significant(p_values: Sequence[float]) -> list[bool]:
    """Holm's correction: one chance in 20 of any false finding, however many rows there are."""
    tested = sorted((p, index) for index, p in enumerate(p_values) if not math.isnan(p))
    found = [False] * len(p_values)
    for rank, (p, index) in enumerate(tested):
        if p > _ALPHA / (len(tested) - rank):
            break
        found[index] = True
    return found


def verdict(found: Shift, is_significant: bool, threshold: float) -> str:
    if is_significant and abs(math.log(found.ratio)) >= math.log1p(threshold):
        return "worse" if found.ratio > 1 else "better"
    return "same" if 1 / (1 + threshold) < found.low and found.high < 1 + threshold else "unsure"
