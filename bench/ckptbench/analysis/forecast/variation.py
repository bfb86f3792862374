"""How far the mean of the measured conversations may be from the mean of all."""

import math

import numpy as np
from scipy import stats

from ckptbench.analysis.forecast.lengths import Floats, Lengths
from ckptbench.model.recording import RecordingFacts

ASSUMED_SPREAD = 0.15
"""Between the totals of conversations, where only one was measured. Eight agent conversations of
30 turns had this standard deviation."""
_CONFIDENCE = 0.975
"""One side of a 95% interval."""
STANDARD_ERRORS = float(stats.norm.ppf(_CONFIDENCE))
_FEWEST_DEGREES = 2
"""Shorter threads also speak for the spread of the longest, so there are never fewer."""
_UNSEEN_TURN = 3
"""A few turns that miss the large ones look both small and alike. So their spread is taken with one
more of this many times the mean. Without it, a 95% range held in about 91 of 100 simulations."""


def sampling_error(added: Floats, reached: "np.ndarray", weights: Floats) -> float:
    """Half the 95% interval of a fleet's bytes, on a logarithmic scale.

    `added` and `reached` are [thread, turn]. `weights` are the fleet's threads by turn. Threads
    are independent, and the turns of one are not, so each thread's deviations are summed first.
    """
    counts = reached.sum(axis=0)
    mean = added.sum(axis=0) / counts
    if not (total := weights @ mean):
        return 0.0
    if len(added) == 1:
        return STANDARD_ERRORS * ASSUMED_SPREAD
    shared = counts > 1
    deviations = np.where(reached & shared, added - mean, 0)
    variance = np.sum((deviations @ (weights / np.sqrt(counts * np.maximum(counts - 1, 1)))) ** 2)
    # Turns that one thread alone reached vary as the last half of the shared turns do.
    last = int(shared.sum())
    late = added[reached[:, last // 2 : last].any(axis=1), last // 2 : last].sum(axis=1)
    expected = np.where(reached, mean, 0)[reached[:, last // 2], last // 2 : last].sum(axis=1)
    squares = np.sum((late - expected) ** 2) / (len(late) - 1)
    spread = math.sqrt(squares / max(np.mean(expected**2), 1))
    variance += (spread * (weights * mean)[~shared].sum()) ** 2
    # Satterthwaite's degrees of freedom, from how much of the estimate rests on each thread.
    reliance = np.where(reached, weights * mean / counts, 0).sum(axis=1) ** 2
    degrees = max(reliance.sum() ** 2 / np.sum(reliance**2) - 1, _FEWEST_DEGREES)
    return float(stats.t.ppf(_CONFIDENCE, degrees) * math.sqrt(variance) / total)


def recording_error(recording: RecordingFacts, lengths: Lengths) -> float:
    """The same, for the mean of the recorded turns. Replayed threads add nothing to that sample.

    A turn's bytes are about what the earlier ones wrote, times the checkpoints that it makes, so
    the deviations of both add up. Short threads use only the first turns of each recorded one.
    """
    sizes = np.array([[turn.written_bytes, turn.steps] for turn in recording.turns], dtype=float)
    deviations = (sizes / np.maximum(sizes.mean(axis=0), 1)).sum(axis=1)
    squares = np.sum((deviations - deviations.mean()) ** 2) + (_UNSEEN_TURN - 1) ** 2
    spread = math.sqrt(squares / max(len(sizes) - 1, 1))
    used = recording.threads * lengths.reaching.sum() ** 2 / np.sum(lengths.reaching**2)
    factor = stats.t.ppf(_CONFIDENCE, max(len(sizes) - 1, _FEWEST_DEGREES))
    of_turns = float(factor * spread / math.sqrt(min(len(sizes), used)))
    return max(of_turns, STANDARD_ERRORS * ASSUMED_SPREAD / math.sqrt(recording.threads))


def error_from_spread(spread: float, counts: Floats, shares: Floats) -> float:
    """The same, from the spread between threads, and the threads and share of bytes by turn."""
    ending = -np.diff(counts, append=0)
    reliance = np.cumsum(shares / counts)
    return STANDARD_ERRORS * spread * math.sqrt(ending @ reliance**2)
