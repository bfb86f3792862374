"""How long a store's threads get in the end, although its younger ones are still growing.

A turn that comes ten days into a thread's life can have been seen only in threads that are ten
days old, so it is counted as a share of those. No thread has to be judged finished. This is
Nelson's estimate of the mean number of recurrent events.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from ckptbench.analysis.forecast.inspected import Inspected
from ckptbench.analysis.forecast.lengths import Lengths

_SLACK_DAYS = 1 / 24
"""Times are too coarse to tell ages apart by less."""
_OLDEST_SHARE = 0.1
"""Fewer threads than this cannot speak for all: they may be tests, or what retention spared."""
_LATE = 0.75
_MOST_LATE_BYTES = 0.05
"""Threads go on if they gain more than this share of their bytes so late in the ages seen."""


class Lifetimes(NamedTuple):
    """Lifetimes are what becomes of a store's threads, as far as its older ones show."""

    lengths: Lengths
    days_in_use: float
    """While it grows, a thread takes as much room as it would at its full size for so long."""
    go_on: bool
    """Whether even the oldest threads are still growing, so that `lengths` are too short."""


def lifetimes_of(store: Inspected) -> Lifetimes:
    """A thread's turns are taken to be evenly spaced between its first time and its last."""
    threads = store.whole_threads
    first, last = (store.days_since(column)[threads.index] for column in ("first", "last"))
    # A copy of a store has seen nothing since its newest row.
    ages = (first - store.idle_days.min()).fillna(0).clip(lower=0).to_numpy()
    lengths = threads["turns"].to_numpy(int)
    gaps = (first - last).fillna(0).clip(lower=0).to_numpy() / np.maximum(lengths - 1, 1)

    # From here on, each array has an item for every turn of every thread.
    turn = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    gap = np.repeat(gaps, lengths)
    age, oldest = turn * gap - _SLACK_DAYS, np.quantile(ages, 1 - _OLDEST_SHARE)
    old_enough = len(ages) - np.searchsorted(np.sort(ages), np.where(age > oldest, -np.inf, age))
    # The threads that it stands for. A sample's own weights are in the counts by turn.
    weight = len(ages) / old_enough * store.reaching[turn] / np.bincount(turn)[turn]

    added = weight * store.logical[turn]
    held = weight * (np.cumsum(store.logical) - store.logical)[turn] * gap
    reaching = isotonic_regression(np.bincount(turn, weight), increasing=False).x
    reaching = np.minimum(reaching / store.reaching[0], 1)
    return Lifetimes(
        Lengths(-np.diff(reaching, append=0)),
        float(held.sum() / added.sum()),
        bool(added[age > _LATE * oldest].sum() > _MOST_LATE_BYTES * added.sum()),
    )
