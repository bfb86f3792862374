"""A Postgres store under load: its commits, its WAL, and what its connections wait for."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from psycopg import Connection
from psycopg.conninfo import make_conninfo
from psycopg.sql import Identifier

from ckptbench.backends.activity import ActivityMonitor, StoreActivity
from ckptbench.backends.postgres.connecting import unless_refused
from ckptbench.backends.postgres.reader import NAMES
from ckptbench.model.jobs import Address

_LOOK_SECONDS = 0.05
_UNANSWERED_SECONDS = 0.5
"""A look takes a millisecond or so. One that takes this long has met a server that stands still."""
_CONNECTIONS = """
select count(*),
       count(*) filter (where state = 'active' and wait_event_type is distinct from 'Client'),
       count(*) filter (where wait_event_type = 'Lock')
from pg_stat_activity where application_name = %s
"""
_SPARE = """
select current_setting('max_connections')::int
       - current_setting('superuser_reserved_connections')::int
       - (select sum(numbackends)::int from pg_stat_database)
"""
_NEXT_TRANSACTION = "select txid_snapshot_xmax(txid_current_snapshot())"
# A row's xmin is the low 32 bits of its transaction's id, and these wrap around.
_WRITERS = "select xmin::text from {} where (xmin::text::bigint - {}) & 4294967295 < 2147483648"


class Monitor(ActivityMonitor):
    """This monitor asks the server, on the host's own connection, which has no added delay."""

    def __init__(
        self, address: Address, connection: Connection[Any], wal_bytes: Callable[[], int | None]
    ) -> None:
        # On a given server, the name tells the workers' connections from everyone else's.
        named = make_conninfo(address.target, application_name=address.schema)
        super().__init__(replace(address, target=named))
        self._connection, self._wal_bytes = connection, wal_bytes

    def spare_connections(self) -> int | None:
        spare: int | None = unless_refused(self._connection, _SPARE)
        return spare

    @contextlib.contextmanager
    def watching(self, measured_from: float, measured_to: float) -> Iterator[StoreActivity]:
        activity, done = StoreActivity(), threading.Event()
        first, wal = unless_refused(self._connection, _NEXT_TRANSACTION), self._wal_bytes()
        with ThreadPoolExecutor(1) as meanwhile:
            looking = meanwhile.submit(self._look, activity, measured_from, measured_to, done)
            try:
                yield activity
            finally:
                done.set()
        looking.result()
        if wal is not None and (now := self._wal_bytes()) is not None:
            activity.wal_bytes = now - wal
        if first is not None:
            activity.commits = self._commits_since(first)

    def _commits_since(self, first: int) -> int | None:
        """From the store's own rows, since the server's counters take in other databases."""
        tables = (Identifier(str(self.address.schema), name).as_string() for name in NAMES.values())
        writers = " union ".join(_WRITERS.format(table, first) for table in tables)
        count: int | None = unless_refused(self._connection, f"select count(*) from ({writers}) w")
        return count

    def _look(
        self, activity: StoreActivity, start: float, end: float, done: threading.Event
    ) -> None:
        done.wait(start - time.monotonic())
        working = blocked = 0.0
        last = began = time.monotonic()
        while not done.wait(_LOOK_SECONDS) and last < end:
            asked = time.monotonic()
            cursor = self._connection.execute(_CONNECTIONS, [self.address.schema])
            [(connections, active, locked)] = cursor.fetchall()
            now = time.monotonic()
            if now - asked > _UNANSWERED_SECONDS:
                active = locked = connections
            working += active * (now - last)
            blocked += locked * (now - last)
            last = now
            activity.connections = max(activity.connections or 0, connections)
            activity.working, activity.blocked = working / (now - began), blocked / (now - began)
