"""`capacity`: options, to setups under load, to their limits and what lifts them."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ckptbench.analysis.capacity.arrivals import Pace
from ckptbench.backends import USUAL
from ckptbench.commands.capacity import COMMAND, CapacityOptions
from ckptbench.engine.context import RunContext
from ckptbench.engine.load.remedies import try_remedies
from ckptbench.engine.load.setups import setups_of
from ckptbench.engine.load.trial import LoadTester, Trial
from ckptbench.engine.planning.grid import Defaults, grid_manifest, plan
from ckptbench.engine.planning.lengths import read_lengths
from ckptbench.engine.typed_command import as_typed
from ckptbench.model.case import Case
from ckptbench.model.finding import Finding, substituted
from ckptbench.report.capacity.answers import caveats_of
from ckptbench.report.capacity.page import Capacity
from ckptbench.results.capacity_tables import CapacityRow, OfferedTurnRow, RemedyRow
from ckptbench.results.cells import write_rows
from ckptbench.results.folder import new_folder, require_unused
from ckptbench.results.row_limit_table import write_row_limits
from ckptbench.support.errors import InputError

_MOST_TURNS_A_RATE = 1_000_000


def capacity(app: str | Path, **options: Any) -> Capacity:
    """Put an app under load, and write its CSVs, plot and report. Options are the command line's:

    >>> ckptbench.capacity("chat", rate=[20, 60], pool=16, rtt="2ms", restore_p95="50ms")
    """
    given = CapacityOptions.of(options)
    _check(given)
    lengths, pace = read_lengths(given.lengths), Pace.of(given.duration, searching=not given.rate)
    with RunContext(given) as context:
        grid = plan(as_typed([app]), given, context, Defaults(turns=(lengths.longest,), deltas=()))
        trials = _trials(grid.cases, given)
        folder = new_folder(given.out, "capacity")
        manifest = grid_manifest("capacity", [app], grid, context)
        cases = list(dict.fromkeys(trial.setup.case for trial in trials))
        if given.limits_rows(given.backend):
            from ckptbench.engine.row_limits import measure_row_limits  # SciPy is slow to import.

            write_row_limits(measure_row_limits(cases, manifest, context, lengths), folder)
        manifest.write(folder)
        save = functools.partial(_save, trials, grid.substitutions, folder)
        save()
        tester = LoadTester(lengths, pace, given.restore_p95, given, context)
        for trial in trials:
            tester.run(trial, given.rate, save)
        if not given.no_remedy:
            try_remedies(trials, tester, save)
    return Capacity.with_report(folder)


def _check(options: CapacityOptions) -> None:
    require_unused(options.out)
    COMMAND.refuse_unused(options)
    if max(options.rate, default=0) * (options.duration or 0) > _MOST_TURNS_A_RATE:
        raise InputError(
            f"--rate and --duration are past the limit of {_MOST_TURNS_A_RATE:,} turns"
        )


def _trials(cases: Sequence[Case], options: CapacityOptions) -> list[Trial]:
    if not options.backend:
        cases = [case for case in cases if case.backend == USUAL] or cases
    setups = setups_of(cases, options.pool, options.processes, options.model_time)
    return [Trial(setup, number) for number, setup in enumerate(setups, 1)]


def _save(trials: Sequence[Trial], substitutions: Sequence[str], folder: Path) -> None:
    rows = [row for trial in trials for row in trial.rows]
    rows.sort(key=lambda row: (row.setup, row.rate is None, row.rate or 0))
    write_rows(rows, CapacityRow, folder / "capacity.csv")
    write_rows([t for trial in trials for t in trial.turns], OfferedTurnRow, folder / "turns.csv")
    write_rows([r for trial in trials for r in trial.remedies], RemedyRow, folder / "remedies.csv")
    overrun = any(trial.executor_overrun for trial in trials)
    caveats = caveats_of([trial.usage for trial in trials], overrun)
    write_rows([*substituted(substitutions), *caveats], Finding, folder / "caveats.csv")
