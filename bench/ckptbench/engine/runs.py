"""Measure a grid of cases into a results folder of `run`."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ckptbench.engine import resuming
from ckptbench.engine.checking.savers import delta_verdicts
from ckptbench.engine.context import RunContext
from ckptbench.engine.executor import Executor, longest_first
from ckptbench.engine.measuring.schedule import Sampling
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.engine.options import ClusterOptions, GridOptions
from ckptbench.engine.planning.grid import Grid, grid_manifest
from ckptbench.results.folder import new_folder, writing
from ckptbench.results.manifest import read_manifest
from ckptbench.results.profile_writing import write_profile


def measure_grid(
    scenarios: Sequence[str],
    grid: Grid,
    sampling: Sampling,
    executor: Executor,
    context: RunContext,
    resumed: Path | None = None,
) -> Path:
    """Into a new folder, or else the cases that the folder `resumed` lacks."""
    options = context.options
    assert isinstance(options, GridOptions) and isinstance(options, ClusterOptions)
    grid.substitutions.extend(executor.prepare([case.workload for case in grid.cases]))
    manifest = grid_manifest("run", scenarios, grid, context)
    folder = resumed or new_folder(options.out, "run")
    with writing(folder) as tables:
        done = resuming.finished(folder, manifest) if resumed else set()
        if done:
            context.notes[:] = dict.fromkeys([*read_manifest(folder).notes, *context.notes])
        tables.keep(done)
        manifest.write(folder)
        write_profile(grid.profile, folder / "profile.toml")
        specs = [CaseSpec.of(case, options, sampling) for case in grid.cases if case.id not in done]
        try:
            executor.run(longest_first(specs), lambda _, found: tables.add(found))
            manifest = replace(manifest, delta_verdicts=delta_verdicts(grid.cases, executor))
        except BaseException as error:
            where = f" --scheduler {options.scheduler}" if options.scheduler else ""
            error.add_note(f"To finish the run: ckptbench run --resume --out {folder}{where}")
            raise
        finally:
            with contextlib.suppress(OSError):  # A full disk must not hide the first error.
                replace(manifest, notes=context.notes).write(folder)
    return folder
