"""Measure two releases against each other, in interleaved rounds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ckptbench.engine.context import RunContext
from ckptbench.engine.machines import Machines
from ckptbench.engine.measuring.schedule import Sampling
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.engine.options import GridOptions
from ckptbench.engine.planning.grid import Defaults, Grid, grid_manifest, plan
from ckptbench.model.case import Case
from ckptbench.model.reducer import DELTA
from ckptbench.results.folder import new_folder, writing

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


def measure_rounds(
    arguments: Sequence[str],
    grid: Grid,
    sampling: Sampling,
    machines: Machines,
    context: RunContext,
) -> Path:
    """Into a new results folder of `compare`, which as yet has no verdicts."""
    options = context.options
    assert isinstance(options, GridOptions)
    grid.substitutions.extend(machines.prepare([case.workload for case in grid.cases]))
    folder = new_folder(options.out, "compare")
    with writing(folder) as tables:
        tables.keep(())
        grid_manifest("compare", arguments, grid, context).write(folder)
        groups = [[CaseSpec.of(case, options, sampling) for case in two] for two in _twins(grid)]
        machines.run(groups, lambda _, found: tables.add(found))
    return folder


def _twins(grid: Grid) -> list[list[Case]]:
    """Old first in odd rounds, and new first in even ones."""
    old, new = grid.interpreters
    return [
        [replace(case, environment=side) for side in ((old, new) if case.round % 2 else (new, old))]
        for case in grid.cases
        if case.environment == old
    ]
