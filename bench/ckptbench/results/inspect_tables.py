"""The rows of the CSVs that `inspect` writes."""

import time
from typing import NamedTuple

from ckptbench.model.finding import Finding
from ckptbench.results.tables import GrowthRow


def utc(seconds: float | None) -> str:
    return "" if seconds is None else time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(seconds))


class StoreRow(NamedTuple):
    """A store row holds the totals of the whole store."""

    name: str
    """The file or the database."""
    backend: str
    """The kind of database."""
    threads: int
    """All its threads. With `--sample`, this and the other totals are estimates."""
    rows: int
    """The rows in the saver's tables."""
    logical_bytes: int
    """All that is saved, before compression and indexes."""
    logical_bytes_error: int
    """With `--sample`, half of a 95% interval."""
    stored_bytes: int
    """The same values after the database's compression."""
    disk_bytes: int
    """What the tables and their indexes take, with their free space."""
    fresh_disk_bytes: int
    """What these rows would take if they were written anew: an estimate."""
    oldest: str
    """The time of the first checkpoint, in UTC."""
    newest: str
    """That of the last."""
    threads_per_day: float | None
    """New threads a day, over the store's last two weeks."""
    logical_bytes_per_day: float | None
    """New bytes a day, likewise."""
    delta_threads: int
    """Threads with a DeltaChannel."""
    pruned_threads: int
    """Threads that have lost history."""
    broken_threads: int
    """Threads that are `broken` in threads.csv."""
    damaged_rows: int
    """Rows that could not be read. A thread with one is never called broken."""
    threads_read: int
    """The threads that were read, which with `--sample` are not all."""
    paused_threads: int = 0
    """Threads that are `paused` in threads.csv."""
    threads_accounted: int | None = None
    """The threads from which the classes and the causes in the app come."""


class TableRow(NamedTuple):
    """A table row is what one table holds, and what its files take."""

    table: str
    """One of the saver's, or another with 1% of the database's disk."""
    rows: int | None
    """Its live rows."""
    logical_bytes: int | None
    """Their values, before compression."""
    stored_bytes: int | None
    """The same after compression."""
    heap_bytes: int | None
    """The table's own pages."""
    toast_bytes: int | None
    """Postgres's pages for large values."""
    index_bytes: int | None
    """Its indexes."""
    disk_bytes: int | None
    """All that it takes."""
    dead_rows: int | None
    """Deleted rows that Postgres has not yet vacuumed. A replica does not know them."""
    in_store: int = 1
    """0 for a table of the same database that is not the saver's."""


class ChannelBytesRow(NamedTuple):
    """A channel bytes row is one channel's bytes in one table and one kind of namespace."""

    channel: str
    table: str
    namespace: str
    logical_bytes: int
    """Over all threads, before compression."""
    logical_bytes_error: int | None
    """With `--sample`, half of a 95% interval."""


class ThreadRow(NamedTuple):
    """A thread row is the size and the condition of one thread."""

    thread_id: str
    """Its id. With `--sample`, only the threads that were read are listed."""
    checkpoints: int
    """Its rows in the table of checkpoints."""
    turns: int | None
    """Runs of the root graph on new input; a resume is not one. It is empty for a pruned thread."""
    logical_bytes: int
    """All that is saved of it, before compression."""
    writes: int
    """Its rows in the table of writes."""
    first: str
    """The time of its first checkpoint, in UTC."""
    last: str
    """That of its last."""
    broken_channels: str
    """The channels whose state a restore would lack."""
    paused: int = 0
    """1 if its head has an interrupt, or a task still to run and no error. An error does not count
    while a subgraph has such a task and no error. A killed run looks the same."""
    broken: int = 0
    """1 if a restore would lack state: a head's blob is gone, or a delta channel's snapshot or a
    write since, or the thread began again from a deleted checkpoint."""
    orphan_bytes: int = 0
    """Its writes and blobs that no checkpoint names."""
    whole: int = 1
    """1 if it still has all of its history. Only such threads count in lengths.csv and
    turns.csv."""
    largest_row_bytes: int | None = None
    """The logical bytes of its largest row or document."""
    next_snapshot_bytes: int | None = None
    """Of a delta thread, the row that a snapshot would take now, if its writes only add."""


class LengthRow(NamedTuple):
    """A length row counts the whole threads of one length."""

    turns: int
    """The length."""
    threads: int
    """How many have it."""


