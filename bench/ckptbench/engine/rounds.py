"""Measure two releases against each other, in interleaved rounds."""

from collections.abc import Sequence
from dataclasses import replace

from ckptbench.engine.context import RunContext
from ckptbench.engine.measuring.schedule import Sampling
from ckptbench.engine.options import GridOptions
from ckptbench.engine.planning.grid import Defaults, Grid, plan
from ckptbench.model.case import Case
from ckptbench.model.reducer import DELTA

# `delta` with no frequency, since a release's default is part of what it changes.
_DEFAULTS = Defaults(turns=(50, 200), deltas=(DELTA,))
SAMPLING = Sampling(positions=10, restores=20)
"""For each round. Several rounds together time more than one `run` does."""


def plan_rounds(
    pair: Sequence[str],
    scenarios: Sequence[str],
    options: GridOptions,
    rounds: int,
    context: RunContext,
) -> Grid:
    """Its cases come in twins, one for each release."""
    grid = plan(scenarios, options, context, _DEFAULTS, pair)
    cases = [replace(case, round=number) for number in range(1, rounds + 1) for case in grid.cases]
    return replace(grid, cases=cases)


def twins(grid: Grid) -> list[list[Case]]:
    """Old first in odd rounds, and new first in even ones."""
    old, new = grid.interpreters
    return [
        [replace(case, environment=side) for side in ((old, new) if case.round % 2 else (new, old))]
        for case in grid.cases
        if case.environment == old
    ]
