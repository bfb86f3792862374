"""`run`: options, to a grid, to a results folder."""

import contextlib
import importlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ckptbench.commands.run import RunOptions, resuming
from ckptbench.engine.context import RunContext
from ckptbench.engine.executor import longest_first
from ckptbench.engine.machines import machines_for
from ckptbench.engine.measuring.schedule import Sampling
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.engine.planning.grid import plan
from ckptbench.engine.planning.manifest import grid_manifest
from ckptbench.results.folder import new_folder, require_unused, writing
from ckptbench.results.manifest import read_manifest
from ckptbench.results.profile_file import write_profile
from ckptbench.support.errors import InputError

if TYPE_CHECKING:
    from ckptbench.report.run.result import Run


def run(*scenarios: str | Path, **options: Any) -> "Run":
    """Measure a grid, and write its CSVs, plots and report. Options are the command line's:

    >>> ckptbench.run("chat", turns=[25, 50], reducer="plain,delta:100", set={"size": 900})
    """
    result = measure(scenarios, RunOptions.of(options), then="ckptbench.report.html")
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
    then: str = "ckptbench.report.run.result",
) -> "Run":
    """`run` without the report. `then` is a slow import, to make while the workers start."""
    if odd := [s for s in scenarios if not isinstance(s, str | Path)]:
        found = type(odd[0]).__name__
        raise InputError(
            f"a scenario is named by its file or module, since a worker loads it; not a {found}"
        )
    typed = [str(scenario) for scenario in scenarios]
    if options.resume:
        typed, options = resuming.recall(typed, options)
    else:
        require_unused(options.out)
    with RunContext(options) as context:
        machines = machines_for(context, options.scheduler)
        with ThreadPoolExecutor(1) as meanwhile:
            meanwhile.submit(importlib.import_module, then)
            grid = plan(typed, options, context)
        grid.substitutions.extend(machines.prepare([case.workload for case in grid.cases]))
        manifest = grid_manifest("run", typed, grid, context)
        folder = options.out if options.resume and options.out else new_folder(options.out, "run")
        with writing(folder) as tables:
            done = resuming.finished(folder, manifest) if options.resume else set()
            if done:
                context.notes[:] = dict.fromkeys([*read_manifest(folder).notes, *context.notes])
            tables.keep(done)
            manifest.write(folder)
            write_profile(grid.cases[0].workload.profile, folder / "profile.toml")
            specs = [CaseSpec.of(case, options, sampling) for case in grid.cases]
            groups = longest_first([spec for spec in specs if spec.case.id not in done])
            try:
                machines.run(groups, lambda _, found: tables.add(found))
            except BaseException as error:
                where = f" --scheduler {options.scheduler}" if options.scheduler else ""
                error.add_note(f"To finish the run: ckptbench run --resume --out {folder}{where}")
                raise
            finally:
                with contextlib.suppress(OSError):  # A full disk must not hide the first error.
                    replace(manifest, notes=context.notes).write(folder)

    from ckptbench.report.run.result import Run

    return Run(folder)
