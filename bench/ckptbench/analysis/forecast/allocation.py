"""Which further threads to grow: most where a fleet's bytes are, and where turns are cheap."""

from collections.abc import Sequence

import numpy as np

from ckptbench.analysis.forecast.history import History
from ckptbench.analysis.forecast.lengths import Floats, Lengths
from ckptbench.analysis.forecast.thread_model import ThreadModel

MOST_THREADS = 400
"""In one batch, since each has its own verifier and conversation in the worker."""
_GOOD_ENOUGH = 0.02
"""Of the sampling error. The page model's own error is larger."""
_LEAST_THREADS, _LEAST_TURNS = 48, 900
"""However alike they are, the work is that of so many threads of the longest length, or turns."""
_FEWEST_LONG = 2.5
"""And at least that of so many threads of the longest length."""
_NEARLY = 0.7
"""Once this share of that is done, the rest is not worth a batch of its own."""
_MOST_RISE = 3
"""A batch costs at most this many times all before it, since few threads misjudge the spread."""


def next_batch(
    models: Sequence[ThreadModel], lengths: Lengths, costs: Floats, affordable: float, carries: bool
) -> list[int]:
    """The lengths of the threads to grow next for these cases. None once enough is known.

    `costs` are by turn, and `affordable` is a sum of them. Unless it `carries`, a case counts only
    the threads that it ran itself.
    """
    turns, error = len(costs), max(model.ordinary_errors(lengths).total for model in models)
    shares = np.sum([_shares(model.history, lengths, turns) for model in models], axis=0)
    counted = [model.conversations if carries else model.history for model in models]
    grown = np.min([history.threads[:turns] for history in counted], axis=0)
    wanted = _wanted_effort(costs, float(grown @ costs), error)
    return allocate(shares, costs, grown, min(wanted, affordable))


def carries_well(model: ThreadModel, lengths: Lengths) -> bool:
    """Whether its error would fall with more threads of its lead, and a share of them its own."""
    errors = model.ordinary_errors(lengths)
    return errors.total <= _GOOD_ENOUGH or errors.of_ratio <= errors.of_conversations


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


def _wanted_effort(costs: Floats, spent: float, error: float) -> float:
    """For the next batch. The error falls with the square root of the effort."""
    least = max(min(_LEAST_THREADS, _LEAST_TURNS / len(costs)), _FEWEST_LONG) * float(costs.sum())
    if spent < _NEARLY * least:
        return least - spent
    if error <= _GOOD_ENOUGH:
        return 0.0
    return float(np.clip((error / _GOOD_ENOUGH) ** 2 - 1, 1 / _MOST_RISE, _MOST_RISE)) * spent


def _bytes(history: History) -> Floats:
    paged = history.by_turn("page_bytes", history.growth)
    return paged if paged.any() else history.by_turn("logical_bytes", history.growth)


def _shares(history: History, lengths: Lengths, turns: int) -> Floats:
    """Of the fleet's bytes, by turn. A running mean keeps one large turn from drawing threads."""
    mean = history.mean(_bytes(history))[:turns]
    weighted = lengths.reaching[:turns] * np.cumsum(mean) / np.arange(1, turns + 1)
    return np.asarray(weighted / weighted.sum())


def _further(wanted: Floats, grown: Floats) -> Floats:
    return np.minimum(_falling(np.maximum(np.rint(wanted) - grown, 0)), MOST_THREADS)


def _falling(counts: Floats) -> Floats:
    """A thread that reaches a turn has been through all earlier ones."""
    return np.maximum.accumulate(counts[::-1])[::-1]
