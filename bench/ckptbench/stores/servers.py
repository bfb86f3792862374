"""Where a run's Postgres comes from: a server that was given, or clusters of its own."""

import contextlib
import os
import queue
import threading
import uuid
from collections.abc import Iterator

import psycopg
from psycopg.conninfo import make_conninfo
from psycopg.sql import SQL, Identifier

from ckptbench.errors import InputError
from ckptbench.records import ServerFacts
from ckptbench.stores import cluster
from ckptbench.stores.connecting import connect, explain, parse_url, with_settings

URL_VARIABLE = "CKPTBENCH_POSTGRES_URL"
_RECORDED = (
    "autovacuum", "checkpoint_timeout", "data_checksums", "default_toast_compression", "fsync",
    "full_page_writes", "max_wal_size", "shared_buffers", "synchronous_commit", "wal_compression",
    "wal_level",
)  # fmt: skip


class Servers(contextlib.ExitStack):
    """Lends each case a server to itself, because the WAL position is cluster-wide."""

    def __init__(self, url: str | None) -> None:
        super().__init__()
        url = url or os.environ.get(URL_VARIABLE)
        self._given = parse_url(url) if url else None
        self._binaries = None if url else cluster.find_binaries()
        self._idle: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._growing, self._one_case = threading.Lock(), threading.Lock()

    @property
    def available(self) -> bool:
        return bool(self._given or self._binaries)

    @property
    def given(self) -> bool:
        return bool(self._given)

    def require(self) -> None:
        if not self.available:
            raise InputError(f"--backend postgres: no server was found; {cluster.HOW_TO_GET}")

    def turn(self) -> contextlib.AbstractContextManager[object]:
        """Held for a whole case, this makes the cases on a given server run one at a time."""
        return self._one_case if self._given else contextlib.nullcontext()

    def facts(self) -> ServerFacts:
        """Also proves, before any work, that the server answers and allows a scratch store."""
        with self.scratch() as (conninfo, _), connect(conninfo) as connection:
            query = (
                "select name, current_setting(name), enumvals from pg_settings where name = any(%s)"
            )
            rows = connection.execute(query, [list(_RECORDED)]).fetchall()
            methods = [options for name, _, options in rows if name == "default_toast_compression"]
            return ServerFacts(
                private=not self._given,
                version=str(connection.info.parameter_status("server_version")),
                settings={name: value for name, value, _ in rows},
                compressions=tuple(methods[0] if methods else ["pglz"]),
            )

    @contextlib.contextmanager
    def scratch(self) -> Iterator[tuple[str, str]]:
        """The connection string and schema of an empty store, which is dropped afterwards."""
        with self._lend() as server, connect(server) as admin:
            name = f"ckptbench_{uuid.uuid4().hex}"
            try:
                try:
                    create = SQL("create database {} template template0 encoding 'UTF8'")
                    admin.execute(create.format(Identifier(name)))
                    drop = SQL("drop database {} with (force)")
                    conninfo = make_conninfo(server, dbname=name)
                except psycopg.errors.InsufficientPrivilege:
                    admin.execute(SQL("create schema {}").format(Identifier(name)))
                    drop, conninfo = SQL("drop schema {} cascade"), server
            except psycopg.Error as error:
                reason = explain(error)
                raise InputError(f"cannot make a scratch database or schema: {reason}") from None
            try:
                with connect(conninfo) as inside:
                    inside.execute(SQL("create schema if not exists {}").format(Identifier(name)))
                yield with_settings(conninfo, search_path=name), name
            finally:
                admin.execute(drop.format(Identifier(name)))

    @contextlib.contextmanager
    def _lend(self) -> Iterator[str]:
        with self._growing:
            if self._idle.empty():
                self._idle.put(self._given or self._start())
            server = self._idle.get()
        try:
            yield server
        finally:
            self._idle.put(server)

    def _start(self) -> str:
        assert self._binaries
        return self.enter_context(cluster.private_cluster(self._binaries))
