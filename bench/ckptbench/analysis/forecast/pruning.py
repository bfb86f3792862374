"""What is left of a fleet's threads once they are pruned."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ckptbench.analysis.forecast.history import DISK
from ckptbench.analysis.forecast.lengths import Lengths
from ckptbench.analysis.forecast.thread_model import ThreadModel
from ckptbench.results.tables import RetentionRow

_THREADS, _MOST_TURNS = 24, 80
_EFFECTIVE_SHARE = 0.5
"""A method that leaves more has left the values of old checkpoints too."""


class Pruning(NamedTuple):
    """A pruning is the share of a thread's bytes that stays, with a sentence on the method."""

    share: float
    words: str


def trial_lengths(lengths: Lengths) -> list[int]:
    """Of the threads on which each way to delete is measured."""
    return [min(turns, _MOST_TURNS) for turns in lengths.sample(_THREADS)]


def pruning(model: ThreadModel, lengths: Lengths, trials: Sequence[RetentionRow]) -> Pruning:
    """By the method that frees the most while every thread still restores."""
    safe = [t for t in trials if t.method != "delete_thread" and t.threads_restoring == t.threads]
    if not safe:
        return Pruning(
            1.0, "Not pruned: no method that this saver allows leaves its threads whole."
        )
    best = max(safe, key=lambda trial: trial.reusable_bytes or 0)
    share = 1 - (best.reusable_bytes or 0) / (best.disk_bytes or 1)
    if share < _EFFECTIVE_SHARE:
        # What stays goes with the final state, and the trial's threads were shorter than some.
        whole = np.cumsum(model.turn_bytes(lengths.longest).expected[DISK])
        state, tried = model.state_bytes(lengths.longest), np.array(trial_lengths(lengths)) - 1
        kept = share * whole[tried].mean() * (lengths.shares @ state) / state[tried].mean()
        share = min(float(kept / (lengths.shares @ whole)), 1.0)
    return Pruning(share, f"Pruned with {best.method}, which leaves about {share:.0%}.")
