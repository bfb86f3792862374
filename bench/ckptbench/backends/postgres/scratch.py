"""A Postgres database or schema for one case."""

import contextlib
import functools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import psycopg
from psycopg.conninfo import make_conninfo

from ckptbench.backends.activity import ActivityMonitor
from ckptbench.backends.delay import DelayedLink
from ckptbench.backends.postgres.activity import Monitor
from ckptbench.backends.postgres.cluster import HOW_TO_GET, server_process
from ckptbench.backends.postgres.connecting import (
    WAL_POSITION,
    connect,
    unless_refused,
    with_settings,
)
from ckptbench.backends.postgres.reader import NAMES, PostgresReader
from ckptbench.backends.postgres.servers import Servers
from ckptbench.backends.scratch import (
    DiskUse,
    MarkedScratch,
    Position,
    Scratch,
    ScratchStores,
    free_bytes,
    keep_newest_sql,
)
from ckptbench.model.case import Case
from ckptbench.model.jobs import Address, ServerFacts
from ckptbench.model.rows import Row
from ckptbench.support.errors import InputError

_NEXT_TRANSACTION = (
    "select pg_snapshot_xmax(pg_current_snapshot())::text::bigint",
    "select txid_snapshot_xmax(txid_current_snapshot())",
)
_TABLE_SIZES = (
    "select sum(pg_total_relation_size(t))::bigint from unnest(%s::regclass[]) t",
    "select sum(pg_table_size(t) + pg_indexes_size(t))::bigint from unnest(%s::regclass[]) t",
)


class PostgresScratch(MarkedScratch):
    """A Postgres scratch store is a database, or a schema, that is dropped afterwards."""

    tables = tuple(NAMES)

    def __init__(self, servers: Servers, compression: str | None, rtt_ms: float | None) -> None:
        super().__init__()
        with contextlib.ExitStack() as opened:
            conninfo, schema = opened.enter_context(servers.scratch())
            self.connection = opened.enter_context(connect(conninfo))
            # Postgres 13 has no such setting, and a hosted server may not let it be set.
            default = unless_refused(self.connection, "show default_toast_compression")
            if compression and compression != (default or "pglz"):
                conninfo = with_settings(conninfo, default_toast_compression=compression)
            if rtt_ms:
                server = self.connection.info
                self.link = opened.enter_context(DelayedLink(_socket_of(server), rtt_ms))
                conninfo = _through(self.link, conninfo, server)
            elif not servers.given:
                self.server_process = server_process(self.connection.info.host)
            self.address = Address(conninfo, schema, servers.given)
            self.push(opened.pop_all())

    def begin(self) -> None:
        self._id_query = self._allowed(_NEXT_TRANSACTION)
        self._first_id = self._next_id()
        # A row's xmin is the low 32 bits of its transaction's id.
        self._mark = f"((xmin::text::bigint - {self._first_id} + 1) & 4294967295)"
        self.reader: PostgresReader = PostgresReader(
            self.connection, str(self.address.schema), self._mark
        )
        for table in self.tables:
            quiet = "set (autovacuum_enabled = off, toast.autovacuum_enabled = off)"
            unless_refused(self.connection, f"alter table {self.name(table)} {quiet}")
        self._size_query = self._allowed(_TABLE_SIZES, list(self.reader.names.values()))
        self._empty = self._disk_bytes()
        self._wal_start: int | None = unless_refused(self.connection, WAL_POSITION)
        super().begin()

    def _allowed(self, queries: Sequence[str], *parameters: object) -> str:
        """The first that the server runs, of queries for a value that a case cannot do without."""
        for query in queries:
            if unless_refused(self.connection, query, *parameters) is not None:
                return query
        raise InputError(f"the server refuses a query that measuring needs: {queries[0]}")

    def execute(self, statement: str) -> None:
        self.connection.execute(statement.encode())

    def name(self, table: str) -> str:
        return self.reader.names[table]

    def age(self) -> None:
        """Pages that have not changed since a CHECKPOINT go into the WAL whole."""
        if not self.address.shared:
            self.execute("checkpoint")

    def keep_newest(self) -> bool:
        for statement in keep_newest_sql(self.name("writes"), self.name("checkpoints")):
            self.execute(statement)
        return True

    def compact(self, rewrite: bool) -> bool:
        self.execute(f"vacuum {'full' if rewrite else ''} {', '.join(map(self.name, self.tables))}")
        return True

    def _number(self, query: str, *parameters: object) -> int:
        [(number,)] = self.connection.execute(query.encode(), parameters or None).fetchall()
        return int(number)

    def _next_id(self) -> int:
        return self._number(self._id_query)

    def _disk_bytes(self) -> int:
        return self._number(self._size_query, list(self.reader.names.values()))

    def wal_bytes(self) -> int | None:
        """None where the server does not give its WAL position, as on Aurora."""
        return None if self._wal_start is None else self._number(WAL_POSITION) - self._wal_start

    def position(self) -> Position:
        # Each stored byte is in the WAL as well, and the WAL's size is far cheaper to ask for.
        if self._wal_start is None:
            next_id, used = self._next_id(), self._disk_bytes() - self._empty
        else:
            both = f"select ({self._id_query}), ({WAL_POSITION})".encode()
            [(next_id, wal)] = self.connection.execute(both).fetchall()
            used = wal - self._wal_start
        return Position(dict.fromkeys(self.tables, next_id - self._first_id), 2 * used)

    def rows_after(self, table: str, mark: int) -> Iterable[Row]:
        return self.reader.rows_where(table, f"{self._mark} > ?", [mark])

    def monitor(self, processes: int) -> ActivityMonitor:
        return Monitor(self.address, self.connection, self.wal_bytes)

    def disk_use(self) -> DiskUse:
        return DiskUse(self._disk_bytes() - self._empty, self.wal_bytes())

    def room(self) -> int:
        return free_bytes() - 48 * 2**20  # A server with no room for a WAL segment stops.

    def analyze(self) -> None:
        before = self.wal_bytes()
        self.execute(f"analyze {', '.join(self.reader.names.values())}")
        if before is not None:  # The statistics are not the case's WAL.
            self._wal_start = self._number(WAL_POSITION) - before


