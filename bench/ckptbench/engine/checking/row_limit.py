"""Check that an app's rows stay within a limit, however long its threads get."""

from collections.abc import Sequence

from ckptbench.engine.context import RunContext
from ckptbench.engine.options import ContextOptions, GridOptions
from ckptbench.engine.planning.grid import Defaults, grid_manifest, plan
from ckptbench.engine.row_limits import measure_row_limits
from ckptbench.model.case import Case
from ckptbench.results.row_limit_table import RowLimitRow
from ckptbench.results.verdict_tables import CheckRow
from ckptbench.support.units import format_limit

_MEANING = "No row passes the limit on its size, as measured or as forecast for a longer thread."


def check_row_limit(
    apps: Sequence[str], given: ContextOptions
) -> tuple[list[RowLimitRow], list[CheckRow], list[str]]:
    """Each app's own reducers, on real stores. Gives the turns, the verdicts and the notes."""
    options = GridOptions.among(given.typed)
    with RunContext(options) as context:
        grid = plan(apps, options, context, Defaults(deltas=()))
        cases = [case for case in grid.cases if options.limits_rows([case.backend])]
        found = measure_row_limits(cases, grid_manifest("check", apps, grid, context), context)
    by_case = {(row.scenario, row.backend, row.environment): row for row in found}
    verdicts = [
        CheckRow(
            f"row_limit:{case.workload.source.name}:",
            case.backend,
            grid.interpreters[case.environment].packages["langgraph"],
            *_verdict(by_case.get(_key(case))),
            case.environment,
            _MEANING,
        )
        for case in cases
    ]
    return found, verdicts, context.notes


def _key(case: Case) -> tuple[str, str, str]:
    return case.workload.source.name, case.backend, case.environment


def _verdict(row: RowLimitRow | None) -> tuple[str, str]:
    if row is None or row.basis == "unknown":
        return "incomplete", "Its thread did not grow far enough to tell."
    if row.turn is None:
        return "pass", ""
    passes = "is forecast to pass" if row.basis == "forecast" else "passes"
    return "fail", f"A row {passes} {format_limit(row.limit_bytes)} at turn {row.turn:,}."
