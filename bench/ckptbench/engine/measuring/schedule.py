"""In what order a case's turns are played, and which of them are timed."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from ckptbench.backends import backend_named
from ckptbench.model.case import Case

_TIMED = 12
"""What one timed position costs, in short turns."""
_DELTA_TURNS_TO_DOUBLE_COST = 400
_LIVE_THREADS = 20
_STEADY_MS, _FEWEST_RESTORES = 5, 20
"""Reads of one position that take so long differ far less than the positions do."""
_SLOW_MS = 20
"""The first read of a position finds the CPU's caches cold, which adds about a millisecond."""


@dataclass(frozen=True)
class Sampling:
    """A sampling says how much is timed for each turn count."""

    positions: int = 20
    restores: int = 60
    turns: int = 6
    """How many of the positions time their turn too. A timed turn can take no short cut."""


@dataclass(frozen=True)
class Window:
    """A window holds the timings "at N turns": from N/2 to N, since N is often a snapshot."""

    turns: int
    positions: tuple[int, ...]
    restores_each: int
    """The most."""

    def timed_reads(self, ms: float) -> slice:
        """Which reads of each position count, if a restore takes so long. The last one ends it."""
        fewest = math.ceil(_FEWEST_RESTORES / len(self.positions))
        if ms < _STEADY_MS or fewest >= self.restores_each:
            return slice(1, 1 + self.restores_each)
        return slice(1, 1 + fewest) if ms < _SLOW_MS else slice(0, fewest)


class Step(NamedTuple):
    """A step is one turn of one thread."""

    turn: int
    thread: int
    timed: bool = False
    """Whether restores are timed after it."""
    timed_store: int | None = None
    """The store that times the turn itself, if any does."""
    completes: bool = False
    """Whether every thread has now reached a turn count, so that the stores are read."""


def windows(counts: Sequence[int], seed: int, sampling: Sampling) -> list[Window]:
    """Windows that overlap share the positions that they can."""
    found: list[Window] = []
    for turns in sorted(counts, reverse=True):
        found.append(window(turns, seed, sampling, {at for w in found for at in w.positions}))
    return found[::-1]


def window(turns: int, seed: int, sampling: Sampling, taken: Collection[int] = ()) -> Window:
    """One position from each of some equal stretches. A fixed stride could match a sawtooth."""
    span = range(turns // 2 + 1, turns + 1)
    count = min(sampling.positions, len(span))
    if not count:
        return Window(turns, (), 0)
    draw = Random(f"positions {seed} {turns}").random
    edges = [len(span) * i // count for i in range(count + 1)]
    stretches = [span[a:b] for a, b in itertools.pairwise(edges)]
    choices = [[at for at in taken if at in stretch] or stretch for stretch in stretches]
    positions = [sorted(choice)[int(draw() * len(choice))] for choice in choices]
    return Window(turns, tuple(positions), math.ceil(sampling.restores / count))


def timed_stores(found: Sequence[Window], sampling: Sampling, stores: int) -> dict[int, int | None]:
    """For each position, the store that times its turn. The stores take them at random in turn."""
    random, chosen = Random(0), dict[int, int | None]()
    for each in found:
        size = max(stores, len(each.positions) // sampling.turns)
        for start in range(0, len(each.positions), size):
            block = each.positions[start : start + size]
            order = random.sample([*range(stores), *[None] * (size - stores)], size)
            if len(block) == len(each.positions):  # It is the only block, so no store may miss it.
                order.sort(key=lambda store: store is None)
            chosen = dict(zip(block, order, strict=False)) | chosen
    return chosen


def grid_steps(
    turns: Sequence[int], threads: int, timed: Mapping[int, int | None]
) -> Iterator[Step]:
    """The threads grow abreast, and take the timed positions in turn."""
    numbers = {at: number for number, at in enumerate(sorted(timed))}
    for turn in range(1, turns[-1] + 1):
        chosen = numbers[turn] % threads if turn in timed else None
        order = sorted(range(threads), key=lambda thread: thread == chosen)
        for thread in order:
            is_timed, completes = thread == chosen, thread == order[-1] and turn in turns
            yield Step(turn, thread, is_timed, timed[turn] if is_timed else None, completes)


def fleet_steps(lengths: Sequence[int], timed: Mapping[int, int | None]) -> Iterator[Step]:
    """Several threads are live at a time, as in production, since that shapes the indexes."""
    random, longest, left = Random(0), lengths.index(max(lengths)), sum(lengths)
    waiting = random.sample(range(len(lengths)), len(lengths))
    done: dict[int, int] = {}
    while left:
        while waiting and len(done) < _LIVE_THREADS:
            done[waiting.pop()] = 0
        thread = random.choice(list(done))
        turn = done[thread] = done[thread] + 1
        if turn == lengths[thread]:
            del done[thread]
        left -= 1
        is_timed = thread == longest and turn in timed
        yield Step(turn, thread, is_timed, timed[turn] if is_timed else None, not left)


def effort(case: Case, turns: int, windows: Sequence[Window]) -> float:
    doubling = backend_named(case.backend).turns_to_double_cost
    doubling = _DELTA_TURNS_TO_DOUBLE_COST if case.reducer.is_delta else doubling
    saves = 0.5 if case.durability == "exit" else 1
    timed = sum(_TIMED + at / 25 for each in windows for at in each.positions if at <= turns)
    return saves * (turns + turns**2 / (2 * doubling)) + timed / case.threads
