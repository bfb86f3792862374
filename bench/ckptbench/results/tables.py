"""The rows that a case gives. A field is a column; None is an empty cell."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ckptbench.model.store_figures import Written
from ckptbench.support.errors import Status


@dataclass(frozen=True, kw_only=True)
class CaseColumns:
    """The case columns say which case a row is about."""

    case_id: str
    """Names the case, and joins the files of a folder."""
    scenario: str
    """The name of the app, or of the built-in scenario."""
    params: str
    """The values of its parameters, and the digest of a recording that was replayed."""
    reducer: str
    """As for `--reducer`."""
    durability: str
    """As for `--durability`."""
    backend: str
    """As for `--backend`."""
    serde: str
    """The serializer, as for `--serde`."""
    api: str
    """Whether the graph ran on the `sync` or the `async` API."""
    compression: str
    """How the database server compressed."""
    rtt_ms: float | None
    """The delay that `--rtt` added."""
    threads: int
    """The conversations in the case's store."""
    release: str
    """The version of langgraph."""
    saver_version: str
    """The version of the saver's package."""


@dataclass(frozen=True, kw_only=True)
class SummaryRow(CaseColumns):
    """A summary row is one case at one turn count. Its counts and bytes are per thread."""

    turns: int
    """The length that the threads had reached."""
    status: Status
    """`ok`, `incomplete`, `wrong_state`, `unsupported`, `timeout`, `over_budget`, `error`, or
    `too_large` from the turn at which the database refused a row."""
    detail: str = ""
    """Why the status is not `ok`, or a flaw of the graph that leaves the figures right."""
    checkpoints: float | None = None
    """Rows in the table of checkpoints."""
    writes: float | None = None
    """Rows in the table of writes."""
    state_bytes: float | None = None
    """The serialized state, which is what the app wanted to keep."""
    checkpoint_bytes: float | None = None
    """The checkpoints themselves, uncompressed, with JSONB as text."""
    metadata_bytes: float | None = None
    """Their metadata, likewise."""
    blob_bytes: float | None = None
    """The channels' values, where the saver keeps them apart from the checkpoints."""
    write_bytes: float | None = None
    """What the tasks wrote."""
    logical_bytes: float | None = None
    """The sum of those four: all that was saved, before compression and indexes."""
    bytes_per_turn: float | None = None
    """`logical_bytes` over the turns."""
    amplification: float | None = None
    """`logical_bytes` over `state_bytes`."""
    stored_bytes: float | None = None
    """The same values after the database's compression."""
    disk_bytes: float | None = None
    """What tables, TOAST and indexes have grown by over the empty schema, without the WAL."""
    wal_bytes: float | None = None
    """Postgres's WAL, with no CHECKPOINT inside. On a given server it is an upper bound."""
    wal_file_bytes: float | None = None
    """SQLite's open `-wal` file, for all threads. It levels off near 4 MB, so it is no rate."""
    doubling_ratio: float | None = None
    """Growth of `logical_bytes` per doubling since the last turn count: 2 is linear, 4
    quadratic."""
    snapshots: float | None = None
    """Taken by delta channels so far. While it is 0, their growth only looks linear."""
    restore_p50_ms: float | None = None
    """The median of `graph.get_state` on the newest checkpoint, with warm caches."""
    restore_p50_low_ms: float | None = None
    """The low end of its 95% interval, which is empty with fewer than 6 positions."""
    restore_p50_high_ms: float | None = None
    restore_p95_ms: float | None = None
    """The 95th percentile of those restores."""
    restore_p95_low_ms: float | None = None
    """The low end of its 95% interval, which is empty with fewer than 72 positions."""
    restore_p95_high_ms: float | None = None
    restore_samples: int | None = None
    """The restores that these rest on."""
    turn_p50_ms: float | None = None
    """The median of one whole turn, without the model's time."""
    turn_p50_low_ms: float | None = None
    """The low end of its 95% interval."""
    turn_p50_high_ms: float | None = None
    turn_p95_ms: float | None = None
    """Empty, since too few turns are timed. Earlier folders have the slowest of a few here."""
    turn_p95_low_ms: float | None = None
    """Empty too."""
    turn_p95_high_ms: float | None = None
    turn_samples: int | None = None
    """The turns that were timed."""
    replay_mean: float | None = None
    """The writes that a timed restore replayed, on average."""
    replay_max: int | None = None
    """The most that one replayed."""
    timed_from: int | None = None
    """The first turn at which a restore was timed."""
    timed_to: int | None = None
    """The last such turn."""
    first_restore_ms: float | None = None
    """With `--measure`: one restore in a new process, once it has imported and connected."""
    old_restore_ms: float | None = None
    """With `--measure`: the median restore of 20 earlier turns' checkpoints."""
    history_ms: float | None = None
    """With `--measure`: one whole `get_state_history`."""
    peak_memory_bytes: int | None = None
    """With `--measure`: the peak of one restore, traced apart from any timing."""
    worker_memory_bytes: int | None = None
    """With `--measure`: the peak of a process that grows the thread and does nothing else."""
    environment: str = ""
    """The release, as it was typed."""
    round: int = 1
    """Which of `compare`'s `--rounds` it is from."""
    path: str = ""
    """`fast` if the thread grew with the short cuts, and `slow` if not. `sized` if `size` also left
    most large values unwritten, so that stored, disk and WAL bytes rest on a sample of them."""
    busy: int = 0
    """1 if its timings had to be taken from samples that other processes disturbed."""
    machine: str = ""
    """The id of the machine that measured it."""
    too_high: int = 0
    """1 if it is `incomplete` for writing far more than its store or its recording."""
    largest_row_bytes: int | None = None
    """The logical bytes of the largest row or document that any of its threads stored."""


