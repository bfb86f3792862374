"""The restore time over all of a fleet's requests, from timings at some turns."""

from collections.abc import Collection, Sequence

import numpy as np
from scipy.optimize import nnls

from ckptbench.analysis.forecast.lengths import Floats, Lengths
from ckptbench.analysis.forecast.thread_model import ThreadModel

_REQUESTS, _RESIDUALS = 400, 50
"""The quantiles that stand for all requests, and for the noise of a timing."""


def restore_p95(
    model: ThreadModel,
    lengths: Lengths,
    frequency: int | None = None,
    pool: Collection[ThreadModel] = (),
) -> float | None:
    """A time is a fixed cost, plus costs for the state's size, for replay and for the rows walked.

    For another `frequency`, give a `pool` of delta cases that share those costs: in one case
    alone, size and replay look the same.
    """
    relative = {}
    for each in (model, *pool):
        if timings := sorted((s.turn, s.ms) for s in each.restores if each.case.busy or not s.busy):
            turns, ms = zip(*timings, strict=True)
            relative[each] = _terms(each, np.array(turns) - 1) / np.array(ms)[:, None]
    if model not in relative:
        return None
    pooled = np.concatenate(list(relative.values()))
    scale = np.maximum(pooled.max(axis=0), np.finfo(float).eps)
    costs = nnls(pooled / scale, np.ones(len(pooled)))[0] / scale
    noise = np.quantile(1 / (relative[model] @ costs), _midpoints(_RESIDUALS))
    # A request is more likely to belong to a long thread, since that one makes more of them.
    made = np.cumsum(lengths.reaching)
    typical = _terms(model, np.searchsorted(made, _midpoints(_REQUESTS) * made[-1]), frequency)
    return float(np.quantile(np.outer(typical @ costs, noise), 0.95))


def _midpoints(count: int) -> Floats:
    return (np.arange(count) + 0.5) / count


def _terms(
    model: ThreadModel, at: "Sequence[int] | np.ndarray", frequency: int | None = None
) -> Floats:
    turns = int(max(at)) + 1
    replayed = model.replayed(turns, frequency)
    # Only a delta's restore walks the thread's earlier rows.
    walked = at if model.frequencies else np.zeros(len(at))
    mixed = replayed[np.arange(len(at)) % len(replayed) if frequency else 0, at]
    return np.column_stack([np.ones(len(at)), model.state_bytes(turns)[at], mixed, walked])
