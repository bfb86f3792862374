"""`compare`: two releases or two results folders, to a results folder of verdicts."""

import functools
import importlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

from ckptbench.analysis.comparison.metrics import CHECKS
from ckptbench.analysis.comparison.sides import Side, match
from ckptbench.analysis.comparison.verdicts import judge
from ckptbench.commands.compare import CompareOptions
from ckptbench.engine.checking.running import run_checks
from ckptbench.engine.checking.suite import NAMED
from ckptbench.engine.context import RunContext
from ckptbench.engine.machines import machines_for
from ckptbench.engine.measuring.schedule import Sampling
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.engine.planning.manifest import grid_manifest
from ckptbench.engine.recording import manifest_of, settings_of
from ckptbench.engine.rounds import SAMPLING, plan_rounds, twins
from ckptbench.model.finding import Finding
from ckptbench.model.option import flag
from ckptbench.report.compare.result import Comparison, with_busy_caveat
from ckptbench.report.run.result import Run
from ckptbench.results.cells import write_rows
from ckptbench.results.check_tables import CheckRow
from ckptbench.results.compare_tables import CompareRow
from ckptbench.results.folder import new_folder, require_unused, writing
from ckptbench.support.errors import InputError

_SLOW_IMPORTS = ("scipy.stats", "ckptbench.report.html")


def compare(
    old: str | Path | Run, new: str | Path | Run, *scenarios: str | Path, **options: Any
) -> Comparison:
    """Bytes, latency and correctness, each on its own.

    >>> ckptbench.compare("1.2.17", "1.2.18", "my_agent.py", fail_on="logical_bytes:5%")
    """
    given = CompareOptions.of(options)
    require_unused(given.out)
    pair = [str(side.folder if isinstance(side, Run) else side) for side in (old, new)]
    folders = [Path(side, "run.json").exists() for side in pair]
    if CHECKS in given.fail_on and (any(folders) or given.no_checks):
        raise InputError("--fail-on checks needs two releases, and their checks")
    if any(folders):
        folder = _folders(pair, scenarios, given)
    else:
        folder = measure_releases(pair, list(map(str, scenarios)), given)
    result = Comparison(folder)
    result.write_report()
    return result


def _folders(pair: Sequence[str], scenarios: Sequence[object], options: CompareOptions) -> Path:
    old, new = (Side.whole(Run.open(Path(side))) for side in pair)
    typed = [*settings_of(options), *(["scheduler"] if options.scheduler else [])]
    if unused := (["a scenario"] if scenarios else []) + [
        flag(name) for name in typed if name != "fail_on"
    ]:
        raise InputError(
            f"{unused[0]} applies to releases; results folders are compared as they are"
        )
    old, new, changes = match(old, new)
    rows = judge(old, new, options.fail_on)
    folder = new_folder(options.out, "compare")
    names = [
        f"{name}: {Path(side).resolve().name}"
        for name, side in zip(("old", "new"), pair, strict=True)
    ]
    found = [side.run.manifest.environments[side.environment] for side in (old, new)]
    note = (
        "Runs that were not interleaved show only large changes in time; compare releases for more."
    )
    if not old.machines(old.rows) & new.machines(new.rows):
        note = "The runs are from different machines, so timings get no verdict."
    environments = dict(zip(names, found, strict=True))
    manifest_of("compare", pair, options, environments=environments, notes=[note]).write(folder)
    write_rows(rows, CompareRow, folder / "compare.csv")
    caveats = list(dict.fromkeys([*changes, *old.run.caveats, *new.run.caveats]))
    if caveats := with_busy_caveat(caveats, [old.run, new.run], [row.detail for row in rows]):
        write_rows(caveats, Finding, folder / "caveats.csv")
    return folder


def measure_releases(
    pair: Sequence[str],
    scenarios: Sequence[str],
    options: CompareOptions,
    sampling: Sampling = SAMPLING,
) -> Path:
    if options.release:
        raise InputError("compare takes its releases as OLD and NEW, not as --release")
    with RunContext(options) as context:
        machines = machines_for(context, options.scheduler)
        with ThreadPoolExecutor(1) as meanwhile:  # These would otherwise be waited for at the end.
            for module in _SLOW_IMPORTS:
                meanwhile.submit(importlib.import_module, module)
            grid = plan_rounds(pair, scenarios, options, options.rounds, context)
        grid.substitutions.extend(machines.prepare([case.workload for case in grid.cases]))
        folder = new_folder(options.out, "compare")
        with writing(folder) as tables:
            tables.keep(())
            manifest = grid_manifest("compare", [*pair, *scenarios], grid, context)
            manifest.write(folder)
            groups = [[CaseSpec.of(case, options, sampling) for case in two] for two in twins(grid)]
            machines.run(groups, lambda _, found: tables.add(found))
        run = Run(folder)
        old, new = (Side(run, label) for label in grid.interpreters)
        write_rows(judge(old, new, options.fail_on), CompareRow, folder / "compare.csv")
        if not options.no_checks:
            # The differential checks take the longest, and mostly test LangGraph, not the saver.
            first, *others = dict.fromkeys(case.backend for case in grid.cases)
            patterns = {first: [], **{name: [NAMED] for name in others}}
            checks = machines.call(functools.partial(run_checks, patterns), patterns, together=True)
            write_rows(checks, CheckRow, folder / "checks.csv")
        replace(manifest, notes=context.notes).write(folder)
    return folder
