"""`capacity`: options, to setups under load, to their limits and what lifts them."""

from pathlib import Path
from typing import Any

from ckptbench.commands.capacity import COMMAND, CapacityOptions
from ckptbench.engine.context import RunContext
from ckptbench.engine.load.remedies import try_remedies
from ckptbench.engine.load.setups import setups_of
from ckptbench.engine.load.trial import LoadTester, Trial
from ckptbench.engine.planning.grid import Defaults, plan
from ckptbench.engine.planning.lengths import read_lengths
from ckptbench.engine.planning.manifest import grid_manifest
from ckptbench.model.finding import Finding
from ckptbench.report.capacity.caveats import caveats_of
from ckptbench.report.capacity.result import Capacity
from ckptbench.results.capacity_tables import CapacityRow, OfferedTurnRow, RemedyRow
from ckptbench.results.cells import write_rows
from ckptbench.results.folder import new_folder, require_unused
from ckptbench.support.errors import InputError

_MOST_TURNS_A_RATE = 1_000_000


def capacity(app: str | Path, **options: Any) -> Capacity:
    """Put an app under load, and write its CSVs, plot and report. Options are the command line's:

    >>> ckptbench.capacity("chat", rate=[20, 60], pool=16, rtt="2ms", restore_p95="50ms")
    """
    given = CapacityOptions.of(options)
    _check(given)
    lengths = read_lengths(given.lengths)
    with RunContext(given) as context:
        grid = plan([str(app)], given, context, Defaults(turns=(lengths.longest,), deltas=()))
        setups = setups_of(grid.cases, given)
        folder = new_folder(given.out, "capacity")
        grid_manifest("capacity", [app], grid, context).write(folder)
        tester = LoadTester(lengths, given, context)
        trials: dict[int, Trial] = {}
        remedies: list[RemedyRow] = []

        def save(trial: Trial | None = None) -> None:
            if trial:
                trials[trial.rows[0].setup] = trial
            rows = [row for each in trials.values() for row in each.rows]
            write_rows(sorted(rows, key=_order), CapacityRow, folder / "capacity.csv")
            write_rows(
                [t for each in trials.values() for t in each.turns],
                OfferedTurnRow,
                folder / "turns.csv",
            )
            write_rows(remedies, RemedyRow, folder / "remedies.csv")
            caveats = caveats_of([*trials.values()], grid.substitutions)
            write_rows(caveats, Finding, folder / "caveats.csv")

        save()
        for number, setup in enumerate(setups, 1):
            save(tester.run(setup, number, given.rate, save))
        known = [*trials.values()]
        for trial in [] if given.no_remedy else trials.values():
            remedies += try_remedies(trial, tester, known)
            save()
    result = Capacity(folder)
    result.write_report()
    return result


def _check(options: CapacityOptions) -> None:
    require_unused(options.out)
    COMMAND.refuse_unused(options)
    if max(options.rate, default=0) * (options.duration or 0) > _MOST_TURNS_A_RATE:
        raise InputError(
            f"--rate and --duration are past the limit of {_MOST_TURNS_A_RATE:,} turns"
        )


def _order(row: CapacityRow) -> tuple[int, bool, float]:
    return row.setup, row.rate is None, row.rate or 0