class SampleRow(NamedTuple):
    """A sample row is one timing."""

    case_id: str
    turns: int
    """The turn count of its row in summary.csv."""
    turn: int
    """The turn at which it was taken."""
    thread: int
    """The thread's number."""
    metric: str
    """`restore`, `turn`, `first_restore`, `old_restore` or `history`."""
    ms: float
    """The time."""
    replayed: int | None
    """The writes that a restore replayed."""
    paired: int = 0
    """1 if it was taken back to back with the other release's."""
    busy: int = 0
    """1 if other processes competed for the CPU meanwhile."""


class ChannelRow(NamedTuple):
    """A channel row is what one channel takes in one table at a turn count, per thread."""

    case_id: str
    turns: int
    """The turn count."""
    table: str
    """`checkpoints`, `blobs` or `writes`, on every backend."""
    namespace: str
    """The subgraph, without its task ids. It is empty for the root graph."""
    channel: str
    """Bytes of no channel stand under `(checkpoint)`, `(metadata)`, `(routing)` and, if a
    checkpoint is encrypted or pickled, `(unreadable)`."""
    rows: float
    """A checkpoint's row is counted under `(metadata)`."""
    logical_bytes: float
    """Before compression."""
    stored_bytes: float | None
    """After it. A row's channels share its stored bytes by their size."""
    kind: str
    """`plain`, `delta`, `transcript`, or `value` with no reducer. Only the root's channels have
    it."""
    value_type: str
    """The type that the state declares."""
    batch_reducer: str
    """Python source for its reducer, in the form that DeltaChannel takes."""
    snapshot_frequency: int | None
    """That of a delta channel."""
    state_bytes: float | None
    """The serialized value."""
    state_digest: str = ""
    """A digest of the restored value, without the ids of its messages."""
    change: str = ""
    """How the serializer changes the value, if it does."""


class CoverageRow(NamedTuple):
    """A coverage row says how often one node or tool ran."""

    case_id: str
    kind: str
    """`node`, `tool`, or `model` for a node's calls that a recording lacked."""
    name: str
    """The node's or the tool's."""
    calls: int
    """How often it ran."""
    stood_in: int
    """The calls that got a made-up result."""
    reason: str = ""
    """Why a stand-in was used, if one was."""


