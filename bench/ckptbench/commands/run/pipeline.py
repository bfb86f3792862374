"""`run`: options, to a grid, to a results folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ckptbench.commands.run import RunOptions
from ckptbench.engine.context import RunContext
from ckptbench.engine.machines import executor_for
from ckptbench.engine.measuring.schedule import Sampling
from ckptbench.engine.planning.grid import plan
from ckptbench.engine.resuming import recall
from ckptbench.engine.runs import measure_grid
from ckptbench.engine.typed_command import as_typed
from ckptbench.results.folder import require_unused
from ckptbench.results.row_limit_table import write_row_limits
from ckptbench.support.processes import importing_in_background

if TYPE_CHECKING:
    from ckptbench.report.run.result import Run


def run(*scenarios: str | Path, **options: Any) -> "Run":
    """Measure a grid, and write its CSVs, plots and report. Options are the command line's:

    >>> ckptbench.run("chat", turns=[25, 50], reducer="plain,delta:100", set={"size": 900})
    """
    result = measure(scenarios, RunOptions.of(options))
    result.write_report()
    return result


def dry_run(*scenarios: str, **options: Any) -> list[str]:
    given = RunOptions.of(options)
    with RunContext(given) as context:
        cases = plan(scenarios, given, context).cases
    return [f"{case.id} {case.label} turns={','.join(map(str, case.turns))}" for case in cases]


def measure(
    scenarios: Sequence[str | Path],
    options: RunOptions,
    sampling: Sampling = Sampling(),  # noqa: B008 (it is frozen)
) -> "Run":
    """`run` without the report."""
    typed, resumed = as_typed(scenarios), None
    if options.resume:
        typed, options = recall(typed, options)
        resumed = options.out
    else:
        require_unused(options.out)
    with RunContext(options) as context:
        executor = executor_for(context, options.scheduler)
        with importing_in_background("ckptbench.report.html"):
            grid = plan(typed, options, context)
        folder = measure_grid(typed, grid, sampling, executor, context, resumed)

    if options.limits_rows(options.backend):
        from ckptbench.engine.row_limits import row_limits_in  # SciPy is slow to import.

        write_row_limits(row_limits_in(folder, options.row_limit), folder)

    from ckptbench.report.run.result import Run  # It needs pandas, which was imported meanwhile.

    return Run(folder)
