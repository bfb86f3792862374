"""Find a user's Postgres store, read it in read-only transactions, and copy threads from it."""

import contextlib
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.sql import Identifier

from ckptbench.backends.postgres import cluster
from ckptbench.backends.postgres.cleanup_script import cleanup_script
from ckptbench.backends.postgres.connecting import WAL_POSITION, connect, describe, parse_url
from ckptbench.backends.postgres.reader import NAMES, SAVERS_COLUMNS, PostgresReader
from ckptbench.backends.reader import StoreReader
from ckptbench.backends.sql_reader import key_columns, missing_part, too_old
from ckptbench.backends.user_store import Batching, Script, StoreCopy, UserStore
from ckptbench.model.cleanup_policy import CleanupPolicy
from ckptbench.support.errors import InputError

# For one transaction only: behind a pooler, a session's settings would reach the application.
_SAFE = """set transaction read only; set local statement_timeout = '30s';
           set local lock_timeout = '2s'; set local jit = off; set local row_security = off"""
_TABLES = """
    select nspname, relname, pg_table_is_visible(c.oid), array_agg(attname::text)
    from pg_class c join pg_namespace n on n.oid = relnamespace
         join pg_attribute on attrelid = c.oid
    where relname = any(%s) and relkind in ('r', 'p') group by c.oid, 1, 2"""
_AGENT_SERVER_TABLES = """
    select count(*) from pg_class c join pg_namespace n on n.oid = relnamespace
         join pg_attribute on attrelid = c.oid
    where nspname = ? and relkind in ('r', 'p') and (relname, attname) in (
        ('thread', 'thread_id'), ('thread', 'values'), ('run', 'thread_id'), ('run', 'kwargs'))"""


class _Table(NamedTuple):
    schema: str
    name: str
    on_search_path: bool
    columns: list[str]


@dataclass(frozen=True)
class PostgresStore(UserStore):
    """A Postgres store is the saver's three tables in one schema of a user's database."""

    conninfo: str = field(repr=False)
    schema: str
    errors = (psycopg.Error,)

    @property
    def name(self) -> str:
        return f"{conninfo_to_dict(self.conninfo).get('dbname', 'postgres')}.{self.schema}"

    def open(self, group_keys: Sequence[str] = ()) -> PostgresReader:
        return PostgresReader(
            connect(self.conninfo), self.schema, preamble=_SAFE, group_keys=group_keys
        )

    def describe_error(self, error: Exception) -> str:
        return describe(error)

    def own_retention(self) -> str | None:
        with contextlib.closing(self.open()) as reader:
            if reader.query(_AGENT_SERVER_TABLES, [self.schema]) != [(4,)]:
                return None
        return (
            "This is an Agent Server's database, which also keeps each conversation in its tables "
            "`thread` and `run`. Set `checkpointer.ttl` in langgraph.json, and the server deletes "
            "old threads from all of them."
        )

    def require_cleanup(self) -> None:
        if not ((binaries := cluster.find_binaries()) and (binaries / "psql").exists()):
            raise InputError(
                "--cleanup rehearses its script on a private Postgres server, never on yours, and "
                "this machine has no server binaries with psql; install them "
                "(apt install postgresql)"
            )

    def cleanup_script(self, policy: CleanupPolicy, batching: Batching) -> Script:
        with contextlib.closing(self.open()) as reader:
            return cleanup_script(reader, self.schema, policy, batching)

    @contextlib.contextmanager
    def copy(self, threads: Sequence[str]) -> Iterator[StoreCopy]:
        binaries = cluster.find_binaries()
        assert binaries
        with cluster.private_cluster(binaries) as server, connect(server) as scratch:
            if self.schema != "public":
                scratch.execute(f"create schema {Identifier(self.schema).as_string()}".encode())
            with contextlib.closing(self.open()) as source:
                _copy_threads(source, scratch, threads)
            yield _Copy(scratch, self.schema, binaries / "psql", server)


