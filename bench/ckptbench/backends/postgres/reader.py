"""Byte accounting for a Postgres checkpoint store. Sizing fetches and detoasts no blob."""

import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from psycopg import Connection, errors
from psycopg.sql import Identifier

from ckptbench.backends.postgres.checkpoint_rows import AS_TEXT, COLUMNS, CheckpointSizer
from ckptbench.backends.reader import KEYS, RowPage, TableSize
from ckptbench.backends.sql_reader import SqlReader, key_columns
from ckptbench.model.rows import Row, make_row

NAMES = {"checkpoints": "checkpoints", "blobs": "checkpoint_blobs", "writes": "checkpoint_writes"}

SAVERS_COLUMNS = {
    *("thread_id", "checkpoint_ns", "parent_checkpoint_id", "type", "task_path"),
    *("checkpoint", "metadata", "blob", *itertools.chain(*KEYS.values())),
}
_PAYLOADS_A_STATEMENT, _BYTES_A_STATEMENT = 100, 8_000_000
_CHECKPOINT_BYTES_A_PAGE = 4_000_000
"""As stored. A checkpoint is sized as text, which takes time in proportion."""


class ColumnType(NamedTuple):
    """A column type is its name in SQL, and its bytes or a negative number where they vary."""

    type: str
    width: int


_COLUMNS = """
    select attname, format_type(atttypid, atttypmod), attlen from pg_attribute
    where attrelid = ?::regclass and attnum > 0 and not attisdropped order by attnum"""
# The sizes of partitions count towards the table that they belong to.
_OTHER_TABLES = """
    select root::regclass::text, sum(pg_table_size(oid))::bigint,
           coalesce(sum(pg_total_relation_size(nullif(reltoastrelid, 0))), 0)::bigint,
           sum(pg_indexes_size(oid))::bigint
    from pg_class, coalesce(pg_partition_root(oid)::oid, oid) root
    where relkind in ('r', 'm') and relpersistence != 't' and root != all(?::regclass[])
      and relnamespace::regnamespace::text not in ('pg_catalog', 'information_schema')
    group by root having sum(pg_table_size(oid)) > 0"""
# The saver makes a primary key and an index on thread_id. A table may be in partitions.
# A replica keeps no count of dead rows.
_TABLE_SIZE = """
    select sum(pg_table_size(oid))::bigint,
           coalesce(sum(pg_total_relation_size(nullif(reltoastrelid, 0))), 0)::bigint,
           sum(pg_indexes_size(oid))::bigint,
           case when not pg_is_in_recovery() then sum(pg_stat_get_dead_tuples(oid))::bigint end,
           coalesce(sum((
               select sum(pg_relation_size(indexrelid)) from pg_index
               where indrelid = c.oid and not indisprimary
                 and (indnatts > 1 or pg_get_indexdef(indexrelid, 1, true) != 'thread_id')
           )), 0)::bigint,
           bool_or(strpos(coalesce(reloptions::text, ''), 'fillfactor') > 0)
    from pg_class c
    where oid = any(
        array(select relid::oid from pg_partition_tree(?::regclass)) || ?::regclass::oid)
"""


