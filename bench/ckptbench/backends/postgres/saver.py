"""Open PostgresSaver."""

from typing import Any

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

from ckptbench.backends.backend import SaverOpener
from ckptbench.model.jobs import Address
from ckptbench.support.errors import Failure


class Opener(SaverOpener):
    """This opener takes the address as a connection string."""

    def open(self, address: Address, asynchronous: bool) -> Any:
        kind = AsyncPostgresSaver if asynchronous else PostgresSaver
        return kind.from_conn_string(address.target)

    def set_up(self, saver: Any, address: Address, wait: Any) -> None:
        # A pooler may drop the connection's search_path, and leave us in the user's tables.
        cursor = wait(saver.conn.execute("SELECT current_schema() AS name"))
        if wait(cursor.fetchone())["name"] != address.schema:
            raise Failure("error", "the server ignored search_path; connect without a pooler")
        wait(saver.setup())

    def relax_commits(self, saver: Any, relaxed: bool) -> Any:
        return saver.conn.execute(
            "SET synchronous_commit = off" if relaxed else "RESET synchronous_commit"
        )

    def connect_functions(self) -> list[tuple[Any, str, type[Exception]]]:
        owners = (psycopg, psycopg.Connection, psycopg.AsyncConnection)
        return [(owner, "connect", psycopg.OperationalError) for owner in owners]
