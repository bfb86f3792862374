"""The setups that are put under load."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from ckptbench.backends import backend_named
from ckptbench.backends.backend import Backend
from ckptbench.model.case import Case
from ckptbench.model.load import USUAL_MODEL_SECONDS
from ckptbench.support.errors import InputError

_MOST_SETUPS = 100
"""Each takes about a minute."""


@dataclass(frozen=True)
class Setup:
    """A setup is a case, with the processes that serve it and the time that its model takes."""

    case: Case
    pool: int
    processes: int
    model_seconds: float

    @property
    def backend(self) -> Backend:
        return backend_named(self.case.backend)

    @property
    def label(self) -> str:
        return f"{self.case.label} pool={self.pool} processes={self.processes}"


def setups_of(
    cases: Sequence[Case], pools: Sequence[int], processes: Sequence[int], model_time: float | None
) -> list[Setup]:
    setups: dict[Setup, None] = {}
    for case, pool, count in itertools.product(cases, pools or [0], processes or [1]):
        size = pool if backend_named(case.backend).pools else 0
        setups[Setup(case, size, count, _model_seconds(case, model_time))] = None
    if any(pools) and not any(setup.pool for setup in setups):
        raise InputError("--pool applies to a saver that takes a pool, and this run has none")
    if len(setups) > _MOST_SETUPS:
        raise InputError(f"there are {len(setups):,} setups; the limit is {_MOST_SETUPS}")
    return list(setups)


def _model_seconds(case: Case, model_time: float | None) -> float:
    if model_time is not None:
        return model_time
    # A built-in scenario's `node_ms` stands for the model's time already.
    waits = case.workload.source.builtin and dict(case.workload.params).get("node_ms")
    return 0.0 if waits else USUAL_MODEL_SECONDS
