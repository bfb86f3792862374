"""Measure two releases or commits against each other, in interleaved rounds."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ckptbench.engine.context import RunContext
from ckptbench.engine.executor import Executor
from ckptbench.engine.measuring.schedule import Sampling
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.engine.options import GridOptions
from ckptbench.engine.planning.app_copies import copies_of
from ckptbench.engine.planning.grid import Defaults, Grid, grid_manifest, plan
from ckptbench.model.case import AXES, Case
from ckptbench.model.reducer import DELTA
from ckptbench.model.source import GIT
from ckptbench.results.folder import new_folder, writing
from ckptbench.results.profile_writing import write_profile

# `delta` with no frequency, since a release's default is part of what it changes.
_DEFAULTS = Defaults(turns=(50, 200), deltas=(DELTA,))
SAMPLING = Sampling(positions=10, restores=20)
"""For each round. Several rounds together time more than one `run` does."""


@dataclass(frozen=True)
class Rounds:
    """Rounds are the cases of two sides, each to be measured several times."""

    grid: Grid
    """With each case once."""
    count: int
    of_copies: bool = False
    """Whether each side has its own copy of the app."""
    edited: Sequence[str] = ()
    """The scenarios whose code is not the same on both sides."""
    set_by_the_app: Sequence[str] = ()
    """The columns in which twins may then differ, as no option decides them."""

    @property
    def twins(self) -> list[list[Case]]:
        """Each case of OLD and then its twin of NEW, or one that has no twin."""
        found: dict[object, list[Case]] = {}
        for case in self.grid.cases:
            columns = {name: getattr(case, name) for name in AXES if name != "environment"}
            columns |= {"scenario": case.workload.source.name, "params": case.workload.identity}
            key = tuple(v for name, v in columns.items() if name not in self.set_by_the_app)
            found.setdefault(key, []).append(case)
        return list(found.values())

    @property
    def in_order(self) -> list[list[Case]]:
        """Old first in odd rounds, and new first in even ones."""
        return [
            [replace(case, round=number) for case in (twins if number % 2 else twins[::-1])]
            for number in range(1, self.count + 1)
            for twins in self.twins
        ]


def plan_rounds(
    pair: Sequence[str],
    scenarios: Sequence[str],
    options: GridOptions,
    count: int,
    context: RunContext,
) -> Rounds:
    if not any(side.startswith(GIT) for side in pair):
        return Rounds(plan(scenarios, options, context, _DEFAULTS, pair), count)
    grids = []
    for side, copy in zip(pair, copies_of(pair, scenarios, context), strict=True):
        with copy.named_in_errors() if copy else contextlib.nullcontext():
            grids.append(plan(scenarios, options, context, _DEFAULTS, [side], copy))
    old, new = grids
    both = replace(
        new,
        cases=[*old.cases, *new.cases],
        interpreters=old.interpreters | new.interpreters,
        scenarios=old.scenarios | new.scenarios,
        substitutions=list(dict.fromkeys([*old.substitutions, *new.substitutions])),
    )
    edited = [name for name, code in new.scenarios.items() if old.scenarios.get(name, code) != code]
    given = {"params": options.set, **{axis: options.values_of(axis) for axis in ("serde", "api")}}
    free = [column for column, values in given.items() if not values]
    return Rounds(both, count, of_copies=True, edited=edited, set_by_the_app=free)


def measure_rounds(
    arguments: Sequence[str],
    rounds: Rounds,
    sampling: Sampling,
    executor: Executor,
    context: RunContext,
) -> Path:
    """Into a new results folder of `compare`, which as yet has no verdicts."""
    options = context.options
    assert isinstance(options, GridOptions)
    every = [replace(c, round=n) for n in range(1, rounds.count + 1) for c in rounds.grid.cases]
    grid = replace(rounds.grid, cases=every)
    grid.substitutions.extend(executor.prepare([case.workload for case in grid.cases]))
    folder = new_folder(options.out, "compare")
    with writing(folder) as tables:
        tables.keep(())
        grid_manifest("compare", arguments, grid, context).write(folder)
        write_profile(grid.profile, folder / "profile.toml")
        groups = [[CaseSpec.of(case, options, sampling) for case in two] for two in rounds.in_order]
        executor.run(groups, lambda _, found: tables.add(found))
    return folder
