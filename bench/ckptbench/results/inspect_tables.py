"""The rows of the CSVs that `inspect` writes. See docs/results.md."""

import time
from typing import NamedTuple

from ckptbench.model.finding import Finding
from ckptbench.results.tables import GrowthRow


def utc(seconds: float | None) -> str:
    return "" if seconds is None else time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(seconds))


class StoreRow(NamedTuple):
    """A store row holds the totals of the whole store."""

    name: str
    backend: str
    threads: int
    rows: int
    logical_bytes: int
    logical_bytes_error: int
    stored_bytes: int
    disk_bytes: int
    fresh_disk_bytes: int
    """What these rows would take if they were written anew: an estimate."""
    oldest: str
    newest: str
    threads_per_day: float | None
    logical_bytes_per_day: float | None
    delta_threads: int
    pruned_threads: int
    broken_threads: int
    damaged_rows: int
    threads_read: int
    paused_threads: int = 0
    threads_accounted: int | None = None
    """Those from which the classes and the causes in the app come."""


class TableRow(NamedTuple):
    """A table row is what one table holds, and what its files take."""

    table: str
    rows: int | None
    logical_bytes: int | None
    stored_bytes: int | None
    heap_bytes: int | None
    toast_bytes: int | None
    index_bytes: int | None
    disk_bytes: int | None
    dead_rows: int | None
    in_store: int = 1
    """0 for a table of the same database that is not the saver's."""


class ChannelBytesRow(NamedTuple):
    """A channel bytes row is one channel's bytes in one table and one kind of namespace."""

    channel: str
    table: str
    namespace: str
    logical_bytes: int
    logical_bytes_error: int | None


class ThreadRow(NamedTuple):
    """A thread row is the size and the condition of one thread."""

    thread_id: str
    checkpoints: int
    turns: int | None
    logical_bytes: int
    writes: int
    first: str
    last: str
    broken_channels: str
    paused: int = 0
    broken: int = 0
    orphan_bytes: int = 0
    whole: int = 1
    """1 where the thread still has all of its history."""


class LengthRow(NamedTuple):
    """A length row counts the whole threads of one length."""

    turns: int
    threads: int


class TurnRow(NamedTuple):
    """A turn row is what one turn added, over all whole threads that reach it."""

    turn: int
    threads: float
    logical_bytes: int
    stored_bytes: int
    rows: float


class DayRow(NamedTuple):
    """A day row is the threads and the bytes that one day added."""

    day: str
    threads: int
    logical_bytes: int


class CauseRow(NamedTuple):
    """A cause row is one reason for the store's size, with its remedy."""

    cause: str
    subject: str
    logical_bytes: int
    """What the remedy saves."""
    remedy: str
    kind: str = ""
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
    kind: str
    logical_bytes: int


class GroupRow(NamedTuple):
    """A group row is the bytes under one value of a metadata key. Both are empty for the rest."""

    key: str
    value: str
    threads: int
    logical_bytes: int


class CleanupRow(NamedTuple):
    """A cleanup row says what a script does and costs, and how its rehearsal went."""

    change: str
    file: str
    command: str
    freed_bytes: int
    wal_bytes: int | None
    rehearsed_threads: int
    rehearsed_bytes: int
    rehearsed_bytes_left: int
    unforecast_bytes: int
    """What the rehearsal left beyond the forecast."""
    lost: str
    log_cost: str
    reclaiming: str
    left_out: str = ""
    """A JSON list of the threads that failed the rehearsal, and that the script leaves whole."""


class WhatIfRow(NamedTuple):
    """A what-if row is the forecast size of the store after one change."""

    change: str
    logical_bytes: int | None
    disk_bytes: int | None
    logical_bytes_error: int | None
    detail: str


class StoredRow(NamedTuple):
    """A stored row describes one row of the store."""

    table: str
    thread_id: str
    namespace: str
    key: str
    parent: str
    source: str
    channel: str
    type: str
    logical_bytes: int
    stored_bytes: int | None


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
