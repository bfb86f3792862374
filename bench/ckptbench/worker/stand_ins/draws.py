"""Seeded sequences that take each value of a distribution as often as its weight says.

A draw is always one of the values and never a mean, since an app may cut or refuse a large one.
The draws are shared between the values above the mean and the rest, in even steps, and again
within each of those. So a few draws come close to the mean, and consecutive seeds take the rare
values in turn.
"""

import bisect
import functools
import hashlib
import math
from collections.abc import Sequence
from typing import NamedTuple

from ckptbench.model.profile import Distribution

_PERIOD = 1000  # Weighted picks repeat after this many, which resolves a weight to 0.1%.


class _Split(NamedTuple):
    """A split divides some values at their mean."""

    below: Distribution
    above: Distribution
    share_above: float


def number(*key: object) -> int:
    """A 64-bit number that depends only on the key, in every process and Python version."""
    return int.from_bytes(hashlib.blake2b(repr(key).encode(), digest_size=8).digest())


def size(distribution: Distribution, seed: int, key: object, index: int) -> int:
    """Draw number `index` of a seed's sequence. The key names it, and must not hold the seed."""
    part, depth = distribution, 0
    while len(part.values) > 1:
        before, after = (_count_above(part, seed, key, depth, n) for n in (index, index + 1))
        if after > before:
            part, index = _split(part).above, before
        else:
            part, index = _split(part).below, index - before
        depth += 1
    return part.values[0]


def total(distribution: Distribution, seed: int, key: object, count: int) -> int:
    """The sum of the sequence's first `count` draws."""
    found, parts = 0, [(distribution, count, 0)]
    while parts:
        part, count, depth = parts.pop()
        if len(part.values) == 1:
            found += count * part.values[0]
        elif count:
            split, above = _split(part), _count_above(part, seed, key, depth, count)
            parts += [(split.below, count - above, depth + 1), (split.above, above, depth + 1)]
    return found


def pick(weights: Sequence[float], index: int) -> tuple[int, int]:
    """The option whose turn it is at this index, and how many turns it has had before."""
    picks, counts = _rotation(tuple(weights))
    period, rest = divmod(index, _PERIOD)
    option, earlier = picks[rest]
    return option, period * counts[option] + earlier


def _count_above(part: Distribution, seed: int, key: object, depth: int, count: int) -> int:
    """How many of a part's first `count` draws lie above its mean."""
    # The multiples of an irrational number spread evenly between 0 and 1.
    phase = (number(key, depth, part.values[0]) / 2**64 + seed * math.sqrt(4 * depth + 2)) % 1
    return math.floor(count * _split(part).share_above + phase)


@functools.cache
def _split(distribution: Distribution) -> _Split:
    values, weights = distribution.values, distribution.weights
    at = bisect.bisect_right(values, distribution.mean, lo=1, hi=len(values) - 1)
    return _Split(
        Distribution(values[:at], weights[:at]),
        Distribution(values[at:], weights[at:]),
        sum(weights[at:]) / sum(weights),
    )


@functools.cache
def _rotation(weights: tuple[float, ...]) -> tuple[list[tuple[int, int]], list[int]]:
    """Each pick goes to the option that is furthest behind its share."""
    shares = [weight / sum(weights) for weight in weights]
    options = [option for option, share in enumerate(shares) if share]
    picks, counts = [], [0] * len(weights)
    for done in range(1, _PERIOD + 1):
        _, option = min((counts[n] - done * shares[n], n) for n in options)
        picks.append((option, counts[option]))
        counts[option] += 1
    return picks, counts
