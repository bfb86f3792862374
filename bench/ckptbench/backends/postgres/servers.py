"""Where a run's Postgres comes from: a server that was given, or clusters of its own."""

import contextlib
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.sql import SQL, Identifier

from ckptbench.backends.cleanup import afterwards
from ckptbench.backends.postgres import cluster
from ckptbench.backends.postgres.connecting import (
    connect,
    describe,
    parse_url,
    unless_refused,
    with_settings,
)
from ckptbench.model.jobs import ServerFacts
from ckptbench.support.errors import InputError

_RECORDED = (
    "autovacuum", "checkpoint_timeout", "data_checksums", "default_toast_compression", "fsync",
    "full_page_writes", "max_wal_size", "shared_buffers", "synchronous_commit", "wal_compression",
    "wal_level", "wal_log_hints",
)  # fmt: skip
_POLL_SECONDS = 0.5


class Servers(contextlib.ExitStack):
    """Lends each case a server to itself, because the WAL position is cluster-wide."""

    def __init__(self, url: str | None) -> None:
        super().__init__()
        self._given = parse_url(url) if url else None
        self._binaries = None if url else cluster.find_binaries()
        self._clusters: list[contextlib.ExitStack] = []
        self.callback(self._stop_all)
        self._starter = self.enter_context(ThreadPoolExecutor())  # Leaving waits for it.
        # The first cluster starts while the workers import LangGraph.
        self._idle = [self._starter.submit(self._start)] if self._binaries else []

    @property
    def available(self) -> bool:
        return bool(self._given or self._binaries)

    @property
    def given(self) -> bool:
        return bool(self._given)

    def facts(self) -> ServerFacts:
        """Also proves, before any work, that a given server answers and allows a scratch store."""
        with contextlib.ExitStack() as stack:
            if self._given:
                conninfo, _ = stack.enter_context(self.scratch())
            else:
                conninfo = stack.enter_context(self._lend())
            connection = stack.enter_context(connect(conninfo))
            settings = {name: unless_refused(connection, f"show {name}") for name in _RECORDED}
            query = "select enumvals from pg_settings where name = 'default_toast_compression'"
            default = settings["default_toast_compression"] or "pglz"
            return ServerFacts(
                private=not self._given,
                version=str(connection.info.parameter_status("server_version")),
                settings={name: value for name, value in settings.items() if value is not None},
                compressions=tuple(unless_refused(connection, query) or [default]),
            )

    @contextlib.contextmanager
    def scratch(self) -> Iterator[tuple[str, str]]:
        """The connection string and schema of an empty store, which is dropped afterwards."""
        name = f"ckptbench_{uuid.uuid4().hex}"
        with self._lend() as server, contextlib.ExitStack() as made:
            try:
                conninfo = _create_store(server, name, made)
            except psycopg.Error as error:
                reason = describe(error)
                raise InputError(f"cannot make a scratch database or schema: {reason}") from None
            yield _confined(conninfo, name), name

    @contextlib.contextmanager
    def _lend(self) -> Iterator[str]:
        if self._given:
            yield self._given
            return
        try:
            started = self._idle.pop()
        except IndexError:
            started = self._starter.submit(self._start)
        server = started.result()
        try:
            yield server
        finally:
            self._idle.append(started)

    def _start(self) -> str:
        assert self._binaries
        self._clusters.append(own := contextlib.ExitStack())
        return own.enter_context(cluster.private_cluster(self._binaries))

    def _stop_all(self) -> None:
        with ThreadPoolExecutor() as pool:
            list(pool.map(contextlib.ExitStack.close, self._clusters))


def _create_store(server: str, name: str, made: contextlib.ExitStack) -> str:
    """Make the schema `name`, in a database of that name if one can be made and reached."""
    create_database = SQL("create database {} template template0 encoding 'UTF8'")
    create_schema = SQL("create schema {}").format(Identifier(name))
    with connect(server) as admin:
        # A role may not create databases, and pg_hba.conf or a pooler may not admit it to new ones.
        with contextlib.suppress(psycopg.Error, InputError), contextlib.ExitStack() as attempt:
            attempt.enter_context(
                afterwards(drop_store, conninfo=server, kind="database", name=name)
            )
            admin.execute(create_database.format(Identifier(name)))
            conninfo = make_conninfo(server, dbname=name)
            with connect(conninfo) as inside:
                inside.execute(create_schema)
            made.push(attempt.pop_all())
            return conninfo
        made.enter_context(afterwards(drop_store, conninfo=server, kind="schema", name=name))
        admin.execute(create_schema)
        return server


def _confined(conninfo: str, schema: str) -> str:
    """A connection string on which a saver's tables are those in `schema`, and no others."""
    confined = with_settings(conninfo, search_path=schema)
    try:
        with connect(confined) as connection:
            if unless_refused(connection, "show search_path") == schema:
                return confined
        reason = "the setting is ignored"
    except InputError as error:
        reason = str(error)
    raise InputError(
        f"cannot set search_path to a scratch schema ({reason}). A pooler such as PgBouncer does "
        "this; give the URL of the Postgres server itself"
    )


def drop_store(conninfo: str, kind: str, name: str) -> None:
    """Drop a database or a schema, on a new connection: an idle one may have been closed."""
    drop = {
        "database": SQL("drop database if exists {} with (force)"),
        "schema": SQL("drop schema if exists {} cascade"),
    }[kind]
    creating = "select from pg_stat_activity where state = 'active' and query like %s"
    with psycopg.connect(conninfo, autocommit=True, prepare_threshold=None) as connection:
        with contextlib.suppress(psycopg.errors.InsufficientPrivilege):
            while connection.execute(creating, [f"create {kind} %{name}%"]).rowcount:
                time.sleep(_POLL_SECONDS)
        connection.execute(drop.format(Identifier(name)))
