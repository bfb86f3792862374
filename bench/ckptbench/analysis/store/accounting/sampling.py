"""The breakdowns of all of a store's threads, or of a sample that stands for them."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from random import Random
from typing import NamedTuple

from ckptbench.analysis.store.accounting.breakdown import Breakdown, Entry

_FEWEST_DRAWS, _MOST_DRAWS = 8, 400
_CHECKPOINTS, _BYTES, _SHARE = 4000, 500_000_000, 0.01
"""A sample may have so many checkpoints and bytes, or else this share of the store's."""


class Candidate(NamedTuple):
    """A candidate is a thread that may be drawn, and the number of threads that it stands for."""

    thread: str
    checkpoints: int
    logical_bytes: int
    weight: float = 1


@dataclass
class Breakdowns:
    """Breakdowns are those of some threads, each with the number of threads that it stands for."""

    weighted: Sequence[tuple[Breakdown, float]] = ()
    reduced: Collection[str] = ()
    """The channels with a reducer."""
    counted: Mapping[str, float] = field(default_factory=dict)
    """Each channel's bytes in the whole store, to which a sample's figures for it are scaled."""

    @cached_property
    def classes(self) -> dict[Entry, float]:
        """The largest first."""
        sums: dict[Entry, float] = defaultdict(float)
        for breakdown, weight in self.weighted:
            for entry, size in breakdown.classes.items():
                sums[entry] += weight * size * self.scale(entry.channel)
        for channel, counted in self.counted.items():
            if counted and channel not in self._estimated:
                sums[Entry("", channel, "", "unknown")] = counted
        return dict(sorted(sums.items(), key=lambda item: -item[1]))

    @cached_property
    def _estimated(self) -> dict[str, float]:
        sums: dict[str, float] = defaultdict(float)
        for breakdown, weight in self.weighted:
            for entry, size in breakdown.classes.items():
                sums[entry.channel] += weight * size
        return sums

    def scale(self, channel: str) -> float:
        if channel in self.counted and channel in self._estimated:
            return self.counted[channel] / self._estimated[channel]
        return 1

    def total(self, measure: Callable[[Breakdown], float], channel: str = "") -> float:
        """Of a measure that is mostly of that channel's bytes."""
        return self.scale(channel) * sum(w * measure(breakdown) for breakdown, w in self.weighted)


def drawn(threads: Iterable[Candidate]) -> list[Candidate]:
    """All of them, or else a sample in proportion to bytes, whose weights give the same total."""
    ordered = sorted(
        (each for each in threads if each.logical_bytes), key=lambda t: (t.logical_bytes, t.thread)
    )
    most_checkpoints = max(_CHECKPOINTS, _SHARE * sum(each.checkpoints for each in ordered))
    most_bytes = max(_BYTES, _SHARE * sum(each.logical_bytes for each in ordered))
    sample, draws = ordered, _MOST_DRAWS
    while draws >= _FEWEST_DRAWS and (
        sum(each.checkpoints for each in sample) > most_checkpoints
        or sum(each.logical_bytes for each in sample) > most_bytes
    ):
        sample, draws = _systematic(ordered, draws), draws * 4 // 5
    return sample


def _systematic(threads: Sequence[Candidate], draws: int) -> list[Candidate]:
    """A thread of more than one draw's bytes is taken as it is. The rest share the other draws."""
    rest, certain = list(threads), []
    total = sum(each.weight * each.logical_bytes for each in rest)
    while (
        rest and draws > 1 and (size := rest[-1].weight * rest[-1].logical_bytes) * draws >= total
    ):
        certain.append(rest.pop())
        total, draws = total - size, draws - 1
    step, hits = total / draws, Counter[Candidate]()
    covered = step * Random(0).random()
    for each in rest:
        start, covered = covered, covered + each.weight * each.logical_bytes
        if count := math.floor(covered / step) - math.floor(start / step):
            hits[each] = count
    picked = [each._replace(weight=n * step / each.logical_bytes) for each, n in hits.items()]
    return [*picked, *reversed(certain)]
