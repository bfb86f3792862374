"""Byte accounting for a Postgres checkpoint store. No blob is fetched or detoasted."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from psycopg import Connection
from psycopg.sql import Identifier

from ckptbench.records import METADATA, STRUCTURE, UNREADABLE, Facts, Row
from ckptbench.stores.ledger import COUNTERS, KEYS, Footing, Ledger

NAMES = {"checkpoints": "checkpoints", "blobs": "checkpoint_blobs", "writes": "checkpoint_writes"}

# Strings and numbers stay inside the checkpoint. `true` may also stand for a snapshot's blob.
_CHECKPOINTS = f"""
    select thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id,
           octet_length(checkpoint::text), octet_length(metadata::text),
           pg_column_size(checkpoint) + pg_column_size(metadata),
           json_build_array(
               case when jsonb_typeof(checkpoint -> 'channel_values') = 'object' then (
                   select json_object_agg(key, octet_length(value::text))
                   from jsonb_each(checkpoint -> 'channel_values')
                   where value not in ('null', 'true')) end,
               metadata -> 'source', metadata -> 'step', metadata -> '{COUNTERS}',
               checkpoint -> 'channel_versions',
               checkpoint #> '{{versions_seen,__start__,__start__}}',
               hashtext(checkpoint #>> '{{versions_seen,__interrupt__}}'),
               checkpoint -> 'ts')::text"""
_read_facts: Any = msgspec.json.Decoder(
    tuple[
        dict[str, int] | None, str | None, int | None, dict[str, list[int]] | None,
        dict[str, str | int | float], str | int | float | None, int | None, str | None,
    ]
).decode  # fmt: skip
_FOOTING = """
    select pg_table_size(oid), coalesce(pg_total_relation_size(nullif(reltoastrelid, 0)), 0),
           pg_indexes_size(oid), pg_stat_get_dead_tuples(oid)
    from pg_class where oid = ?::regclass"""


class PostgresLedger(Ledger):
    backend = "postgres"
    tables = tuple(NAMES)

    def __init__(
        self, connection: Connection[Any], schema: str, mark: str = "0", preamble: str = ""
    ) -> None:
        """Both are SQL: the order in which a row was written, and what precedes each query."""
        self.connection, self._mark, self._preamble = connection, mark, preamble
        self.names = {kind: Identifier(schema, name).as_string() for kind, name in NAMES.items()}
        # Early savers have no task_path.
        path = (
            "select attname from pg_attribute where attrelid = ?::regclass and attname = "
            "'task_path'"
        )
        self._path = [name for (name,) in self.query(path, [self.names["writes"]])]

    def close(self) -> None:
        self.connection.close()

    def query(
        self, start: str, parameters: Sequence[object] = (), table: str = "", end: str = ""
    ) -> list[Any]:
        """A schema's name may hold `?` or `%`, so it stays out of the text that is rewritten."""
        name = self.names[table].replace("%", "%%") if table else ""
        text = f"{start.replace('?', '%s')} {name} {end.replace('?', '%s')}"
        with self.connection.transaction():
            self.connection.execute(self._preamble.encode())
            return self.connection.execute(text.encode(), list(parameters)).fetchall()

    def disk_bytes(self) -> int:
        return sum(footing.disk_bytes or 0 for footing in self.footings())

    def footings(self) -> list[Footing]:
        sizes = {table: self.query(_FOOTING, [name])[0] for table, name in self.names.items()}
        return [
            Footing(table, both - toast, toast, indexes, both + indexes, dead)
            for table, (both, toast, indexes, dead) in sizes.items()
        ]

    def keys(self, table: str, columns: str, where: str, parameters: Sequence[object]) -> list[Any]:
        return self.query(f"select {columns} from", parameters, table, f"where {where}")

    def thread_counts(self, after: str | None, limit: int) -> list[tuple[str, int]]:
        where, values = ("true", []) if after is None else ("thread_id > ?", [after])
        end = f"where {where} group by 1 order by 1 limit ?"
        return self.query("select thread_id, count(*) from", [*values, limit], "checkpoints", end)

    def rows(self, table: str, where: str, parameters: Sequence[object] = ()) -> Iterator[Row]:
        if table == "checkpoints":
            return map(
                _checkpoint,
                self.query(
                    f"{_CHECKPOINTS}, {self._mark} from", parameters, table, f"where {where}"
                ),
            )
        keys = [name for name in KEYS[table] if name != "idx"]
        others = ["type", *(["channel", *self._path] if table == "writes" else [])]
        start = f"""
            select thread_id, checkpoint_ns, channel, type, coalesce(octet_length(blob), 0),
                   coalesce(pg_column_size(blob), 0),
                   octet_length(concat(thread_id, checkpoint_ns, {", ".join(keys)})),
                   octet_length(concat({", ".join(others)})), {self._mark}, {", ".join(KEYS[table])}
            from"""
        return (
            Row(
                table,
                r[0],
                r[1],
                r[9:],
                ((r[2], r[4]),),
                r[5],
                r[6] + r[7],
                r[6] + len(r) - 9,
                r[8],
                r[3],
            )
            for r in self.query(start, parameters, table, f"where {where}")
        )


def _checkpoint(found: tuple[Any, ...]) -> Row:
    thread, namespace, key, parent, size, metadata, stored, about, mark = found
    try:
        inline, *rest = _read_facts(about)
        inline = inline or {}
        parts = (*inline.items(), (STRUCTURE, size - sum(inline.values())), (METADATA, metadata))
        facts = Facts(parent, *rest)
    except msgspec.DecodeError:
        parts, facts = ((UNREADABLE, size), (METADATA, metadata)), Facts(parent, damaged=True)
    indexed = len(thread) + len(namespace) + len(key)
    return Row(
        "checkpoints",
        thread,
        namespace,
        (key,),
        parts,
        stored,
        indexed + len(parent or ""),
        indexed,
        mark,
        "jsonb",
        facts,
    )
