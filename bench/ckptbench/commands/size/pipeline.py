"""`size`: growth rows, to a forecast, to a proposal, to its confirmation."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ckptbench.analysis.forecast.advice import Advice, propose
from ckptbench.analysis.forecast.fleet import Fleet
from ckptbench.analysis.forecast.forecast import Forecast, forecast
from ckptbench.analysis.forecast.growth import Growth, growth_of, measured_models
from ckptbench.analysis.forecast.store import store_growth
from ckptbench.analysis.forecast.unfinished import lifetimes_of
from ckptbench.analysis.forecast.what_if import what_if_of
from ckptbench.commands.size import SizeOptions
from ckptbench.engine.row_limits import row_limits
from ckptbench.engine.sizing.growing import grow_fleet, grow_grid
from ckptbench.engine.sizing.runner import Repeater, Runner
from ckptbench.engine.sizing.trials import (
    confirm,
    measure_exit,
    measure_no_repeats,
    measure_retention,
    rehearse_beside,
    verify,
)
from ckptbench.engine.typed_command import manifest_of, settings_of
from ckptbench.model.finding import Finding
from ckptbench.report.inspect.result import Inspection
from ckptbench.report.result import Result
from ckptbench.report.run.result import Run
from ckptbench.report.size.result import Sizing
from ckptbench.report.size.saving import save_advice, save_forecasts
from ckptbench.report.size.store import inspected, store_caveats, store_notes
from ckptbench.report.size.wording import UNCAPPED
from ckptbench.results.cells import write_rows
from ckptbench.results.folder import new_folder, require_unused
from ckptbench.results.grown_run import read_grown_run
from ckptbench.results.manifest import read_manifest, refuse_url
from ckptbench.results.row_limit_table import RowLimitRow, write_row_limits
from ckptbench.results.size_tables import GrownRun
from ckptbench.results.tables import RetentionRow


class _Basis(NamedTuple):
    """A basis is the growth and the fleet that a forecast rests on, wherever they came from."""

    growth: Growth
    fleet: Fleet
    options: SizeOptions
    """With what a store supplies."""
    runner: Runner
    """For its trials."""
    folder: Path
    caveats: Sequence[Finding]
    notes: Sequence[str]
    measures_exit: bool = False
    run: GrownRun | None = None
    """Unless it is a store."""


def size(source: str | Path | Result, **options: Any) -> Sizing:
    """Forecast for an app, which is measured first, or from a folder of `run` or `inspect`.

    >>> ckptbench.size("chat", threads_per_day=20_000, lengths="median=6,p99=150", retention="30d")
    """
    given, where = SizeOptions.of(options), source.folder if isinstance(source, Result) else source
    require_unused(given.out)
    with contextlib.ExitStack() as stack:
        basis = _basis(where, given, stack)
        growth, fleet, runner = basis.growth, basis.fleet, basis.runner
        retention = measure_retention(growth, runner, fleet) if given.tries_deletion else []
        forecasts = forecast(growth, fleet, retention)
        proposals = propose(growth, forecasts, fleet)
        confirmed = confirm(proposals, runner, fleet)
        advice = rehearse_beside(confirmed, runner, lambda: _with_other_remedies(confirmed, basis))
        if given.verify:
            forecasts = verify(forecasts, runner, fleet.lengths.sample(given.verify_threads))
    return _save(where, basis, forecasts, advice, retention)


def _with_other_remedies(advice: list[Advice], basis: _Basis) -> list[Advice]:
    if basis.measures_exit:
        advice = measure_exit(advice, basis.runner, basis.fleet)
    return measure_no_repeats(advice, basis.runner, basis.fleet)


def _basis(source: str | Path, given: SizeOptions, stack: contextlib.ExitStack) -> _Basis:
    path = Path(source)
    if not path.is_dir() or (path / "langgraph.json").exists():
        refuse_url(path)
        given.require_for(None)
        return _of_app(str(source), given, stack)
    manifest = read_manifest(path)
    given.require_for(manifest)
    if manifest.verb == "inspect":
        return _of_store(Inspection(path), given, stack)
    fleet, run = given.fleet(), read_grown_run(path, manifest)
    given = SizeOptions.of({"row_limit": manifest.settings.get("row_limit")} | dict(given.typed))
    folder = stack.enter_context(_new_folder(given))
    runner = stack.enter_context(Repeater(run, path, given.typed, given.measure_for, folder))
    growth = growth_of(run).up_to(fleet.lengths.longest)
    return _Basis(growth, fleet, given, runner, folder, Run(path).caveats, manifest.notes, run=run)


def _of_app(app: str, given: SizeOptions, stack: contextlib.ExitStack) -> _Basis:
    fleet, folder = given.fleet(), stack.enter_context(_new_folder(given))
    grid = given.grid(fleet)
    runner = stack.enter_context(Runner([app], grid or given.typed, given.measure_for, folder))
    if grid:
        run = grow_grid(runner, within_time="measure_for" in given.typed)
    else:
        run = grow_fleet(runner, fleet.lengths)
    growth, caveats = growth_of(run).up_to(fleet.lengths.longest), Run(folder / "run").caveats
    return _Basis(growth, fleet, given, runner, folder, caveats, run.manifest.notes, not grid, run)


def _of_store(found: Inspection, given: SizeOptions, stack: contextlib.ExitStack) -> _Basis:
    store = inspected(found)
    what_if, lifetimes = what_if_of(store, given.what_if), lifetimes_of(store)
    growth = store_growth(store, what_if, lifetimes, given.lengths)
    filled = given.with_defaults(
        store.facts.threads_per_day, lifetimes.lengths, what_if.retention_days
    )
    fleet = replace(
        filled.fleet(), prune_after_days=what_if.prune_after_days, days_in_use=lifetimes.days_in_use
    )
    caveats, notes = store_caveats(found, store.pruned_threads), store_notes(found, given.typed)
    folder = stack.enter_context(_new_folder(given))
    runner = Runner([], {}, 0, folder)  # A store has no graph, so nothing is run.
    return _Basis(growth, fleet, filled, runner, folder, list(caveats), list(notes))


@contextlib.contextmanager
def _new_folder(given: SizeOptions) -> Iterator[Path]:
    """It is taken away again if nothing comes to be written to it."""
    folder = new_folder(given.out, "size")
    try:
        yield folder
    except Exception:
        with contextlib.suppress(OSError):
            folder.rmdir()
        raise


def _row_limits(basis: _Basis, advice: Sequence[Advice]) -> list[RowLimitRow]:
    """An advised frequency may be one that a search ran, and no case of the run."""
    if not (basis.run and basis.options.limits_rows(basis.run.manifest.servers)):
        return []
    advised = [
        each.candidate.model for each in advice if each.verdict == "change" and each.candidate
    ]
    models = {model.case.case_id: model for model in (*measured_models(basis.run), *advised)}
    ids = [model.case.case_id for model in advised]
    return row_limits(models.values(), basis.options.row_limit, basis.fleet.lengths, ids)


def _save(
    source: str | Path,
    basis: _Basis,
    forecasts: Sequence[Forecast],
    advice: Sequence[Advice],
    retention: Sequence[RetentionRow],
) -> Sizing:
    folder, fleet, then = basis.folder, basis.fleet, basis.growth.manifest
    write_row_limits(_row_limits(basis, advice), folder)
    notes = [*basis.notes, *([UNCAPPED] if fleet.lengths.uncapped else [])]
    facts = {"environments": then.environments, "servers": then.servers, "notes": notes}
    manifest_of("size", [Path(source)], basis.options, **facts).write(folder)
    save_forecasts(folder, forecasts, fleet, then, settings_of(basis.options).get("lengths"))
    save_advice(folder, advice, forecasts, fleet, then)
    write_rows(basis.caveats, Finding, folder / "caveats.csv")
    write_rows(retention, RetentionRow, folder / "retention.csv")
    return Sizing.with_report(folder)
