"""Byte accounting for a SQLite checkpoint store. Values are sized, never turned into objects."""

import contextlib
import functools
import itertools
import sqlite3
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from ckptbench.backends.reader import FREE, STATEMENT_SECONDS, RowPage, TableSize
from ckptbench.backends.saved_fields import MetadataReader, whole_checkpoint
from ckptbench.backends.sql_reader import SqlReader, compare_key
from ckptbench.model.rows import METADATA, Row, make_row

Access = Literal["shared", "idle", "copied"]
"""With locks; without, and past any -wal file; or without, and with the -wal's index in memory."""
_URI_OPTIONS = {"shared": "", "idle": "&immutable=1", "copied": "&vfs=unix-none"}
_OBJECT_SIZES = """
    with objects as (select name, tbl_name, type from sqlite_master where rootpage > 0
                     union values ('sqlite_master', '', ''), ('sqlite_schema', '', ''))
    select tbl_name, type, total((select pgsize from dbstat('main', 1) d where d.name = o.name))
    from objects o where name != 'checkpoints' group by 1, 2"""


_INDEX_COLUMN_BYTES = 2
_ROWS_BETWEEN_CLOCKS = 16
PAYLOAD_COLUMNS = {"checkpoints": "checkpoint", "writes": "value"}


def _blob(column: str) -> str:
    """SQLite lets a column hold a value of any type, or none."""
    return f"coalesce(cast({column} as blob), x'')"


def _bytes(*columns: str) -> str:
    return " + ".join(f"coalesce(length(cast({column} as blob)), 0)" for column in columns)


