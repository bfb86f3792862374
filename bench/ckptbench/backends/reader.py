"""What byte accounting gives for any backend. It serves both `run` and `inspect`."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from ckptbench.model.rows import Row

KEYS = {
    "checkpoints": ("checkpoint_id",),
    "blobs": ("channel", "version"),
    "writes": ("checkpoint_id", "task_id", "idx"),
}
"""Each table's primary key, after the thread and the namespace."""
FREE = "(free pages)"
"""The name under which a store lists the space in its files that holds no rows."""
STATEMENT_SECONDS = 0.25
"""How long one request to a user's store should take."""
RowKey = tuple[Any, ...]
"""A row's whole primary key: its thread, its namespace and its table's `KEYS`."""


class TableSize(NamedTuple):
    """A table size is what one table's files take, with None where the database cannot say."""

    table: str
    heap_bytes: int | None = None
    toast_bytes: int | None = None
    index_bytes: int | None = None
    disk_bytes: int | None = None
    dead_rows: int | None = None
    added_bytes: int | None = 0
    """What its owner has added to the saver's own layout, such as further indexes."""
    holds_rows: bool = True
    """False for a part of the files that is no table, such as their free space."""


class ThreadRange(NamedTuple):
    """A thread range is the ids after one and up to another, or else `only` one id."""

    after: str | None = None
    last: str | None = None
    only: str | None = None


class ThreadCount(NamedTuple):
    """A thread count is a thread's id and its number of checkpoints."""

    thread: str
    checkpoints: int


class RowPage(NamedTuple):
    """A row page is what one request gave, in the order of the table's index."""

    rows: list[Row]
    resume_after: RowKey | None
    """None if the range has no more rows."""


class StoreReader(Protocol):
    """A store reader sizes the rows of one checkpoint store, and changes nothing in it."""

    backend: str
    tables: Sequence[str]
    """`checkpoints`, `writes`, and `blobs` where there is such a table."""

    @abstractmethod
    def page(self, table: str, threads: ThreadRange, after: RowKey | None, limit: int) -> RowPage:
        """At most `limit` rows, and fewer where they are large."""

    @abstractmethod
    def thread_counts(self, after: str | None, limit: int) -> list[ThreadCount]:
        """In the database's own order of ids."""

    @abstractmethod
    def payloads(self, rows: Sequence[Row]) -> Iterator[bytes]:
        """The serialized value of each row, in order. It is empty if the row has gone since."""

    def is_damage(self, error: Exception) -> bool:
        """Whether the database itself says that what it stored is corrupt."""
        return False

    def keys(
        self, table: str, threads: ThreadRange, after: RowKey | None, limit: int
    ) -> list[RowKey]:
        """The keys of a page that met damage, from an index, which may be sound."""
        return []

    def row(self, table: str, key: RowKey) -> Row | None:
        """For one of those keys."""
        return None

    def expiry_seconds(self) -> float | None:
        """The age at which the database itself deletes each row, if it does."""
        return None

    @abstractmethod
    def table_sizes(self) -> list[TableSize]:
        """Their disk bytes add up to those of the store."""

    def disk_bytes(self) -> int:
        """Quick to tell, where the sizes of the tables may not be."""
        return sum(size.disk_bytes or 0 for size in self.table_sizes())

    def other_tables(self) -> list[TableSize]:
        """The database's tables that are not the saver's."""
        return []

    @abstractmethod
    def close(self) -> None: ...
