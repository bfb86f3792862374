"""Which further threads to grow: most where a fleet's bytes are, and where turns are cheap."""

import numpy as np

from ckptbench.analysis.forecast.lengths import Floats

MOST_THREADS = 400
"""In one batch, since each has its own verifier and conversation in the worker."""


def allocate(fleet_bytes: Floats, costs: Floats, grown: Floats, effort: float) -> list[int]:
    """The lengths of further threads, which cost at most `effort` together.

    Each argument is by turn: the fleet's bytes, a turn's cost, and the threads that have reached
    it. Whatever a turn adds to a state is stored again by later turns, so its part of the variance
    goes with its own bytes times those from there on. This is Neyman's allocation for that.
    """
    onwards = np.cumsum(fleet_bytes[::-1])[::-1]
    wanted = np.sqrt(fleet_bytes * onwards / costs)
    wanted = _falling(wanted) / wanted.max()
    low, high = 0.0, float(grown[0] + MOST_THREADS)
    while high - low > 1 / MOST_THREADS:
        middle = (low + high) / 2
        if _further(middle * wanted, grown) @ costs <= effort:
            low = middle
        else:
            high = middle
    further = _further(low * wanted, grown)
    return [int(np.sum(further > thread)) for thread in range(int(further[0]))]


def _further(wanted: Floats, grown: Floats) -> Floats:
    return np.minimum(_falling(np.maximum(np.rint(wanted) - grown, 0)), MOST_THREADS)


def _falling(counts: Floats) -> Floats:
    """A thread that reaches a turn has been through all earlier ones."""
    return np.maximum.accumulate(counts[::-1])[::-1]
