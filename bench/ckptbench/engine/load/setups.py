"""The setups that are put under load."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from ckptbench.backends import USUAL, backend_named
from ckptbench.backends.backend import Backend
from ckptbench.commands.capacity import USUAL_MODEL_SECONDS, CapacityOptions
from ckptbench.model.case import Case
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


def setups_of(cases: Sequence[Case], options: CapacityOptions) -> list[Setup]:
    if not options.backend:
        cases = [case for case in cases if case.backend == USUAL] or cases
    setups: dict[Setup, None] = {}
    for case, pool, processes in itertools.product(
        cases, options.pool or [0], options.processes or [1]
    ):
        plain = Setup(case, 0, processes, _model_seconds(case, options))
        setups[
            Setup(case, pool, processes, plain.model_seconds) if plain.backend.pools else plain
        ] = None
    if any(options.pool) and not any(setup.pool for setup in setups):
        raise InputError("--pool applies to a saver that takes a pool, and this run has none")
    if len(setups) > _MOST_SETUPS:
        raise InputError(f"there are {len(setups):,} setups; the limit is {_MOST_SETUPS}")
    return list(setups)


def _model_seconds(case: Case, options: CapacityOptions) -> float:
    if options.model_time is not None:
        return options.model_time
    # A built-in scenario's `node_ms` stands for the model's time already.
    waits = case.workload.source.builtin and dict(case.workload.params).get("node_ms")
    return 0.0 if waits else USUAL_MODEL_SECONDS
