"""The rows of the CSVs that `size` writes. See docs/sizing.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ckptbench.results.manifest import Manifest
from ckptbench.results.tables import CaseColumns, Measurement

Doubt = Literal["", "incomplete", "too_high", "unfinished", "assumed_sizes", "large_inputs"]
"""What a forecast rests on that no range could cover."""
AT_LEAST = ("incomplete", "unfinished")
"""With these doubts, the figures are the least that production would take."""


@dataclass(frozen=True, kw_only=True)
class SizingRow(CaseColumns):
    """A sizing row is one case's forecast. Only what starts with `verify_` is measured."""

    status: str
    detail: str = ""
    disk_bytes: float | None = None
    disk_bytes_low: float | None = None
    disk_bytes_high: float | None = None
    bloat_bytes: float | None = None
    wal_bytes_per_day: float | None = None
    wal_bytes_per_day_high: float | None = None
    growth_bytes_per_day: float | None = None
    logical_bytes: float | None = None
    rows: float | None = None
    longest_1_percent_share: float | None = None
    restore_p95_ms: float | None = None
    turn_p95_ms: float | None = None
    """Only in earlier folders."""
    monthly_cost: float | None = None
    disk_full_day: float | None = None
    existing_bytes: float | None = None
    measured_turns: int | None = None
    extrapolated_share: float | None = None
    fit_error: float | None = None
    """Only in folders of format 1."""
    growth: str = ""
    verify_disk_bytes: float | None = None
    verify_forecast_bytes: float | None = None
    verify_error: float | None = None
    verify_in_range: str = ""
    environment: str = ""
    logical_bytes_low: float | None = None
    logical_bytes_high: float | None = None
    total_bytes: float | None = None
    horizon_days: float | None = None
    threads_run: int | None = None
    turns_run: int | None = None
    peak_turns_per_second: float | None = None
    peak_commits_per_second: float | None = None
    wal_assumption: str = ""
    capacity_command: str = ""
    busy: int = 0
    doubt: Doubt = ""


class CourseRow(NamedTuple):
    """A course row is the size of one case's files on one day."""

    case_id: str
    day: float
    total_bytes: float
    total_bytes_low: float | None
    total_bytes_high: float | None


class AdviceRow(NamedTuple):
    """An advice row says which reducer one scenario should use on one backend."""

    setting: str
    reducer: str
    """What to use."""
    text: str
    code: str
    caveats: str
    promised_bytes: float | None = None
    """As measured with that reducer."""
    exit_bytes: float | None = None
    """The same under `exit` durability."""
    patch: str = ""
    """The file in the results folder that makes the edits of `code`."""
    patch_bytes: float | None = None
    """With that file's edits alone, which may not reach every channel."""
    no_repeats_bytes: float | None = None
    """With that reducer, and without the writes that change nothing."""


class LargeInputRow(NamedTuple):
    """A large input row is one rare input, in a thread that was run or in one that was scanned."""

    case_id: str
    turn: int
    bytes: int
    thread: int | None
    """Its number in the growth rows, if it was run."""
    scanned_threads: int | None
    """If it was scanned, those that were scanned at this turn."""


class GrownRun(NamedTuple):
    """A grown run is a run's rows, with the further threads that `size` grew for its cases."""

    manifest: Manifest
    measurements: Sequence[Measurement]
    large_inputs: Sequence[LargeInputRow] = ()