class SqliteReader(SqlReader):
    """A SQLite reader sizes the rows of one file, which it opens read-only."""

    backend = "sqlite"
    tables = ("checkpoints", "writes")

    def __init__(
        self, file: Path, access: Access = "shared", group_keys: Sequence[str] = ()
    ) -> None:
        uri = f"{file.absolute().as_uri()}?mode=ro{_URI_OPTIONS[access]}"
        self.connection = sqlite3.connect(uri, uri=True)
        if access == "copied":  # sqlite.org/wal.html, "Use of WAL Without Shared-Memory"
            self.connection.execute("pragma locking_mode = exclusive")
        self._metadata = MetadataReader(group_keys)
        place = ("thread_id", "checkpoint_ns", "checkpoint_id")
        path = [name for name in ["task_path"] if name in self.columns("writes")]
        self._queries = {
            "checkpoints": f"""
                select {", ".join(place)}, parent_checkpoint_id, type,
                       {_blob("checkpoint")}, {_blob("metadata")},
                       {_bytes(*place, "parent_checkpoint_id", "type")}, rowid
                from checkpoints where """,
            "writes": f"""
                select {", ".join(place)}, task_id, idx, channel, type, coalesce(length(value), 0),
                       {_bytes(*place, "task_id", "channel", "type", *path)}, rowid
                from writes where """,
        }

    def close(self) -> None:
        self.connection.close()

    def columns(self, table: str) -> set[str]:
        return {
            name
            for (name,) in self.connection.execute("select name from pragma_table_info(?)", [table])
        }

    def marks(self) -> dict[str, int]:
        """Where each table ends. Later rows have higher marks."""
        ends = ", ".join(f"(select coalesce(max(rowid), 0) from {table})" for table in self.tables)
        return dict(
            zip(self.tables, self.connection.execute(f"select {ends}").fetchone(), strict=True)
        )

    def disk_bytes(self) -> int:
        return self._pages("page_count")

    def _pages(self, pragma: str) -> int:
        query = f"select {pragma} * page_size from pragma_{pragma}, pragma_page_size"
        [(size,)] = self.connection.execute(query)
        return int(size)

    @functools.cached_property
    def _measured_tables(self) -> dict[str, TableSize]:
        """Empty where dbstat is not built in, or meets a damaged page."""
        with contextlib.suppress(sqlite3.DatabaseError):
            # It reads every page that it counts, so the largest table is had by subtraction.
            objects = self.connection.execute(_OBJECT_SIZES)
            sizes = {(table, kind): int(size) for table, kind, size in objects}
            used = self.disk_bytes() - self._pages("freelist_count")
            sizes["checkpoints", "table"] = used - sum(sizes.values())
            found = {}
            for table in {table for table, _ in sizes if table}:
                heap, index = sizes.get((table, "table"), 0), sizes.get((table, "index"), 0)
                found[table] = TableSize(table, heap, None, index, heap + index)
            return found
        return {}

    def table_sizes(self) -> list[TableSize]:
        free, measured = self._pages("freelist_count"), self._measured_tables
        rest = self.disk_bytes() - free - sum(size.disk_bytes or 0 for size in measured.values())
        return [
            *(measured.get(table, TableSize(table)) for table in self.tables),
            TableSize(FREE, disk_bytes=free, holds_rows=False),
            TableSize("(all else)", disk_bytes=rest, holds_rows=False),
        ]

    def other_tables(self) -> list[TableSize]:
        return [size for table, size in self._measured_tables.items() if table not in self.tables]

    def is_damage(self, error: Exception) -> bool:
        if code := getattr(error, "sqlite_errorname", None):
            return str(code).startswith("SQLITE_CORRUPT")
        # Python's own error, for text that is no longer UTF-8.
        return isinstance(error, sqlite3.OperationalError) and "decode" in str(error)

    def payloads(self, rows: Sequence[Row]) -> Iterator[bytes]:
        for row in rows:
            column = _blob(PAYLOAD_COLUMNS[row.table])
            found = self.select(column, row.table, compare_key(row.table, "="), row.full_key)
            yield b"".join(blob for (blob,) in found)

    def select(self, columns: str, table: str, where: str, values: Sequence[object]) -> list[Any]:
        query = f"select {columns} from {table} where {where}"
        return self.connection.execute(query, values).fetchall()

    def bounded_page(self, table: str, where: str, values: Sequence[object], limit: int) -> RowPage:
        rows: list[Row] = []
        deadline = time.perf_counter() + STATEMENT_SECONDS
        with contextlib.closing(
            self.connection.execute(self._queries[table] + where, values)
        ) as found:
            sized = self._sized(table, found)
            while some := list(itertools.islice(sized, _ROWS_BETWEEN_CLOCKS)):
                rows += some
                if len(rows) == limit or time.perf_counter() > deadline:
                    return RowPage(rows, rows[-1].full_key)
        return RowPage(rows, None)

    def rows_where(self, table: str, where: str, values: Sequence[object] = ()) -> Iterator[Row]:
        return self._sized(table, self.connection.execute(self._queries[table] + where, values))

    def _sized(self, table: str, found: sqlite3.Cursor) -> Iterator[Row]:
        return map(self._checkpoint if table == "checkpoints" else _write, found)

    def _checkpoint(self, found: tuple[Any, ...]) -> Row:
        thread, namespace, key, parent, kind, blob, metadata, keys, mark = found
        size, metadata_size = len(blob), len(metadata)
        parts, facts = whole_checkpoint(kind, blob, metadata, self._metadata, parent, namespace)
        parts.append((METADATA, metadata_size))
        indexed = len(f"{thread}{namespace}{key}")
        return make_row((
            "checkpoints", thread, namespace, (key,), tuple(parts), size + metadata_size,
            keys, indexed, mark, kind, facts,
        ))  # fmt: skip


def _write(found: tuple[Any, ...]) -> Row:
    thread, namespace, at, task, index, channel, kind, size, keys, mark = found
    indexed = len(f"{thread}{namespace}{at}{task}") + _INDEX_COLUMN_BYTES
    key, parts = (at, task, index), ((channel, size),)
    return make_row(
        ("writes", thread, namespace, key, parts, size, keys, indexed, mark, kind, None)
    )