class PostgresReader(SqlReader):
    """A Postgres reader sizes the rows of the saver's tables in one schema."""

    backend = "postgres"
    tables = tuple(NAMES)

    def __init__(
        self,
        connection: Connection[Any],
        schema: str,
        mark: str = "0",
        preamble: str = "",
        group_keys: Sequence[str] = (),
    ) -> None:
        """`mark` and `preamble` are SQL: the order of writing, and what precedes each query."""
        self.connection, self._mark, self._preamble = connection, mark, preamble
        self.names = {kind: Identifier(schema, name).as_string() for kind, name in NAMES.items()}
        self.columns = {
            table: {c: ColumnType(*rest) for c, *rest in self.query(_COLUMNS, [name])}
            for table, name in self.names.items()
        }
        encodings = map(connection.info.parameter_status, ("server_encoding", "client_encoding"))
        self._sizer = CheckpointSizer(group_keys, in_utf8=set(encodings) == {"UTF8"})

    def close(self) -> None:
        self.connection.close()

    def query(
        self,
        start: str,
        parameters: Sequence[object] = (),
        table: str = "",
        end: str = "",
        binary: bool = False,
    ) -> list[Any]:
        """A schema's name may hold `?` or `%`, so it stays out of the text that is rewritten."""
        name = self.names[table].replace("%", "%%") if table else ""
        text = f"{start.replace('?', '%s')} {name} {end.replace('?', '%s')}"
        with self.connection.transaction():
            self.connection.execute(self._preamble.encode())
            return self.connection.execute(
                text.encode(), list(parameters), binary=binary
            ).fetchall()

    def other_tables(self) -> list[TableSize]:
        found = self.query(_OTHER_TABLES, [list(self.names.values())])
        return [
            TableSize(name, both - toast, toast, indexes, both + indexes)
            for name, both, toast, indexes in found
        ]

    def table_sizes(self) -> list[TableSize]:
        return [self._table_size(table) for table in self.tables]

    def _table_size(self, table: str) -> TableSize:
        [(both, toast, indexes, dead, added, padded)] = self.query(
            _TABLE_SIZE, [self.names[table]] * 2
        )
        varying = {name for name, column in self.columns[table].items() if column.width < 0}
        known = not padded and varying <= SAVERS_COLUMNS
        return TableSize(
            table, both - toast, toast, indexes, both + indexes, dead, added if known else None
        )

    def is_damage(self, error: Exception) -> bool:
        return isinstance(error, errors.DataCorrupted | errors.IndexCorrupted)

    def hidden_tables(self) -> list[str]:
        """Those of which row-level security lets this reader see only a part."""
        test = "select row_security_active(?::regclass)"
        return [NAMES[t] for t in self.tables if self.query(test, [self.names[t]]) == [(True,)]]

    def payloads(self, rows: Sequence[Row]) -> Iterator[bytes]:
        for table, run in itertools.groupby(rows, lambda row: row.table):
            page: list[Row] = []
            size = 0
            for row in run:
                page.append(row)
                size += row.logical
                if len(page) == _PAYLOADS_A_STATEMENT or size > _BYTES_A_STATEMENT:
                    yield from self._payloads(table, page)
                    page, size = [], 0
            if page:
                yield from self._payloads(table, page)

    def _payloads(self, table: str, rows: Sequence[Row]) -> list[bytes]:
        columns = ("thread_id", "checkpoint_ns", *KEYS[table])
        keys = json.dumps([dict(zip(columns, row.full_key, strict=True)) for row in rows])
        typed = ", ".join(f"{name} {self.columns[table][name].type}" for name in columns)
        match = " and ".join(f"{name} = wanted.{name}" for name in columns)
        # One lookup for each key. A list of keys after `in` takes longer to plan than to fetch.
        found = self.query(
            "select (select blob from",
            [keys],
            table,
            f"where {match} limit 1) from json_to_recordset(?) as wanted ({typed})",
            binary=True,
        )
        return [blob or b"" for (blob,) in found]

    def select(self, columns: str, table: str, where: str, values: Sequence[object]) -> list[Any]:
        return self.query(f"select {columns} from", values, table, f"where {where}")

    def bounded_page(self, table: str, where: str, values: Sequence[object], limit: int) -> RowPage:
        if table == "checkpoints":
            size, order = (
                "pg_column_size(checkpoint) + pg_column_size(metadata)",
                key_columns(table),
            )
            start = f"""(
                select *, sum({size}) over (order by {order} rows unbounded preceding) as so_far
                from (select {order}, parent_checkpoint_id, checkpoint, metadata,
                             {self._mark} as mark from"""
            end = f"""where {where}) page) sized
                where so_far - ({size}) < {_CHECKPOINT_BYTES_A_PAGE} order by {order}"""
            rows = list(self._checkpoints("mark", start, end, values))
            cut = sum([row.stored or 0 for row in rows]) >= _CHECKPOINT_BYTES_A_PAGE
        else:
            rows, cut = list(self.rows_where(table, where, values)), False
        return RowPage(rows, rows[-1].full_key if cut or len(rows) == limit else None)

    def _checkpoints(
        self, mark: str, start: str, end: str, values: Sequence[object]
    ) -> Iterator[Row]:
        """`start` and `end` stand around the table's name. `offset` has each text made once."""
        indexed = self._bytes("checkpoints", "thread_id", "checkpoint_ns", "checkpoint_id")
        others = self._bytes("checkpoints", "parent_checkpoint_id")
        found = self.query(
            f"""select {COLUMNS}, {indexed}, {others}, mark
                from (select {AS_TEXT}, {mark} as mark from {start}""",
            [*self._sizer.parameters, *values],
            "checkpoints",
            f"{end} offset 0) rendered",
            binary=True,
        )
        return map(self._sizer.row, found)

    def rows_where(self, table: str, where: str, values: Sequence[object] = ()) -> Iterator[Row]:
        if table == "checkpoints":
            return self._checkpoints(self._mark, "", f"where {where}", values)
        keys = [name for name in KEYS[table] if name != "idx"]
        indexed = self._bytes(table, "thread_id", "checkpoint_ns", *keys)
        # Early savers have no task_path.
        unindexed = [
            name
            for name in ("type", "channel", "task_path")
            if name in self.columns[table] and name not in keys
        ]
        columns = dict.fromkeys(["thread_id", "checkpoint_ns", *KEYS[table], "channel", "type"])
        start = f"""
            select {_as_text(columns)},
                   coalesce(octet_length(blob), 0), coalesce(pg_column_size(blob), 0),
                   {indexed}, {self._bytes(table, *unindexed)}, {self._mark}
            from"""
        found = self.query(start, values, table, f"where {where}", binary=True)
        return map(_write if table == "writes" else _blob, found)

    def _bytes(self, table: str, *columns: str) -> str:
        """SQL for what these columns take in a row."""
        sizes = [
            f"pg_column_size({name})"
            if name in self.columns[table] and self.columns[table][name].width > 0
            else f"octet_length({name})"
            for name in columns
        ]
        return " + ".join(f"coalesce({size}, 0)" for size in sizes)


def _as_text(columns: Iterable[str]) -> str:
    """A write's index stays a number, as it is on SQLite."""
    return ", ".join(name if name == "idx" else f"{name}::text as {name}_text" for name in columns)


def _blob(found: tuple[Any, ...]) -> Row:
    thread, namespace, channel, version, kind, size, stored, indexed, others, mark = found
    key = channel, version
    return make_row((
        "blobs", thread, namespace, key, ((channel, size),), stored,
        indexed + others, indexed + len(key), mark, kind, None,
    ))  # fmt: skip


def _write(found: tuple[Any, ...]) -> Row:
    thread, namespace, at, task, index, channel, kind, size, stored, indexed, others, mark = found
    key = at, task, index
    return make_row((
        "writes", thread, namespace, key, ((channel, size),), stored,
        indexed + others, indexed + len(key), mark, kind, None,
    ))  # fmt: skip
