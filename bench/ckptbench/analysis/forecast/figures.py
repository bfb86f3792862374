"""From what each turn adds, to a row of sizing.csv."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ckptbench.analysis.forecast.course import Course, Existing
from ckptbench.analysis.forecast.fleet import Fleet
from ckptbench.analysis.forecast.history import DISK, LOGICAL, ROWS, STORED
from ckptbench.analysis.forecast.thread_model import TurnBytes
from ckptbench.backends import backend_named
from ckptbench.backends.disk_model import DiskModel, Written
from ckptbench.results.size_tables import CourseRow, SizingRow
from ckptbench.results.store_growth import STORE_CASE
from ckptbench.support.units import DAY

PAGE_ERROR = 0.035
"""What the page model misses by, at most, on fleets of known rows."""
_SHOWN_POINTS = 60


@dataclass(frozen=True)
class Demand:
    """A demand is what one thread asks of its store, and how well that is known."""

    turns: TurnBytes
    measured_turns: int
    sampling_error: float
    commits_per_turn: float
    wal_per_disk_byte: float | None = None
    """While it is written, where that was measured."""
    settings: Mapping[str, str] = field(default_factory=dict)
    """The server's."""
    pruned_share: float = 1.0
    existing: Existing = field(default_factory=Existing)


class _Range(NamedTuple):
    expected: float
    low: float
    high: float


def figures(row: SizingRow, demand: Demand, fleet: Fleet) -> tuple[SizingRow, list[CourseRow]]:
    """A row that has a `doubt` gets no range, since none could cover it."""
    model, lengths = backend_named(row.backend).disk_model(), fleet.lengths
    course = Course(fleet, demand.pruned_share, model.dead_share if model else 0, demand.existing)
    added, logical = demand.turns.expected, _per_thread(demand, fleet, LOGICAL)
    live, metric = course.live_threads, DISK if model or added[DISK].any() else LOGICAL
    peak_turns = fleet.peak * course.threads_per_day * lengths.reaching.sum() / DAY
    row = replace(
        row,
        logical_bytes=round(live * logical.expected),
        logical_bytes_low=round(live * logical.low),
        logical_bytes_high=round(live * logical.high),
        rows=round(live * lengths.mean(added[ROWS])),
        longest_1_percent_share=lengths.share_of_longest(added[metric], 0.01),
        measured_turns=demand.measured_turns,
        extrapolated_share=lengths.share_beyond(added[metric], demand.measured_turns),
        horizon_days=fleet.horizon_days,
        peak_turns_per_second=peak_turns,
        peak_commits_per_second=peak_turns * demand.commits_per_turn if model else None,
    )
    row, days = _on_disk(row, demand, course, model) if metric == DISK else (row, [])
    if not row.doubt:
        return row, days
    row = replace(
        row,
        disk_bytes_low=None,
        disk_bytes_high=None,
        logical_bytes_low=None,
        logical_bytes_high=None,
    )
    return row, [day._replace(total_bytes_low=None, total_bytes_high=None) for day in days]


def _per_thread(demand: Demand, fleet: Fleet, metric: int) -> _Range:
    margin = math.exp(demand.sampling_error) * (1 + PAGE_ERROR)
    expected, low, high = (fleet.lengths.mean(added[metric]) for added in demand.turns)
    return _Range(expected, low / margin, high * margin)


def _on_disk(
    row: SizingRow, demand: Demand, course: Course, model: DiskModel | None
) -> tuple[SizingRow, list[CourseRow]]:
    """A factory's store has no model, since its own function has sized it."""
    fleet, each = course.fleet, _per_thread(demand, course.fleet, DISK)
    # A store's own order has been observed.
    if model and model.order and row.case_id != STORE_CASE:
        each = each._replace(high=each.high * model.order.at_most)
    live, bloat = course.live_threads, course.dead_threads * each.expected
    days = course.days_until(course.day, _SHOWN_POINTS)
    total = course.files(days, each.expected)[-1]
    row = replace(
        row,
        disk_bytes=round(live * each.expected),
        disk_bytes_low=round(live * each.low),
        disk_bytes_high=round(live * each.high),
        bloat_bytes=round(bloat),
        total_bytes=round(total),
        growth_bytes_per_day=round(course.threads_per_day * each.expected),
        monthly_cost=fleet.price_per_gb and fleet.price_per_gb * float(total) / 1e9,
        existing_bytes=demand.existing.file_bytes or None,
        disk_full_day=course.full_day(each.expected),
    )
    files = zip(days.tolist(), *(course.files(days, size).tolist() for size in each), strict=True)
    points = [CourseRow(row.case_id, day, *map(round, sizes)) for day, *sizes in files]
    if not (model and model.wal):
        return row, points
    added, lengths, ratio = demand.turns.expected, fleet.lengths, demand.wal_per_disk_byte
    written = Written(
        each.expected,
        lengths.mean(added[STORED]),
        lengths.mean(added[ROWS]),
        float(lengths.reaching.sum()),
        ratio and ratio * each.expected,
    )
    is_deleted = math.isfinite(fleet.days) or demand.pruned_share < 1
    logged = model.wal(written, is_deleted, demand.settings)
    row = replace(
        row,
        wal_bytes_per_day=round(course.threads_per_day * logged.usual),
        wal_bytes_per_day_high=round(course.threads_per_day * logged.high),
        wal_assumption=logged.assumption,
    )
    return row, points
