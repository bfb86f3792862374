"""When turns are due, and how long the threads are that they come to."""

import math
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import numpy as np

from ckptbench.analysis.forecast.lengths import Lengths
from ckptbench.model.load import LiveThread, Offer

_WARM_UP_SECONDS = 1.0
_USUAL_SECONDS = 5.0
_ENOUGH_TURNS, _FEWEST_TURNS = 60, 3
_NEW_LENGTHS = 1000
# Multiples of these fall evenly between 0 and 1, however many are taken (Weyl sequences).
_EVEN_STRIDES = ((math.sqrt(5) - 1) / 2, math.sqrt(2) - 1)


class Pace(NamedTuple):
    """A pace says how many seconds are spent on each rate."""

    asked: float | None
    """To be measured for. If None, low rates are measured for longer, up to `longest`."""
    longest: float
    patience: float
    """For which turns that are still waiting at the end may yet be started."""

    @classmethod
    def of(cls, asked: float | None, searching: bool) -> "Pace":
        """A search takes several steps, and needs to know only that there is a backlog."""
        return (
            cls(asked, longest=8, patience=3) if searching else cls(asked, longest=15, patience=10)
        )

    def seconds(self, rate: float) -> float:
        """They hold a whole number of turns, so that the rate is exact."""
        usual = min(max(_USUAL_SECONDS, _ENOUGH_TURNS / rate), self.longest)
        return max(round(rate * (self.asked or usual)), _FEWEST_TURNS) / rate


@dataclass(frozen=True)
class Schedule:
    """A schedule is one period of load: a warm-up, the measured turns, and a tail behind them."""

    rate: float
    turn_seconds: float
    """What a turn takes on an idle store. The warm-up lasts longer, and the tail as long."""
    seconds: float
    patience: float

    @property
    def measured_from(self) -> float:
        return _WARM_UP_SECONDS + self.turn_seconds

    @property
    def measured_to(self) -> float:
        return self.measured_from + self.seconds

    def offers(self, start: float, processes: int, seed: int) -> list[Offer]:
        """Arrivals are Poisson's, given their number. The processes take them in turn."""
        random, end = Random(f"arrivals {seed} {self.rate}"), self.measured_to + self.turn_seconds
        spans = (
            (0, self.measured_from),
            (self.measured_from, self.measured_to),
            (self.measured_to, end),
        )
        due = sorted(
            random.uniform(first, last)
            for first, last in spans
            for _ in range(round((last - first) * self.rate))
        )
        return [
            Offer(
                start,
                tuple(due[n::processes]),
                self.measured_from,
                self.measured_to,
                end + self.patience,
            )
            for n in range(processes)
        ]


def live_thread(lengths: Lengths, number: int) -> LiveThread:
    """Any run of these, from the first, is spread like the threads that production's turns meet.

    A long thread gets more of the turns than a short one, and is met at each of its turns alike.
    """
    first, second = ((0.5 + number * stride) % 1 for stride in _EVEN_STRIDES)
    played = _quantile(lengths.reaching, first)
    return LiveThread(played, played + 1 + _quantile(lengths.shares[played:], second))


def _quantile(weights: "np.ndarray", share: float) -> int:
    total = np.cumsum(weights)
    return int(np.searchsorted(total, share * total[-1]))


def new_lengths(lengths: Lengths, seed: int) -> list[int]:
    return Random(f"lengths {seed}").sample(lengths.sample(_NEW_LENGTHS), _NEW_LENGTHS)
