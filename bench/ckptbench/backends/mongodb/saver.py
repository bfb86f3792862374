"""Open MongoDBSaver."""

from typing import Any

from langgraph.checkpoint.mongodb import MongoDBSaver

from ckptbench.backends.backend import SaverOpener
from ckptbench.model.jobs import Address


class Opener(SaverOpener):
    """This opener takes the address as a server's URL, and its schema as the database."""

    def open(self, address: Address, asynchronous: bool) -> Any:
        """The one saver has async methods too. It makes its indexes as it opens."""
        return MongoDBSaver.from_conn_string(address.target, db_name=str(address.schema))
