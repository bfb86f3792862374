"""Seeded sequences that reach a distribution's mean within a few draws, however long its tail.

A distribution is cut into strata of equal weight, and a draw is the mean of one stratum. Each
block of draws takes every stratum once. Every second block mirrors the one before it, so that
large values come neither early nor late: a thread stores an early message more often.
"""

import functools
import hashlib
import itertools
from collections.abc import Sequence

from ckptbench.model.profile import Distribution

_STRATA = 8
_PARTS = 1024  # Means are held as whole numbers of these parts, so that their sums are exact.
_PERIOD = 1000  # Weighted picks repeat after this many, which resolves a weight to 0.1%.


def number(*key: object) -> int:
    """A 64-bit number that depends only on the key, in every process and Python version."""
    return int.from_bytes(hashlib.blake2b(repr(key).encode(), digest_size=8).digest())


def size(distribution: Distribution, key: object, index: int) -> int:
    """Draw number `index` of the sequence that the key names."""
    return total(distribution, key, index + 1) - total(distribution, key, index)


def total(distribution: Distribution, key: object, count: int) -> int:
    """The sum of the sequence's first `count` draws."""
    means = _means(distribution)
    block, rest = divmod(count, _STRATA)
    pair, mirrored = divmod(block, 2)
    order = sorted(range(_STRATA), key=lambda n: number(key, pair, n), reverse=bool(mirrored))
    parts = block * sum(means) + sum(means[stratum] for stratum in order[:rest])
    return (parts + number(key) % _PARTS) // _PARTS


def pick(weights: Sequence[float], index: int) -> tuple[int, int]:
    """The option whose turn it is at this index, and how many turns it has had before."""
    picks, counts = _rotation(tuple(weights))
    period, rest = divmod(index, _PERIOD)
    option, earlier = picks[rest]
    return option, period * counts[option] + earlier


@functools.cache
def _means(distribution: Distribution) -> list[int]:
    whole = sum(distribution.weights)
    ends = [_STRATA * end / whole for end in itertools.accumulate(distribution.weights)]
    spans = list(zip(distribution.values, [0.0, *ends], ends, strict=False))
    return [
        round(_PARTS * sum(v * max(0, min(end, n + 1) - max(start, n)) for v, start, end in spans))
        for n in range(_STRATA)
    ]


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
