"""Large inputs that are too rare for the measured threads to show how much they weigh.

A scan of many inputs gives their rate. A few threads that get one show what each of its bytes
adds, in its own turn and in every later one. All other turns are ordinary.
"""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import convolve

from ckptbench.analysis.forecast.history import History, Place
from ckptbench.analysis.forecast.lengths import Floats, Lengths
from ckptbench.analysis.forecast.variation import STANDARD_ERRORS, sampling_error
from ckptbench.results.size_tables import LargeInputRow

Sizes = Sequence[Sequence[int]]
"""[thread][turn]: the bytes of each input."""

_LARGE = 10
"""Times the median input of its turn."""
_RARE_SHARE, _MOST_IN_A_THREAD = 0.02, 2
"""Of all inputs, and on average in the longest thread. Measured threads meet commoner ones."""
_LEAST_WEIGHT = 0.02
"""Large inputs that hold a smaller share of all inputs' bytes are left among the ordinary."""
_LONG_THREADS = 24
"""A scan starts with these, so that one of them is all but sure to have no large input."""
_FOLLOWED, _FEWEST_FOLLOWED_TURNS = 6, 8


class LargeInput(NamedTuple):
    """A large input is one turn of one of some threads. Turns count from 1."""

    thread: int
    turn: int
    bytes: int


def lengths_to_scan(lengths: Lengths, inputs: int) -> list[int]:
    """Of threads with so many turns in all, placed where a large input would cost the most.

    One that is stored once costs by the threads that reach its turn. One that stays in the
    state costs by the turns that follow.
    """
    reaching = lengths.reaching[: lengths.longest_to_run]
    following = np.cumsum(reaching[::-1])[::-1]
    wanted = np.maximum(reaching / reaching[0], following / following[0])
    draws = np.random.default_rng(0).random(math.ceil(inputs / wanted.sum()))
    planned = np.concatenate([[len(wanted)] * _LONG_THREADS, np.searchsorted(-wanted, -draws)])
    return [int(turns) for turns in planned[np.cumsum(planned) - planned < inputs]]


def size_limits(scanned: Sizes, longest: int) -> Floats | None:
    """By turn, the bytes past which an input is large and rare. None if those weigh too little."""
    turns = np.concatenate([np.arange(len(thread)) for thread in scanned])
    sizes = np.fromiter(itertools.chain.from_iterable(scanned), float)
    medians = pd.Series(sizes).groupby(turns).median().reindex(range(longest)).ffill().to_numpy()
    rare = np.quantile(sizes, 1 - min(_RARE_SHARE, _MOST_IN_A_THREAD / longest), method="lower")
    limits: Floats = np.maximum(_LARGE * medians, rare)
    return limits if sizes[sizes > limits[turns]].sum() > _LEAST_WEIGHT * sizes.sum() else None


def large_among(sizes: Sizes, limits: Floats) -> list[LargeInput]:
    by_turn = limits.tolist()
    return [
        LargeInput(thread, turn + 1, size)
        for thread, own in enumerate(sizes)
        for turn, size in enumerate(own)
        if size > by_turn[turn]
    ]


def scanned_rows(case_id: str, scanned: Sizes, limits: Floats) -> Iterator[LargeInputRow]:
    reaching = np.cumsum(np.bincount([len(thread) for thread in scanned])[::-1])[::-1]
    for each in large_among(scanned, limits):
        yield LargeInputRow(case_id, each.turn, each.bytes, None, int(reaching[each.turn]))


def threads_to_follow(scanned: Sizes, limits: Floats, longest: int) -> dict[int, int]:
    """The turns to run of some scanned threads that get a large input.

    The earliest such input is followed to the end. Others are drawn by their size, and followed
    for ever fewer turns, since those turns are costly.
    """
    firsts = list({each.thread: each for each in large_among(scanned, limits)[::-1]}.values())
    drawn = Random(0).choices(firsts, [each.bytes for each in firsts], k=_FOLLOWED - 1)
    threads = {
        each.thread: min(each.turn + max(longest >> halvings, _FEWEST_FOLLOWED_TURNS), longest)
        for halvings, each in enumerate(drawn, 2)
    }
    return threads | {min(firsts, key=lambda each: each.turn).thread: longest}


def longest_ordinary(scanned: Sizes, limits: Floats) -> dict[int, int]:
    """The turns to run of the scanned thread that goes furthest without a large input."""
    turns = dict(enumerate(map(len, scanned)))
    turns |= {each.thread: each.turn - 1 for each in large_among(scanned, limits)[::-1]}
    thread = max(turns, key=turns.__getitem__)
    return {thread: turns[thread]}