class SkippedRow(NamedTuple):
    """A skipped row is work that was cut short in an `incomplete` case, and how to supply it."""

    case_id: str
    kind: str
    """The sort of work."""
    subject: str
    """What it is about, such as a tool."""
    evidence: str
    """What was skipped."""
    remedy: str
    """How to supply it."""


class NodeRow(NamedTuple):
    """A node row is what one node wrote to one channel over a whole case, per thread."""

    case_id: str
    node: str
    """The node, or `(input)`."""
    channel: str
    bytes: float
    """Its stored writes. `exit` durability stores none."""


class CaseClassRow(NamedTuple):
    """A case class row is the bytes of one class that one node put in one channel, per thread."""

    case_id: str
    namespace: str
    channel: str
    node: str
    """The node that wrote them."""
    kind: str
    """The class, such as `new` or `history`."""
    logical_bytes: float
    """At the case's last turn count."""


class CaseCauseRow(NamedTuple):
    """A case cause row is one reason for the size of a case's threads, with its remedy."""

    case_id: str
    kind: str
    """A fixed name for the sort of cause, such as `growing`."""
    cause: str
    """The cause in words."""
    subject: str
    """The channel, or the nodes, that it is about."""
    logical_bytes: int
    """What the remedy saves, per thread."""
    class_bytes: int | None
    """What the cause takes, which its remedy may save only a part of, or more than."""
    nodes: str
    """Those that wrote most of it."""
    remedy: str
    """What to change."""


class SizeRow(NamedTuple):
    """A size row is the bytes of one kind of text that the stand-ins invented."""

    case_id: str
    size: str
    """The kind of text."""
    source: str
    """`assumed`, `profile` or `recording`."""
    bytes: float
    """How much of it there was."""


class GrowthRow(NamedTuple):
    """A growth row is what one turn of one thread added to one table and channel."""

    case_id: str
    thread: int
    """The thread's number."""
    turn: int
    """The turn, counted from 1."""
    table: str
    namespace: str
    channel: str
    rows: float
    """The rows added. It is not a whole number only for a store's mean thread."""
    logical_bytes: int
    """The bytes added, before compression."""
    stored_bytes: int | None
    """The same after compression."""
    page_bytes: int | None
    """The disk that they take among many threads, by a model of pages and indexes."""
    updates: int
    """The turn's updates of the channel."""
    snapshots: int
    """The snapshots that it took."""
    steps: int
    """The turn's steps, in the root graph's `(metadata)` row."""
    state_bytes: int | None
    """The size of the channel's value, on some turns."""
    largest_row_bytes: int | None = None
    """The logical bytes of the largest whole row among those that are mostly this channel."""


class RetentionRow(NamedTuple):
    """A retention row is one way to delete, as measured on a scratch store."""

    case_id: str
    method: str
    """`delete_thread`, the saver's `prune`, or `keep_newest_sql`: each thread's newest row."""
    status: str
    """`ok`, `unsupported`, or how it failed."""
    threads: int
    """The threads in the store."""
    turns: int
    """Their turns in all."""
    disk_bytes: int | None = None
    """The store's disk beforehand."""
    reusable_bytes: int | None = None
    """What new rows can then reuse."""
    vacuum_returned_bytes: int | None = None
    """What a plain VACUUM gives back to the disk. It is empty on SQLite."""
    vacuum_full_returned_bytes: int | None = None
    """What rewriting the tables gives back."""
    seconds: float | None = None
    """How long the deletes took."""
    wal_bytes: int | None = None
    """The WAL that they wrote."""
    threads_restoring: int | None = None
    """The threads that still restore their state."""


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
FAILED = ("incomplete", "wrong_state", "timeout", "over_budget", "too_large", "error")