class _Copy(StoreCopy):
    def __init__(
        self, connection: psycopg.Connection[Any], schema: str, psql: Path, server: str
    ) -> None:
        self._connection = connection
        self._command = [str(psql), "--no-psqlrc", "--file=-", server]
        self.reader: StoreReader = PostgresReader(connection, schema)

    def run(self, script: Script) -> int:
        # Pages that have not changed since a CHECKPOINT go into the WAL whole, as old rows' do.
        self._connection.execute("analyze")
        self._connection.execute("checkpoint")
        [(before,)] = self._connection.execute(WAL_POSITION).fetchall()
        done = subprocess.run(self._command, input=script.text.encode(), capture_output=True)
        if done.returncode:
            raise psycopg.Error(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
        [(after,)] = self._connection.execute(WAL_POSITION).fetchall()
        return int(after - before)


def _copy_threads(
    source: PostgresReader, scratch: psycopg.Connection[Any], threads: Sequence[str]
) -> None:
    names = {}
    for table, name in source.names.items():
        columns = {c: kind for c, kind in source.columns[table].items() if c in SAVERS_COLUMNS}
        typed = ", ".join(f"{column} {kind.type}" for column, kind in columns.items())
        scratch.execute(f"create table {name} ({typed}, unique ({key_columns(table)}))".encode())
        names[name] = ", ".join(columns)
    for thread in threads:
        own = f"where thread_id = {psycopg.sql.quote(thread, source.connection)}"
        with source.connection.transaction():
            # One snapshot, so that the copy of a thread in use is one that the store really had.
            source.connection.execute(f"set transaction isolation level repeatable read; {_SAFE}")
            for name, listed in names.items():
                out = f"copy (select {listed} from {name} {own}) to stdout"
                with (
                    source.connection.cursor().copy(out.encode()) as rows,
                    scratch.cursor().copy(f"copy {name} from stdin".encode()) as copied,
                ):
                    for data in rows:
                        copied.write(data)


def find(address: str, schema: str | None) -> UserStore:
    conninfo = parse_url(address)
    try:
        with connect(conninfo) as connection, connection.transaction():
            connection.execute(_SAFE)
            tables = list(map(_Table._make, connection.execute(_TABLES, [list(NAMES.values())])))
        store = PostgresStore(conninfo, _schema_of(tables, schema))
        with contextlib.closing(store.open()) as reader:
            hidden = reader.hidden_tables()
    except psycopg.Error as error:
        raise InputError(f"cannot read the store: {describe(error)}") from None
    if hidden:
        raise InputError(
            f"row-level security hides rows of {', '.join(hidden)} from this role, so the "
            "figures would be wrong. Connect as a role that bypasses row security (BYPASSRLS)"
        )
    return store


def _schema_of(tables: Sequence[_Table], wanted: str | None) -> str:
    marks = [table for table in tables if table.name == NAMES["blobs"]]
    schemas = sorted(table.schema for table in marks)
    visible = [table.schema for table in marks if table.on_search_path]
    if not schemas:
        reason = too_old({column for table in tables for column in table.columns})
        other = "is not a checkpoint store: it has no checkpoint_blobs table"
        raise InputError(f"that database {reason or other}")
    chosen = wanted or (visible or schemas)[0]
    if chosen not in schemas or (not wanted and not visible and len(schemas) > 1):
        problem = (
            f"there is no store in schema {wanted!r}" if wanted else "there are several stores"
        )
        raise InputError(f"{problem}; give --schema one of: {', '.join(schemas)}")
    found = {table.name: set(table.columns) for table in tables if table.schema == chosen}
    columns = {kind: found.get(name, set()) for kind, name in NAMES.items()}
    payloads = {"checkpoints": "checkpoint", "blobs": "blob", "writes": "blob"}
    if lack := missing_part(columns, payloads):
        reason = too_old(columns["checkpoints"])
        raise InputError(
            f"schema {chosen!r} {reason or f'is not a checkpoint store that keeps history: {lack}'}"
        )
    return chosen