class TurnRow(NamedTuple):
    """A turn row is what one turn added, over all whole threads that reach it."""

    turn: int
    """The turn, counted from 1."""
    threads: float
    """The threads that reach it."""
    logical_bytes: int
    """The bytes that it added, before compression."""
    stored_bytes: int
    """The same after compression."""
    rows: float
    """The rows that it added."""


class DayRow(NamedTuple):
    """A day row is the threads and the bytes that one day added."""

    day: str
    """The date, in UTC."""
    threads: int
    """The threads that began on it."""
    logical_bytes: int
    """What its turns added."""


class CauseRow(NamedTuple):
    """A cause row is one reason for the store's size, with its remedy."""

    cause: str
    """The cause in words."""
    subject: str
    """The channel, or the nodes, that it is about."""
    logical_bytes: int
    """What the remedy saves."""
    remedy: str
    """What to change."""
    kind: str = ""
    """A fixed name for the sort of cause, such as `growing`."""
    freed_bytes: int | None = None
    """What the cleanup in its remedy would delete."""
    class_bytes: int | None = None
    """What the cause takes, which its remedy may save only a part of, or more than."""
    nodes: str = ""
    """Those that wrote most of it."""


class ClassRow(NamedTuple):
    """A class row is the bytes of one class that one node put in one channel."""

    namespace: str
    channel: str
    node: str
    """A store does not name a write's node, so these are the nodes that were due, as in `a+b`."""
    kind: str
    """The class, such as `new` or `history`."""
    logical_bytes: int
    """Over all threads."""


class GroupRow(NamedTuple):
    """A group row is the bytes under one value of a metadata key."""

    key: str
    """That of `--by`. It is empty for the threads that lack it."""
    value: str
    """Its value."""
    threads: int
    """The threads that have this value."""
    logical_bytes: int
    """Their bytes."""


class CleanupRow(NamedTuple):
    """A cleanup row says what a script does and costs, and how its rehearsal went."""

    change: str
    """As it was given to `--cleanup`."""
    file: str
    """The script's name."""
    command: str
    """The command that runs it."""
    freed_bytes: int
    """The logical bytes that it would delete."""
    wal_bytes: int | None
    """The WAL that it would write, forecast from the rehearsal's."""
    rehearsed_threads: int
    """The threads on which it was rehearsed."""
    rehearsed_bytes: int
    """Their logical bytes before."""
    rehearsed_bytes_left: int
    """And after."""
    unforecast_bytes: int
    """What the rehearsal left beyond the forecast."""
    lost: str
    """What the app loses, in words."""
    log_cost: str
    """What it costs in WAL, in words."""
    reclaiming: str
    """How to give the space back to the disk."""
    left_out: str = ""
    """A JSON list of the threads that failed the rehearsal, and that the script leaves whole."""


class WhatIfRow(NamedTuple):
    """A what-if row is the forecast size of the store after one change."""

    change: str
    """As it was given to `--what-if`."""
    logical_bytes: int | None
    """What would be left. It is empty if the rows cannot tell for over 2% of the bytes."""
    disk_bytes: int | None
    """The same on disk, for a store that is written afresh."""
    logical_bytes_error: int | None
    """With `--sample`, half of a 95% interval."""
    detail: str
    """The channels that it was applied to, the threads that it spares, or why it is empty."""


class StoredRow(NamedTuple):
    """A stored row is one of the store's largest rows or, with `--thread`, one of that thread's."""

    table: str
    thread_id: str
    """Its thread."""
    namespace: str
    """Its subgraph. It is empty for the root graph."""
    key: str
    """The rest of its key in the table."""
    parent: str
    """A checkpoint's parent."""
    source: str
    """What made a checkpoint, such as `input` or `loop`."""
    channel: str
    """Its channel, or a checkpoint's largest."""
    type: str
    """The serializer's name for its encoding."""
    logical_bytes: int
    """Its size before compression."""
    stored_bytes: int | None
    """And after."""


TABLES: dict[str, type] = {
    "store": StoreRow,
    "tables": TableRow,
    "channels": ChannelBytesRow,
    "threads": ThreadRow,
    "lengths": LengthRow,
    "turns": TurnRow,
    "growth": GrowthRow,
    "days": DayRow,
    "causes": CauseRow,
    "deletions": CauseRow,
    "classes": ClassRow,
    "what_if": WhatIfRow,
    "rows": StoredRow,
    "groups": GroupRow,
    "cleanup": CleanupRow,
    "caveats": Finding,
}