def _socket_of(server: psycopg.ConnectionInfo) -> str | tuple[str, int]:
    if server.host.startswith("/"):
        return f"{server.host}/.s.PGSQL.{server.port}"
    return server.hostaddr, server.port


def _through(link: DelayedLink, conninfo: str, server: psycopg.ConnectionInfo) -> str:
    # A password file has no line for the relay.
    conninfo = make_conninfo(conninfo, password=server.password or None)
    if isinstance(link.address, str):
        return make_conninfo(conninfo, host=str(Path(link.address).parent), port=server.port)
    hostaddr, port = link.address
    return make_conninfo(conninfo, host=server.host, hostaddr=hostaddr, port=port)


class Stores(ScratchStores):
    """These stores are on the server that was given, or on private clusters."""

    errors = (psycopg.Error,)

    def __init__(self, url: str | None) -> None:
        super().__init__()
        self._servers = self.enter_context(Servers(url))
        self.given = self._servers.given
        self.unavailable = None if self._servers.available else HOW_TO_GET
        self.one_at_a_time = self.given  # The WAL position is the whole server's.

    @functools.cached_property
    def facts(self) -> ServerFacts:
        return self._servers.facts()

    def settled(self, case: Case) -> Case:
        compression = case.compression or self.facts.settings.get(
            "default_toast_compression", "pglz"
        )
        if compression not in self.facts.compressions:
            raise InputError(f"--compression: this Postgres was built without {compression}")
        return replace(case, compression=compression, rtt_ms=case.rtt_ms or 0.0)

    def open(self, case: Case | None = None) -> Scratch:
        compression, rtt_ms = (case.compression, case.rtt_ms) if case else (None, None)
        return PostgresScratch(self._servers, compression, rtt_ms)
