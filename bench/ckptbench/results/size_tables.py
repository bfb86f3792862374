"""The rows of the CSVs that `size` writes."""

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
    """As in summary.csv. A case that failed at any length gets no forecast, unless it is only
    `incomplete`."""
    detail: str = ""
    """Why the case has no forecast, or how it was pruned."""
    disk_bytes: float | None = None
    """The live data of new threads, freshly written."""
    disk_bytes_low: float | None = None
    """The low end of its range, which is empty where there is a `doubt`."""
    disk_bytes_high: float | None = None
    bloat_bytes: float | None = None
    """On top of that: one day's deletes and, on Postgres, the 20% of dead rows that autovacuum's
    defaults allow."""
    wal_bytes_per_day: float | None = None
    """Of writes, deletes and VACUUM. Data checksums, the default from Postgres 18, nearly double
    it."""
    wal_bytes_per_day_high: float | None = None
    """The same if each turn came first after a CHECKPOINT, and logged 7 index pages whole."""
    growth_bytes_per_day: float | None = None
    """A day's new data."""
    logical_bytes: float | None = None
    """The new threads' values, before compression and indexes."""
    rows: float | None = None
    """Their rows."""
    longest_1_percent_share: float | None = None
    """The share of the disk that the longest 1% of the threads take."""
    restore_p95_ms: float | None = None
    """Over all requests, for one client on the measuring machine."""
    turn_p95_ms: float | None = None
    """Empty, except in earlier folders. `capacity` measures it."""
    monthly_cost: float | None = None
    """Of `total_bytes`, at `--price-per-gb`."""
    disk_full_day: float | None = None
    """The day on which `--disk` fills. It is empty if the disk lasts 50 years."""
    existing_bytes: float | None = None
    """What an inspected database takes today, other tables included."""
    measured_turns: int | None = None
    """The longest thread that was measured."""
    extrapolated_share: float | None = None
    """The share of the bytes that comes from turns beyond `measured_turns`."""
    fit_error: float | None = None
    """Empty, except in the earliest folders."""
    growth: str = ""
    """One thread's growth, in words."""
    verify_disk_bytes: float | None = None
    """What `--verify` really wrote, for a small fleet on other seeds."""
    verify_forecast_bytes: float | None = None
    """The forecast for that fleet."""
    verify_error: float | None = None
    """That forecast over what was written, less 1."""
    verify_in_range: str = ""
    """`yes` if the forecast's range held what was written, and else `no`."""
    environment: str = ""
    """The release, as it was typed."""
    logical_bytes_low: float | None = None
    """The low end of the range of `logical_bytes`."""
    logical_bytes_high: float | None = None
    total_bytes: float | None = None
    """What all the files take in the end, with bloat and with what is left of existing data."""
    horizon_days: float | None = None
    """The day that the figures are for. It is empty for the steady state."""
    threads_run: int | None = None
    """The threads that were measured."""
    turns_run: int | None = None
    """Their turns in all."""
    peak_turns_per_second: float | None = None
    """At `--peak` times the mean traffic."""
    peak_commits_per_second: float | None = None
    """The write transactions of those turns."""
    wal_assumption: str = ""
    """The measured server's `data_checksums` and `full_page_writes`, in words."""
    capacity_command: str = ""
    """The command that tests the peak rate."""
    busy: int = 0
    """1 if other processes disturbed the timings."""
    doubt: Doubt = ""
    """Why the forecast has no range: `assumed_sizes`, `incomplete`, `too_high`, `unfinished` or
    `large_inputs`."""


class CourseRow(NamedTuple):
    """A course row is the size of one case's files on one day."""

    case_id: str
    day: float
    """Counted from today."""
    total_bytes: float
    """As in sizing.csv."""
    total_bytes_low: float | None
    """The low end of its range."""
    total_bytes_high: float | None


class AdviceRow(NamedTuple):
    """An advice row says which reducer one scenario should use on one backend."""

    setting: str
    """Names the scenario and the backend."""
    reducer: str
    """What to use. It is today's until a change has been confirmed."""
    text: str
    """The advice in words."""
    code: str
    """The edits that carry it out."""
    caveats: str
    """The order of the rollout, and the release's known faults."""
    promised_bytes: float | None = None
    """The forecast with that reducer, as it was measured."""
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
    """The turn that gets it."""
    bytes: int
    """Its size."""
    thread: int | None
    """Its number in the growth rows, if it was run."""
    scanned_threads: int | None
    """If it was scanned, those that were scanned at this turn."""


class GrownRun(NamedTuple):
    """A grown run is a run's rows, with the further threads that `size` grew for its cases."""

    manifest: Manifest
    measurements: Sequence[Measurement]
    large_inputs: Sequence[LargeInputRow] = ()
