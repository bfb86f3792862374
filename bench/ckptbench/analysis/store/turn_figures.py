"""What a store's turns wrote, from the sizes of its rows. See model/store_figures.py."""

import bisect
import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ckptbench.analysis.store.thread import STEP_BEFORE_FIRST, Checkpoint, Thread
from ckptbench.model.store_figures import (
    CHECKPOINTS,
    Stage,
    StoreFigures,
    Written,
    figure_of,
)

_ENOUGH_THREADS = 5
"""To speak for a turn number."""
_ENOUGH_TURNS = 10
"""For a stage to go by its own deviation."""
_TREND_ERRORS = 3
"""A figure changes with the turn number if its slope is so many standard errors from none."""
_NEGLIGIBLE_SHARE = 0.1
_Point = tuple[int, float]
"""A turn's number in its thread, and one of its figures."""


class StoreTurns:
    """Store turns are the figures of each whole turn in some threads of a store."""

    def __init__(self) -> None:
        self._threads: list[list[Written]] = []
        self._read = self._partial = 0

    def add(self, thread: Thread) -> None:
        self._read += 1
        # The threads that pruning leaves whole are the small ones.
        self._partial += thread.pruned() or not thread.stepwise()
        if not thread.pruned() and not thread.damaged and (turns := _turns(thread)):
            self._threads.append(turns)

    def figures(self) -> StoreFigures | None:
        at_least = self._partial > _NEGLIGIBLE_SHARE * self._read
        return figures_of(self._threads, at_least) if self._threads else None


def figures_of(threads: Sequence[Sequence[Written]], at_least: bool) -> StoreFigures:
    lengths = sorted(map(len, threads), reverse=True)
    up_to_turn = lengths[min(_ENOUGH_THREADS - 1, (len(lengths) - 1) // 2)]
    turns = [each for thread in threads for each in enumerate(thread, 1)]
    stages = (
        (name, _stages([(number, turn[name]) for number, turn in turns], up_to_turn))
        for name in sorted({name for _, turn in turns for name in +turn})
    )
    return StoreFigures(tuple(stages), up_to_turn, at_least)


def _turns(thread: Thread) -> list[Written]:
    starts = [checkpoint.id for checkpoint in thread.turn_starts()]
    if not starts:
        return []
    turns = [Counter[str]() for _ in starts]
    for checkpoint, written in _by_step(thread) if thread.stepwise() else _by_run(thread):
        turns[max(0, bisect.bisect_right(starts, checkpoint.id) - 1)].update(written)
    # The last turn has not ended if it waits for an answer.
    return turns[:-1] if thread.root[-1].stopped else turns


def _writes(checkpoint: Checkpoint | None) -> Written:
    written = Counter[str]()
    for write in checkpoint.writes if checkpoint else ():
        if name := figure_of(write.namespace, write.channel):
            written[name] += write.logical
    return written


def _by_step(thread: Thread) -> Iterator[tuple[Checkpoint, Written]]:
    for checkpoint in thread.checkpoints:
        yield checkpoint, _writes(checkpoint) + Counter({CHECKPOINTS: 1})


def _by_run(thread: Thread) -> Iterator[tuple[Checkpoint, Written]]:
    """The least that was written on the way to each checkpoint that `exit` durability saved.

    That is how far each value grew or, between snapshots, the delta writes that its parent holds.
    """
    held = Counter[str]()
    for checkpoint in thread.root:
        written = _writes(parent := checkpoint.parent)
        for name in (name for name in checkpoint.versions if figure_of("", name)):
            size = thread.value_bytes(checkpoint, name) or held[name] + written[name]
            written[name], held[name] = max(written[name], size - held[name]), size
        before = (parent.facts.step or 0) if parent else STEP_BEFORE_FIRST
        written[CHECKPOINTS] = (checkpoint.facts.step or 0) - before
        yield checkpoint, +written


def _stages(points: Sequence[_Point], up_to_turn: int) -> tuple[Stage, ...]:
    """The first turn stands apart, as it may set a thread up.

    A write that holds the history grows with its thread, and gets a stage for each doubling.
    """
    by_stage: dict[int, list[float]] = defaultdict(list)
    later = [(number, value) for number, value in points if number > 1]
    # Long tails, and the turns that write none of it, can hide a trend in the plain values.
    logarithms = [(math.log(number), math.log(value)) for number, value in later if value]
    has_trend = _has_trend(later) or _has_trend(logarithms)
    for number, value in points:
        if number == 1 or not has_trend:
            by_stage[min(number, 2)].append(value)
        elif number <= up_to_turn:
            by_stage[2 ** ((number - 1).bit_length() - 1) + 1].append(value)
    every = [value for _, value in points]
    whole = Stage(1, len(every), statistics.fmean(every), statistics.pstdev(every), max(every))
    return tuple(_stage(first, values, whole) for first, values in sorted(by_stage.items()))


def _stage(from_turn: int, values: Sequence[float], whole: Stage) -> Stage:
    mean, deviation = statistics.fmean(values), statistics.pstdev(values)
    largest = max(values)
    if len(values) < _ENOUGH_TURNS:
        deviation, largest = whole.deviation * max(1, mean / whole.mean), whole.largest
    return Stage(from_turn, len(values), round(mean, 2), round(deviation, 2), largest)


def _has_trend(points: Sequence[tuple[float, float]]) -> bool:
    numbers, values = [number for number, _ in points], [value for _, value in points]
    if len(set(numbers)) < 2 or len(set(values)) < 2:
        return False
    explained = statistics.correlation(numbers, values) ** 2
    return explained * (len(points) - 2) > _TREND_ERRORS**2 * (1 - explained)
