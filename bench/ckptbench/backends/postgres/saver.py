"""Open PostgresSaver."""

import inspect
from collections.abc import Callable
from types import MethodType
from typing import Any

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from psycopg.rows import dict_row
from psycopg_pool import AsyncConnectionPool, ConnectionPool

from ckptbench.backends.backend import SaverOpener, Wait
from ckptbench.backends.postgres.batching import Batch
from ckptbench.model.jobs import Address
from ckptbench.support.errors import Failure

_AS_THE_SAVER_CONNECTS = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}


class Opener(SaverOpener):
    """This opener takes the address as a connection string."""

    def open(self, address: Address, asynchronous: bool) -> Any:
        kind = AsyncPostgresSaver if asynchronous else PostgresSaver
        return kind.from_conn_string(address.target)

    def set_up(self, saver: Any, address: Address, wait: Wait) -> None:
        # A pooler may drop the connection's search_path, and leave us in the user's tables.
        cursor = wait(saver.conn.execute("SELECT current_schema() AS name"))
        if wait(cursor.fetchone())["name"] != address.schema:
            raise Failure("error", "the server ignored search_path; connect without a pooler")
        wait(saver.setup())

    def relax_commits(self, saver: Any, relaxed: bool) -> Any:
        return saver.conn.execute(
            "SET synchronous_commit = off" if relaxed else "RESET synchronous_commit"
        )

    def batch(self, saver: Any, connect: Callable[[], Any]) -> Batch:
        return Batch(saver, connect())

    def give_pool(
        self, saver: Any, address: Address, size: int, asynchronous: bool, wait: Wait
    ) -> Any:
        kind: Any = AsyncConnectionPool if asynchronous else ConnectionPool
        pool = kind(address.target, min_size=size, kwargs=_AS_THE_SAVER_CONNECTS, open=False)
        # `unconnected.py` keeps an app's own pools from lending. This one reaches only the scratch
        # store, and the graph's calls of the measured saver must get them.
        pool.getconn = MethodType(inspect.unwrap(kind.getconn), pool)
        wait(pool.open(wait=True))
        wait(saver.conn.close())
        saver.conn = pool
        return pool
