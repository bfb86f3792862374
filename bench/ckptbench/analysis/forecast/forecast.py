"""Set each case's threads against a fleet."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ckptbench.analysis.cases import fastest_runaway
from ckptbench.analysis.forecast.course import Course
from ckptbench.analysis.forecast.figures import PAGE_ERROR, Demand, figures
from ckptbench.analysis.forecast.fleet import Fleet
from ckptbench.analysis.forecast.growth import Growth
from ckptbench.analysis.forecast.history import DISK
from ckptbench.analysis.forecast.latency import restore_p95
from ckptbench.analysis.forecast.lengths import Lengths
from ckptbench.analysis.forecast.pruning import Pruning, pruning
from ckptbench.analysis.forecast.thread_model import ThreadModel
from ckptbench.backends import backend_named
from ckptbench.model.growth import level_from
from ckptbench.results.size_tables import CourseRow, SizingRow
from ckptbench.results.tables import CASE_COLUMNS, RetentionRow, SummaryRow
from ckptbench.support.errors import InputError
from ckptbench.support.units import format_bytes, plural


class Forecast(NamedTuple):
    """A forecast is what a fleet would take under one case, or why that is not known."""

    row: SizingRow
    course: Sequence[CourseRow] = ()
    model: ThreadModel | None = None
    live_threads: float = 0.0


def forecast(growth: Growth, fleet: Fleet, retention: Sequence[RetentionRow]) -> list[Forecast]:
    """One for each case, with or without figures."""
    if not growth.models and all(case.status != "over_budget" for case in growth.cases):
        raise InputError(f"no case can be sized: {growth.cases[0].detail}")
    return [
        _of_model(model, growth, fleet, _pruning(model, growth, fleet, retention))
        if (model := growth.models.get(case.case_id))
        else Forecast(_blank(case))
        for case in growth.cases
    ]


def verified(found: Forecast, sample: Sequence[int], written: SummaryRow) -> Forecast:
    """With its error on a fleet of these lengths, which was really written."""
    model, lengths = found.model, Lengths.of(Counter(sample))
    assert model
    disk_model = backend_named(model.case.backend).disk_model()
    each = written.disk_bytes if model.metric == DISK else written.logical_bytes
    actual = len(sample) * (each or 0)
    part_filled = disk_model.empty_bytes / 2 if disk_model else 0  # Each file's last page.
    expected, low, high = (
        len(sample) * lengths.mean(added[model.metric]) + part_filled
        for added in model.turn_bytes(lengths.longest)
    )
    # This fleet is a small sample too, and its few long threads hold most of its bytes.
    effective_turns = sum(n**2 for n in sample) ** 2 / sum(n**3 for n in sample)
    both = math.sqrt(1 + model.conversations.lengths.sum() / effective_turns)
    margin = math.exp(both * model.sampling_error(lengths)) * (1 + PAGE_ERROR)
    row = replace(
        found.row,
        verify_disk_bytes=round(actual),
        verify_forecast_bytes=round(expected),
        verify_error=expected / actual - 1,
        verify_in_range="yes" if low / margin <= actual <= high * margin else "no",
    )
    return found._replace(row=row)


def _blank(case: SummaryRow) -> SizingRow:
    names = (*CASE_COLUMNS, "environment", "status", "detail")
    return SizingRow(**{name: getattr(case, name) for name in names})


def _pruning(
    model: ThreadModel, growth: Growth, fleet: Fleet, retention: Sequence[RetentionRow]
) -> Pruning:
    if not fleet.prune_after_days:
        return Pruning(1.0, "")
    if growth.pruned_share is not None:
        return Pruning(growth.pruned_share, "")
    trials = [row for row in retention if row.case_id == model.case.case_id]
    return pruning(model, fleet.lengths, trials)


def _of_model(model: ThreadModel, growth: Growth, fleet: Fleet, pruned: Pruning) -> Forecast:
    lengths, history, recording = fleet.lengths, model.history, model.recording
    sampled = model.conversations.threads
    server = growth.manifest.servers.get(model.case.backend)
    demand = Demand(
        model.turn_bytes(lengths.longest),
        history.turns,
        model.sampling_error(lengths),
        model.commits_per_turn,
        model.wal_per_disk_byte,
        server.settings if server else {},
        pruned.share,
        growth.existing,
    )
    row = replace(
        _blank(model.case),
        detail=pruned.words,
        doubt=model.doubt,
        threads_run=recording.threads if recording else round(sampled[0]),
        turns_run=len(recording.turns) if recording else round(sampled.sum()),
        restore_p95_ms=restore_p95(model, lengths),
        busy=model.case.busy,
        growth=_growth_in_words(model) if history.states else "",
    )
    row, course = figures(row, demand, fleet)
    return Forecast(row, course, model, Course(fleet, pruned.share).live_threads)


def _growth_in_words(model: ThreadModel) -> str:
    history = model.history
    added = model.turn_bytes(history.turns).expected[model.metric]
    if level_from(model.state_bytes(history.turns).tolist()) is not None:
        shape = "linear, as the state stops growing"
    elif (found := fastest_runaway(history.growth)) and not model.frequencies:
        shape = "exponential" if found.turns_to_double else "faster than quadratic"
    else:
        shape = "quadratic through snapshots" if model.frequencies else "quadratic"
    return f"{shape}: {format_bytes(added.sum())} at {plural(history.turns, 'turn')}"
