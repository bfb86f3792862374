"""Byte accounting for a Postgres checkpoint store. No blob is fetched or detoasted."""

from collections.abc import Iterator
from typing import Any, LiteralString

from psycopg import Connection
from psycopg.sql import SQL, Composable, Identifier

from ckptbench.records import METADATA, STRUCTURE, Row

TABLES = {"checkpoints": "checkpoints", "blobs": "checkpoint_blobs", "writes": "checkpoint_writes"}

# Strings and numbers stay inside the checkpoint. `true` may also stand for a snapshot's blob.
_CHECKPOINTS = """
    select thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id,
           octet_length(checkpoint::text), octet_length(metadata::text),
           pg_column_size(checkpoint) + pg_column_size(metadata),
           octet_length(concat(thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id)),
           (select jsonb_object_agg(key, octet_length(value::text))
            from jsonb_each(checkpoint -> 'channel_values') where value not in ('null', 'true')),
           {mark}
    from {checkpoints} where {where}"""
_VALUES = """
    select thread_id, checkpoint_ns, concat_ws(' ', {key}), channel,
           coalesce(octet_length(blob), 0), coalesce(pg_column_size(blob), 0),
           octet_length(concat(thread_id, checkpoint_ns, type, {names})), {mark}
    from {table} where {where}"""


class PostgresLedger:
    def __init__(self, connection: Connection[Any], schema: str) -> None:
        self.connection = connection
        self.tables = {kind: Identifier(schema, name) for kind, name in TABLES.items()}

    def value(self, query: LiteralString | Composable, *parameters: object) -> Any:
        statement: Any = query
        return next(self.connection.execute(statement, parameters or None))[0]

    def disk_bytes(self) -> int:
        names = [table.as_string() for table in self.tables.values()]
        return int(
            self.value(
                "select sum(pg_total_relation_size(unnest)) from unnest(%s::regclass[])", names
            )
        )

    def rows(self, where: Composable, mark: Composable) -> Iterator[Row]:
        yield from self.checkpoints(where, mark)
        yield from self.values("blobs", where, mark)
        yield from self.values("writes", where, mark)

    def checkpoints(self, where: Composable, mark: Composable) -> Iterator[Row]:
        query = SQL(_CHECKPOINTS).format(**self.tables, where=where, mark=mark)
        for row in self.connection.execute(query):
            thread, namespace, key, parent, size, metadata, stored, key_bytes, inline, at = row
            inline = inline or {}
            parts = (
                *inline.items(),
                (STRUCTURE, size - sum(inline.values())),
                (METADATA, metadata),
            )
            yield Row("checkpoints", thread, namespace, key, parts, stored, key_bytes, at, parent)

    def values(self, table: str, where: Composable, mark: Composable) -> Iterator[Row]:
        key, names = SQL("channel, version"), SQL("channel, version")
        if table == "writes":
            key, names = (
                SQL("checkpoint_id, task_id, idx"),
                SQL("checkpoint_id, task_id, channel, task_path"),
            )
        query = SQL(_VALUES).format(
            table=self.tables[table], key=key, names=names, where=where, mark=mark
        )
        for row in self.connection.execute(query):
            thread, namespace, id_, channel, size, stored, key_bytes, at = row
            yield Row(table, thread, namespace, id_, ((channel, size),), stored, key_bytes, at)
