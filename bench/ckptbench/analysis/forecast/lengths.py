"""How long threads are: a fixed number, a log-normal distribution, or a table."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from ckptbench.model.case import MAX_TURNS
from ckptbench.support.errors import InputError
from ckptbench.support.units import parse_count, without_grouping

Floats = NDArray[np.float64]
_FORMS = "median=6,p99=150,max=500, a number, or a CSV file with a `turns` column"
_RARE_SHARE = 1e-4


@dataclass(frozen=True, eq=False)
class Lengths:
    """Lengths are a distribution of the number of turns in a thread."""

    shares: Floats
    """Of threads with 1, 2, 3 ... turns."""
    uncapped: bool = False

    @classmethod
    def of(cls, counts: Counter[int]) -> "Lengths":
        weights = np.bincount(list(counts), list(map(float, counts.values())))[1:]
        return cls(np.trim_zeros(weights, "b") / weights.sum())

    @property
    def longest(self) -> int:
        return len(self.shares)

    @property
    def longest_to_run(self) -> int:
        """The longest, or without a maximum, the length that almost no thread passes."""
        return int(np.sum(self.reaching > _RARE_SHARE)) if self.uncapped else self.longest

    @property
    def reaching(self) -> Floats:
        """The share of threads that get to each turn."""
        return np.cumsum(self.shares[::-1])[::-1]

    def mean(self, per_turn: Floats) -> float:
        """A thread's expected total, from what each turn adds."""
        return float(self.reaching @ per_turn[: self.longest])

    def share_of_longest(self, per_turn: Floats, fraction: float) -> float:
        longer = self.reaching - self.shares
        counted = np.clip(fraction - longer, 0, self.shares)
        return float(counted @ np.cumsum(per_turn[: self.longest])) / self.mean(per_turn)

    def share_beyond(self, per_turn: Floats, turns: int) -> float:
        """Of a thread's expected total, what comes after so many turns."""
        return float(self.reaching[turns:] @ per_turn[turns : self.longest]) / self.mean(per_turn)

    def sample(self, threads: int) -> list[int]:
        """Evenly spaced quantiles, so that a small fleet has its due of long threads."""
        quantiles = (np.arange(threads) + 0.5) / threads
        return [
            min(int(i) + 1, self.longest)
            for i in np.searchsorted(np.cumsum(self.shares), quantiles)
        ]


def parse_lengths(text: str) -> Lengths:
    if "=" not in text:
        if not re.fullmatch(r"-?\d[\d._]*k?", text, re.IGNORECASE):
            raise InputError(f"--lengths: {text!r} is none of these: {_FORMS}")
        return Lengths.of(Counter([parse_count(text, "--lengths", MAX_TURNS)]))
    given: dict[str, int] = {}
    for item in filter(str.strip, without_grouping(text).split(",")):
        name, _, value = map(str.strip, item.lower().partition("="))
        name = "median" if name == "p50" else name
        if name not in ("median", "p90", "p95", "p99", "max") or name in given:
            raise InputError(f"--lengths: {item.strip()!r} is unknown or repeated; write {_FORMS}")
        given[name] = parse_count(value, f"--lengths {name}", MAX_TURNS)
    return _log_normal(given)


def _log_normal(given: dict[str, int]) -> Lengths:
    tails = [name for name in given if name.startswith("p")]
    if "median" not in given or len(tails) != 1:
        raise InputError(f"--lengths needs a median and one of p90, p95 and p99, as in {_FORMS}")
    median, tail, most = given["median"], given[tails[0]], given.get("max", MAX_TURNS)
    if tail < median:
        raise InputError(f"--lengths: {tails[0]} ({tail}) is below the median ({median})")
    if most < tail:
        raise InputError(f"--lengths: max ({most}) is below {tails[0]} ({tail})")
    if tail == median:
        return Lengths.of(Counter([median]))
    spread = math.log(tail / median) / NormalDist().inv_cdf(int(tails[0][1:]) / 100)
    # Lengths round to whole turns, and a thread that would be longer than `max` ends there.
    most = min(most, math.ceil(median * math.exp(min(8 * spread, 20))))
    below = map(NormalDist(math.log(median), spread).cdf, np.log(np.arange(1, most) + 0.5).tolist())
    return Lengths(np.diff([0.0, *below, 1.0]), uncapped="max" not in given)
