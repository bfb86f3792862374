"""Whether a timing changed. Reads within one process are alike, so the unit is the process."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtr, stdtrit

_ALPHA = 0.05
_FEWEST_ROUNDS = 3
_FEWEST_POSITIONS = 5
# Two runs that were not interleaved differ by the machine's mood, which their own samples cannot
# show. On a shared 2-core machine the same run moved by up to 30%.
_DRIFT = 0.15


@dataclass(frozen=True)
class Shift:
    """New over old."""

    ratio: float
    low: float = math.nan
    high: float = math.nan
    p: float = math.nan


def shift(old: pd.DataFrame, new: pd.DataFrame, quantile: float, interleaved: bool) -> Shift:
    """From samples with a round, a turn and ms. Medians are paired by position."""

    def logs(samples: pd.DataFrame) -> "pd.Series[float]":
        by = ["round", "turn"] if quantile == 0.5 else ["round"]
        return samples.groupby(by)["ms"].quantile(quantile).map(math.log)

    rounds = (logs(new) - logs(old)).dropna().groupby("round").median().to_numpy()
    mean = float(np.mean(rounds)) if len(rounds) else math.nan
    reach: Any
    p: Any
    if not interleaved and min(old["turn"].nunique(), new["turn"].nunique()) >= _FEWEST_POSITIONS:
        error = _DRIFT * (1 if quantile == 0.5 else 2)
        reach, p = ndtri(1 - _ALPHA / 2) * error, 2 * ndtr(-abs(mean) / error)
    elif interleaved and len(rounds) >= _FEWEST_ROUNDS:
        error, freedom = max(np.std(rounds, ddof=1) / math.sqrt(len(rounds)), 1e-9), len(rounds) - 1
        reach, p = stdtrit(freedom, 1 - _ALPHA / 2) * error, 2 * stdtr(freedom, -abs(mean) / error)
    else:
        return Shift(math.exp(mean))
    return Shift(math.exp(mean), math.exp(mean - reach), math.exp(mean + reach), float(p))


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
