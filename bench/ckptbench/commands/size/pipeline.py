"""`size`: an app or a results folder, and a load, to forecasts and advice."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from ckptbench.analysis.forecast.fleet import Fleet, read_fleet
from ckptbench.analysis.forecast.thread_model import ThreadModel
from ckptbench.commands.run import RunOptions
from ckptbench.commands.run.pipeline import measure
from ckptbench.commands.size import SizeOptions, runner
from ckptbench.commands.size.advice import Adviser
from ckptbench.commands.size.advice_rows import advice_rows, wanting_exit
from ckptbench.commands.size.cases import thread_models
from ckptbench.commands.size.edits import Edits, root_edits, tried_edits
from ckptbench.commands.size.forecaster import Forecaster
from ckptbench.commands.size.measuring import measure_fleet
from ckptbench.commands.size.peak import with_capacity_command
from ckptbench.commands.size.runner import Runner
from ckptbench.commands.size.saving import save_tables
from ckptbench.commands.size.store import project_store
from ckptbench.commands.size.trials import Trials
from ckptbench.engine.options import GridOptions
from ckptbench.engine.recording import manifest_of, masked_options, settings_of
from ckptbench.model.option import flag
from ckptbench.report.result import Result
from ckptbench.report.run.result import Run
from ckptbench.report.size.result import Sizing
from ckptbench.results.folder import new_folder, require_unused
from ckptbench.results.manifest import read_manifest, refuse_url
from ckptbench.support.errors import InputError

_GRID_THREADS = 8
"""With `--turns`, since one conversation alone may be a fifth off the mean."""
_FOR_NEW_RUNS = ("jobs", "timeout", "python", "no_shortcuts", "allow_network")
"""They say how to run a folder's cases again, as `--verify` does, and change no workload."""


def size(source: str | Path | Result, **options: Any) -> Sizing:
    """Forecast for an app, which is measured first, or from a folder of `run` or `inspect`.

    >>> ckptbench.size("chat", threads_per_day=20_000, lengths="median=6,p99=150", retention="30d")
    """
    given = SizeOptions.of(options)
    require_unused(given.out)
    path = source.folder if isinstance(source, Result) else Path(source)
    is_folder = path.is_dir() and not (path / "langgraph.json").exists()
    if is_folder:
        manifest = read_manifest(path)
        allowed = {*_FOR_NEW_RUNS, *masked_options(manifest)}
        if unused := [n for n in settings_of(GridOptions.among(given.typed)) if n not in allowed]:
            raise InputError(f"{flag(unused[0])} applies to a scenario; {path} is already measured")
    else:
        refuse_url(path)
    if is_folder and manifest.verb == "inspect":
        folder = project_store(path, given)
    elif given.what_if:
        raise InputError("--what-if applies to a folder from `inspect`")
    else:
        fleet, folder = read_fleet(given), new_folder(given.out, "size")
        try:
            if is_folder:
                _size_run(Run.open(path), fleet, path, given, folder)
            else:
                _size_app(source if isinstance(source, str) else str(path), fleet, given, folder)
        except InputError:
            with contextlib.suppress(OSError):
                folder.rmdir()
            raise
    result = Sizing(folder)
    result.write_report()
    return result


def _size_app(app: str, fleet: Fleet, options: SizeOptions, folder: Path) -> None:
    if options.turns or options.values_of("threads"):
        grid = {"turns": fleet.lengths.longest_to_run, "threads": _GRID_THREADS}
        run = measure([app], RunOptions.among(grid | dict(options.typed) | {"out": folder / "run"}))
        _size_run(run, fleet, Path(app), options, folder)
        return
    with runner.for_app(app, options) as started:
        run = measure_fleet(started, fleet.lengths, folder / "run")
        _size(Forecaster(run, fleet), lambda: started, Path(app), options, folder, with_exit=True)


def _size_run(run: Run, fleet: Fleet, source: Path, options: SizeOptions, folder: Path) -> None:
    with contextlib.ExitStack() as stack:
        start = functools.cache(lambda: stack.enter_context(runner.for_folder(run, options)))
        _size(Forecaster(run, fleet), start, source, options, folder, with_exit=False)


def _size(
    forecaster: Forecaster,
    start: Callable[[], Runner],
    source: Path,
    options: SizeOptions,
    folder: Path,
    with_exit: bool,
) -> None:
    """`start` gives the runner, and is called only if something must be run."""
    run, fleet, then = forecaster.run, forecaster.fleet, forecaster.run.manifest
    if not forecaster.models and all(row.status != "over_budget" for row in forecaster.rows()):
        raise InputError(f"no case of {run.folder} can be sized: {forecaster.rows()[0].detail}")
    trials = functools.cache(lambda: Trials(start(), forecaster, folder))
    if forecaster.models and (options.measure_retention or fleet.prune_after_days):
        forecaster.retention = trials().retention()
    confirm = trials().confirm if fleet.budget_ms else None
    advice = list(Adviser(forecaster, confirm, _edit_finder(run, start)).advise())
    exits = trials().under_exit(list(wanting_exit(forecaster, advice))) if with_exit else None
    verdicts = trials().verify(options.verify_threads) if options.verify else {}
    forecasts = [
        each._replace(row=replace(each.row, **verdicts.get(each.row.case_id, {})))
        for each in forecaster.forecasts()
    ]
    forecasts = [with_capacity_command(each, then, options) for each in forecasts]
    notes = list(then.notes)
    if fleet.lengths.uncapped:
        notes.append(
            "`--lengths` has no max, so a few very long threads weigh heavily. Give one if "
            "threads have a limit."
        )
    facts = {"environments": then.environments, "servers": then.servers, "notes": notes}
    manifest_of("size", [source], options, **facts).write(folder)
    rows = advice_rows(forecaster, advice, thread_models(exits) if exits else [], folder)
    save_tables(folder, forecasts, run.caveats, rows, forecaster.retention)


def _edit_finder(run: Run, start: Callable[[], Runner]) -> Callable[[ThreadModel, int], Edits]:
    """The edits of one graph are tried once, for all its backends."""
    found: dict[object, Edits] = {}

    def find(model: ThreadModel, frequency: int) -> Edits:
        key = (model.case.scenario, model.case.params, model.case.environment, frequency)
        if key not in found:
            try:
                found[key] = tried_edits(start(), run, model, frequency)
            except InputError as error:
                found[key] = root_edits(run, model, frequency, str(error))
        return found[key]

    return find
