"""The rows that a case gives. A field is a column; None is an empty cell. See docs/results.md."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ckptbench.model.store_figures import Written
from ckptbench.support.errors import Status


@dataclass(frozen=True, kw_only=True)
class CaseColumns:
    """The case columns say which case a row is about."""

    case_id: str
    scenario: str
    params: str
    reducer: str
    durability: str
    backend: str
    serde: str
    api: str
    compression: str
    rtt_ms: float | None
    threads: int
    release: str
    saver_version: str


@dataclass(frozen=True, kw_only=True)
class SummaryRow(CaseColumns):
    """A summary row is one case at one turn count."""

    turns: int
    status: Status
    detail: str = ""
    checkpoints: float | None = None
    writes: float | None = None
    state_bytes: float | None = None
    checkpoint_bytes: float | None = None
    metadata_bytes: float | None = None
    blob_bytes: float | None = None
    write_bytes: float | None = None
    logical_bytes: float | None = None
    bytes_per_turn: float | None = None
    amplification: float | None = None
    stored_bytes: float | None = None
    disk_bytes: float | None = None
    wal_bytes: float | None = None
    wal_file_bytes: float | None = None
    doubling_ratio: float | None = None
    snapshots: float | None = None
    restore_p50_ms: float | None = None
    restore_p50_low_ms: float | None = None
    restore_p50_high_ms: float | None = None
    restore_p95_ms: float | None = None
    restore_p95_low_ms: float | None = None
    restore_p95_high_ms: float | None = None
    restore_samples: int | None = None
    turn_p50_ms: float | None = None
    turn_p50_low_ms: float | None = None
    turn_p50_high_ms: float | None = None
    turn_p95_ms: float | None = None
    turn_p95_low_ms: float | None = None
    turn_p95_high_ms: float | None = None
    turn_samples: int | None = None
    replay_mean: float | None = None
    replay_max: int | None = None
    timed_from: int | None = None
    timed_to: int | None = None
    first_restore_ms: float | None = None
    old_restore_ms: float | None = None
    history_ms: float | None = None
    peak_memory_bytes: int | None = None
    worker_memory_bytes: int | None = None
    environment: str = ""
    round: int = 1
    path: str = ""
    busy: int = 0
    """1 if its timings had to be taken from samples that other processes disturbed."""
    machine: str = ""
    """The id of the machine that measured it."""
    too_high: int = 0
    """1 if it is `incomplete` for writing far more than its app is known to."""


class SampleRow(NamedTuple):
    """A sample row is one timing."""

    case_id: str
    turns: int
    turn: int
    thread: int
    metric: str
    ms: float
    replayed: int | None
    paired: int = 0
    """1 if it was taken back to back with the other release's."""
    busy: int = 0
    """1 if other processes competed for the CPU meanwhile."""


class ChannelRow(NamedTuple):
    """A channel row is what one channel takes in one table at a turn count, per thread."""

    case_id: str
    turns: int
    table: str
    namespace: str
    channel: str
    rows: float
    logical_bytes: float
    stored_bytes: float | None
    kind: str
    value_type: str
    batch_reducer: str
    snapshot_frequency: int | None
    state_bytes: float | None
    state_digest: str = ""
    """Of the restored value, without the ids of its messages."""
    change: str = ""
    """How the serializer changes the value, if it does."""


class CoverageRow(NamedTuple):
    """A coverage row says how often one node or tool ran."""

    case_id: str
    kind: str
    """`node`, `tool`, or `model` for a node's calls that a recording lacked."""
    name: str
    calls: int
    stood_in: int
    reason: str = ""
    """Why a stand-in was used, if one was."""


class SkippedRow(NamedTuple):
    """A skipped row is work that was cut short in an `incomplete` case, and how to supply it."""

    case_id: str
    kind: str
    subject: str
    evidence: str
    remedy: str


class NodeRow(NamedTuple):
    """A node row is what one node wrote to one channel over a whole case, per thread."""

    case_id: str
    node: str
    channel: str
    bytes: float


class CaseClassRow(NamedTuple):
    """A case class row is the bytes of one class that one node put in one channel, per thread."""

    case_id: str
    namespace: str
    channel: str
    node: str
    kind: str
    logical_bytes: float


class CaseCauseRow(NamedTuple):
    """A case cause row is one reason for the size of a case's threads, with its remedy."""

    case_id: str
    kind: str
    cause: str
    subject: str
    logical_bytes: int
    """What the remedy saves, per thread."""
    class_bytes: int | None
    nodes: str
    remedy: str


class SizeRow(NamedTuple):
    """A size row is the bytes of one kind of text that the stand-ins invented."""

    case_id: str
    size: str
    source: str
    """`assumed`, `profile` or `recording`."""
    bytes: float


class GrowthRow(NamedTuple):
    """A growth row is what one turn of one thread added to one table and channel."""

    case_id: str
    thread: int
    turn: int
    table: str
    namespace: str
    channel: str
    rows: float
    """Not a whole number only for a store's mean thread."""
    logical_bytes: int
    stored_bytes: int | None
    page_bytes: int | None
    updates: int
    snapshots: int
    steps: int
    state_bytes: int | None


class RetentionRow(NamedTuple):
    """A retention row is one way to delete, as measured on a scratch store."""

    case_id: str
    method: str
    status: str
    threads: int
    turns: int
    disk_bytes: int | None = None
    reusable_bytes: int | None = None
    vacuum_returned_bytes: int | None = None
    vacuum_full_returned_bytes: int | None = None
    seconds: float | None = None
    wal_bytes: int | None = None
    threads_restoring: int | None = None


@dataclass(frozen=True)
class Measurement:
    """A measurement is all the rows that one case gives."""

    samples: list[SampleRow] = field(default_factory=list)
    channels: list[ChannelRow] = field(default_factory=list)
    growth: list[GrowthRow] = field(default_factory=list)
    coverage: list[CoverageRow] = field(default_factory=list)
    skipped: list[SkippedRow] = field(default_factory=list)
    nodes: list[NodeRow] = field(default_factory=list)
    classes: list[CaseClassRow] = field(default_factory=list)
    causes: list[CaseCauseRow] = field(default_factory=list)
    sizes: list[SizeRow] = field(default_factory=list)
    summary: list[SummaryRow] = field(default_factory=list)
    deletions: list[RetentionRow] = field(default_factory=list)
    written: list[list[Written]] = field(default_factory=list)
    """By thread and turn, until it has been held against the profile's store."""


# In the order of writing: a case counts as saved once summary.csv has it.
TABLES: dict[str, type] = {
    "samples": SampleRow,
    "channels": ChannelRow,
    "growth": GrowthRow,
    "coverage": CoverageRow,
    "skipped": SkippedRow,
    "nodes": NodeRow,
    "classes": CaseClassRow,
    "causes": CaseCauseRow,
    "sizes": SizeRow,
    "summary": SummaryRow,
}
CASE_COLUMNS = list(CaseColumns.__annotations__)
WITH_FIGURES = ("ok", "incomplete")
"""The figures of an `incomplete` case are the least that it stores, unless it is `too_high`."""
FAILED = ("incomplete", "wrong_state", "timeout", "over_budget", "error")
