"""A SQLite file for one case."""

import contextlib
import os
import sqlite3
from collections.abc import Iterable
from pathlib import Path

from ckptbench.backends.activity import ActivityMonitor
from ckptbench.backends.cleanup import scratch_folder
from ckptbench.backends.scratch import (
    DiskUse,
    MarkedScratch,
    Position,
    Scratch,
    ScratchStores,
    free_bytes,
    keep_newest_sql,
)
from ckptbench.backends.sqlite.reader import SqliteReader
from ckptbench.model.case import Case
from ckptbench.model.jobs import Address, ServerFacts
from ckptbench.model.rows import Row


class SqliteScratch(MarkedScratch):
    """A SQLite scratch store is a file in a temporary folder."""

    tables = ("checkpoints", "writes")

    def __init__(self) -> None:
        super().__init__()
        self.file = self.enter_context(scratch_folder()) / "store.db"
        self.address = Address(str(self.file))

    def begin(self) -> None:
        # Opened first, so closed last: closing any handle on a file drops SQLite's locks on it.
        self._handle = self.enter_context(self.file.open("rb"))
        self.reader: SqliteReader = self.enter_context(contextlib.closing(SqliteReader(self.file)))
        self._empty = self.reader.disk_bytes()
        super().begin()

    def position(self) -> Position:
        return Position(self.reader.marks(), self.reader.disk_bytes())

    def rows_after(self, table: str, mark: int) -> Iterable[Row]:
        return self.reader.rows_where(table, "rowid > ?", [mark])

    def monitor(self, processes: int) -> ActivityMonitor:
        return ActivityMonitor(self.address, connections=processes, commits_each_write=True)

    def disk_use(self) -> DiskUse:
        wal = Path(f"{self.file}-wal").stat().st_size
        return DiskUse(self.reader.disk_bytes() - self._empty, wal_file_bytes=wal)

    def room(self) -> int:
        return free_bytes() - 8 * 2**20  # The WAL file, twice over.

    def flush(self) -> None:
        os.fsync(self._handle.fileno())

    def keep_newest(self) -> bool:
        self._execute(*keep_newest_sql("writes", "checkpoints"))
        return True

    def compact(self, rewrite: bool) -> bool:
        if rewrite:  # SQLite has no other kind.
            self._execute("vacuum")
        return rewrite

    def _execute(self, *statements: str) -> None:
        with contextlib.closing(sqlite3.connect(self.file, isolation_level=None)) as connection:
            for statement in statements:
                connection.execute(statement)


class Stores(ScratchStores):
    """These stores are files under TMPDIR."""

    errors = (sqlite3.Error,)

    @property
    def facts(self) -> ServerFacts:
        return ServerFacts(private=True, version=sqlite3.sqlite_version)

    def open(self, case: Case | None = None) -> Scratch:
        return SqliteScratch()
