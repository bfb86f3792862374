"""Open SqliteSaver."""

from pathlib import Path
from typing import Any

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from ckptbench.backends.backend import SaverOpener, Wait
from ckptbench.model.jobs import Address


class Opener(SaverOpener):
    """This opener takes the address as a file's name."""

    def open(self, address: Address, asynchronous: bool) -> Any:
        return (AsyncSqliteSaver if asynchronous else SqliteSaver).from_conn_string(address.target)

    def set_up(self, saver: Any, address: Address, wait: Wait) -> None:
        if isinstance(saver, AsyncSqliteSaver):
            # Savers before 3.0.3 ask this of the open connection, and aiosqlite 0.22 dropped it.
            vars(saver.conn).setdefault("is_alive", lambda: True)
        # A query on large values spills into files, and the sandbox bars SQLite's usual folders.
        folder = str(Path(address.target).parent).replace("'", "''")
        wait(saver.conn.execute(f"PRAGMA temp_store_directory = '{folder}'"))
        wait(saver.setup())

    def relax_commits(self, saver: Any, relaxed: bool) -> Any:
        return saver.conn.execute(f"PRAGMA synchronous = {'OFF' if relaxed else 'FULL'}")