@dataclass(frozen=True, eq=False)
class RareInputs:
    """Rare inputs are how often large inputs come, and the threads that were run after one."""

    scanned: Sequence[LargeInputRow]
    measured: Sequence[LargeInputRow]
    after: History
    """A thread for each of `measured`. Its first turn is that of the large input."""

    @property
    def turns(self) -> int:
        """Of the longest measured thread, as counted from its start."""
        return int(np.max(self.after.lengths + [row.turn - 1 for row in self.measured]))

    def added(self, ordinary: Floats, only: Collection[Place] | None, goes_on: bool) -> Floats:
        """[metric, turn]: the mean of what they add to `ordinary` turns."""
        rate, response = self._rate(ordinary.shape[1]), self._response(ordinary, only, goes_on)
        return np.array([convolve(rate, each)[: len(rate)] for each in response])

    def error(self, ordinary: Floats, metric: int, reaching: Floats) -> float:
        """Half the 95% interval of their bytes in a mean thread, from both of its estimates."""
        turns = ordinary.shape[1]
        reaching = np.pad(reaching, (0, turns))[:turns]

        def over_fleet(later: Floats) -> Floats:
            """For each turn, the sum of `later` from there on, by the threads that get so far."""
            return np.asarray(convolve(reaching, later[::-1])[turns - 1 :])

        cost = over_fleet(self._response(ordinary, None, goes_on=True)[metric])
        parts = np.array([_share(r) * cost[r.turn - 1] for r in self.scanned if r.turn <= turns])
        of_rate = STANDARD_ERRORS * math.sqrt(np.sum(parts**2))  # They come as Poisson's events.
        # In bytes for an input of the mean size, by the turns since it came.
        excess = self._excess(ordinary, None)[metric] * np.mean([r.bytes for r in self.measured])
        weights = over_fleet(self._rate(turns))[: self.after.turns]
        return math.hypot(
            of_rate, sampling_error(excess, self.after.reached, weights) * parts.sum()
        )

    def _rate(self, turns: int) -> Floats:
        """By turn, their mean bytes in a thread. Past the turns scanned, it is their mean."""
        at = [row.turn - 1 for row in self.scanned]
        rate = np.bincount(np.array(at, int), list(map(_share, self.scanned)), self.turns)
        return np.concatenate([rate, np.full(turns, rate.mean())])[:turns]

    def _excess(self, ordinary: Floats, only: Collection[Place] | None) -> Floats:
        """[metric, thread, turns since the input]: what each of its bytes added."""
        after = self.after
        starts = np.array([[row.turn - 1] for row in self.measured])
        sizes = np.array([[row.bytes] for row in self.measured])
        turns = np.minimum(starts + np.arange(after.turns), ordinary.shape[1] - 1)
        added = after.added(after.growth if only is None else after.rows_of(only))
        return np.where(after.reached, (added - ordinary[:, turns]) / sizes, 0)

    def _response(self, ordinary: Floats, only: Collection[Place] | None, goes_on: bool) -> Floats:
        """[metric, turns since the input]. Past those measured, it goes on or it ends."""
        mean = self.after.mean(self._excess(ordinary, only))
        late = mean[:, self.after.turns // 2 :].mean(axis=1, keepdims=True)
        later = np.repeat(late if goes_on else 0 * late, ordinary.shape[1] - self.after.turns, 1)
        return np.hstack([mean, later])


def set_apart(
    growth: pd.DataFrame, large: Sequence[LargeInputRow]
) -> tuple[History, RareInputs | None]:
    """One case's ordinary turns, and its threads from their first large input to their second."""
    lengths = growth.groupby("thread")["turn"].max().to_dict()
    firsts: dict[int, LargeInputRow] = {}
    seconds: dict[int, int] = {}
    for row in sorted(large, key=lambda row: row.turn):
        if row.thread is None or row.turn > lengths.get(row.thread, 0):
            continue
        if firsts.setdefault(row.thread, row) is not row:
            seconds.setdefault(row.thread, row.turn)
    starts = growth["thread"].map({thread: row.turn for thread, row in firsts.items()})
    ends = growth["thread"].map(seconds).fillna(math.inf)
    is_after = growth["turn"] >= starts
    if not firsts or is_after.all():
        return History.of(growth), None
    after = growth.assign(turn=growth["turn"] - starts + 1)[is_after & (growth["turn"] < ends)]
    return History.of(growth[~is_after]), RareInputs(
        [row for row in large if row.thread is None],
        [firsts[thread] for thread in sorted(firsts)],
        History.of(after.astype({"turn": int})),
    )


def _share(row: LargeInputRow) -> float:
    return row.bytes / (row.scanned_threads or 1)
