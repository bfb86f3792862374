"""`check`: options, to verdicts, to a results folder."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ckptbench.commands.check import CheckOptions
from ckptbench.engine.checking.apps import check_apps
from ckptbench.engine.checking.running import check_each_release
from ckptbench.engine.checking.savers import with_savers_faults
from ckptbench.engine.context import RunContext
from ckptbench.engine.machines import executor_for
from ckptbench.engine.planning.interpreters import start_environments
from ckptbench.engine.planning.pilot import piloted
from ckptbench.engine.planning.sources import find_scenarios
from ckptbench.engine.planning.unloaded import Unloaded
from ckptbench.engine.planning.workloads import workloads_of
from ckptbench.engine.typed_command import as_typed, manifest_of
from ckptbench.model.finding import Finding, substituted
from ckptbench.results.cells import write_rows
from ckptbench.results.folder import new_folder, require_unused
from ckptbench.results.row_limit_table import RowLimitRow, write_row_limits
from ckptbench.results.verdict_tables import CheckRow
from ckptbench.support.errors import InputError

if TYPE_CHECKING:
    from ckptbench.report.check.page import Checks


def check(*scenarios: str | Path, **options: Any) -> "Checks":
    """Check a release's correctness or, given scenarios, their own reducers.

    >>> ckptbench.check(release="1.2.12", check="delta_*")
    """
    given = CheckOptions.of(options)
    require_unused(given.out)
    typed = as_typed(scenarios)
    sources = find_scenarios(typed)
    workloads = workloads_of(sources, given)
    sources = [workload.source for workload in workloads]
    limits_rows = bool(sources) and given.limits_rows(given.backend)
    if sources and (given.check or (given.backend and not limits_rows)):
        raise InputError("a graph's reducers are checked in memory, without --backend or --check")
    if given.row_limit and not sources:
        raise InputError("--row-limit is about an app's rows, so name the app to check")
    with RunContext(given) as context:
        executor = executor_for(context, given.scheduler)
        backends = [] if sources else context.backends()
        interpreters = start_environments(context, sources=sources)
        servers = context.servers(backends)
        workloads, _ = piloted(workloads, interpreters, context)
        caveats = substituted(executor.prepare(workloads))
        if sources:
            rows, missed = check_apps(workloads, Unloaded(typed, sources), executor)
            caveats = missed + caveats
        else:
            rows = check_each_release(dict.fromkeys(backends, given.check), executor, context)
            rows = with_savers_faults(rows, executor, context)
    limits, notes = list[RowLimitRow](), context.notes
    if limits_rows:
        from ckptbench.engine.checking.row_limit import check_row_limit  # SciPy is slow to import.

        limits, verdicts, more_notes = check_row_limit(typed, given)
        rows, notes = rows + verdicts, list(dict.fromkeys(notes + more_notes))
    folder = new_folder(given.out, "check")
    facts = {"environments": interpreters, "servers": servers, "notes": notes}
    manifest_of("check", scenarios, given, **facts).write(folder)
    write_row_limits(limits, folder)
    write_rows(caveats, Finding, folder / "caveats.csv")
    write_rows(rows, CheckRow, folder / "checks.csv")

    from ckptbench.report.check.page import Checks

    return Checks.with_report(folder)
