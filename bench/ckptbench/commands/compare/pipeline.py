"""`compare`: two releases, commits or results folders, to a results folder of verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ckptbench.analysis.comparison.metrics import CHECKS
from ckptbench.analysis.comparison.sides import code_changed, match
from ckptbench.analysis.comparison.verdicts import judge
from ckptbench.commands.compare import COMMAND, CompareOptions
from ckptbench.engine.checking.existing_threads import check_existing_threads
from ckptbench.engine.checking.running import check_both_releases
from ckptbench.engine.context import RunContext
from ckptbench.engine.executor import Executor
from ckptbench.engine.machines import executor_for
from ckptbench.engine.rounds import SAMPLING, Rounds, measure_rounds, plan_rounds
from ckptbench.engine.typed_command import as_typed, manifest_of, settings_of
from ckptbench.model.finding import Finding
from ckptbench.model.option import flag
from ckptbench.model.source import GIT
from ckptbench.report.compare.result import Comparison, note_on_timings, with_busy_caveat
from ckptbench.report.run.result import Run
from ckptbench.results.cells import write_rows
from ckptbench.results.folder import new_folder, require_unused
from ckptbench.results.row_limit_table import RowLimitRow, write_row_limits
from ckptbench.results.verdict_tables import CheckRow, CompareRow
from ckptbench.scenarios import built_in_names
from ckptbench.support.errors import InputError
from ckptbench.support.processes import importing_in_background


def compare(
    old: str | Path | Run, new: str | Path | Run, *scenarios: str | Path, **options: Any
) -> Comparison:
    """Bytes, latency and correctness, each on its own.

    >>> ckptbench.compare("1.2.17", "1.2.18", "my_agent.py", fail_on="logical_bytes:5%")
    >>> ckptbench.compare("git:main", "current", "langgraph.json", fail_on="checks")
    """
    given = CompareOptions.of(options)
    require_unused(given.out)
    pair = [str(side.folder if isinstance(side, Run) else side) for side in (old, new)]
    of_folders = any(Path(side, "run.json").exists() for side in pair)
    _refuse_what_does_not_apply(pair, scenarios, given, of_folders)
    folder = _folders(pair, given) if of_folders else _releases(pair, as_typed(scenarios), given)
    return Comparison.with_report(folder)


def _releases(pair: Sequence[str], scenarios: Sequence[str], options: CompareOptions) -> Path:
    with RunContext(options) as context:
        executor = executor_for(context, options.scheduler)
        with importing_in_background("scipy.stats", "ckptbench.report.html"):
            rounds = plan_rounds(pair, scenarios, options, options.rounds, context)
        run = Run(measure_rounds([*pair, *scenarios], rounds, SAMPLING, executor, context))
        old, new = (side.without(rounds.set_by_the_app) for side in run.sides())
        write_rows(judge(old, new, options.fail_on), CompareRow, run.folder / "compare.csv")
        write_row_limits(_row_limits({"": run}, options), run.folder)
        if caveats := [code_changed(name, "sides") for name in rounds.edited]:
            write_rows(caveats, Finding, run.folder / "caveats.csv")
        if not options.no_checks:
            checks = _checks(rounds, options, executor, context)
            write_rows(checks, CheckRow, run.folder / "checks.csv")
        replace(run.manifest, notes=list(dict.fromkeys(context.notes))).write(run.folder)
    return run.folder


def _checks(
    rounds: Rounds, options: CompareOptions, executor: Executor, context: RunContext
) -> list[CheckRow]:
    rows = check_existing_threads(rounds.twins, rounds.edited, options.timeout, executor)
    old, new = (launcher.environment.python for launcher in context.launchers.values())
    if rounds.of_copies and old == new:
        context.notes.append("The sides share their packages, so LangGraph itself was not checked.")
        return rows
    return rows + check_both_releases([case.backend for case in rounds.grid.cases], executor)


def _folders(pair: Sequence[str], options: CompareOptions) -> Path:
    before, after = runs = [Run.open(Path(side)) for side in pair]
    old, new, changes = match(before.only_side(), after.only_side(), built_in_names())
    rows = judge(old, new, options.fail_on)
    environments = {
        f"old: {before.folder.resolve().name}": old.interpreter,
        f"new: {after.folder.resolve().name}": new.interpreter,
    }
    limits = _row_limits(dict(zip(environments, runs, strict=True)), options)
    folder, notes = new_folder(options.out, "compare"), [note_on_timings(old, new)]
    manifest_of("compare", pair, options, environments=environments, notes=notes).write(folder)
    write_rows(rows, CompareRow, folder / "compare.csv")
    write_row_limits(limits, folder)
    caveats = list(dict.fromkeys([*changes, *before.caveats, *after.caveats]))
    if caveats := with_busy_caveat(caveats, runs, [row.detail for row in rows]):
        write_rows(caveats, Finding, folder / "caveats.csv")
    return folder


def _row_limits(runs: Mapping[str, Run], options: CompareOptions) -> list[RowLimitRow]:
    """A run's name, if it has one, takes the place of its environment's."""
    from ckptbench.engine.row_limits import row_limits_in  # It needs SciPy.

    return [
        replace(row, environment=name or row.environment)
        for name, run in runs.items()
        if options.limits_rows(run.manifest.servers)
        for row in row_limits_in(run.folder, options.row_limit)
    ]


def _refuse_what_does_not_apply(
    pair: Sequence[str], scenarios: Sequence[object], options: CompareOptions, of_folders: bool
) -> None:
    COMMAND.refuse_unused(options)
    if any(side.startswith(GIT) for side in pair):
        if of_folders:
            raise InputError(
                "git:REF is compared with another, `current` or a release; not a folder"
            )
        if options.scheduler:
            raise InputError("git:REF is measured on this machine, without --scheduler")
    if CHECKS in options.fail_on and (of_folders or options.no_checks):
        raise InputError("--fail-on checks needs two releases, and their checks")
    unused = ["a scenario"] if scenarios else []
    unused += [flag(name) for name in settings_of(options) if name not in ("fail_on", "row_limit")]
    unused += ["--scheduler"] if options.scheduler else []
    if of_folders and unused:
        raise InputError(
            f"{unused[0]} applies to releases; results folders are compared as they are"
        )
