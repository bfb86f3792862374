"""MongoDBSaver, on a private mongod or on a server that the user gives."""

import importlib.util
from typing import TYPE_CHECKING

from ckptbench.backends.backend import ConnectionRules, Database, SaverOpener
from ckptbench.backends.mongodb import unconnected
from ckptbench.support.errors import InputError

if TYPE_CHECKING:
    from ckptbench.backends.disk_model import DiskModel
    from ckptbench.backends.scratch import ScratchStores
    from ckptbench.backends.user_store import UserStore

_TOO_LARGE = {10334, 17419, 17420}
"""The server's codes for a document that is too large: as sent, once updated, and as upserted."""


class MongoDB(Database):
    """MongoDB keeps the whole state in one document at every step."""

    name = "mongodb"
    title = "MongoDB"
    saver_package = "langgraph-checkpoint-mongodb"
    aliases = ("mongo",)
    extra = "mongodb"
    has_server = True
    compressions = ("snappy", "zstd")
    delays = True
    own_row_limit = 16 * 2**20

    def is_row_refusal(self, error: BaseException) -> bool:
        """The driver lets 16 KiB more through than the server takes."""
        if not type(error).__module__.startswith("pymongo."):
            return False
        details = getattr(error, "details", None) or {}
        codes = {each.get("code") for each in details.get("writeErrors", [details])}
        return type(error).__name__ == "DocumentTooLarge" or bool(codes & _TOO_LARGE)

    def saver(self) -> SaverOpener:
        from ckptbench.backends.mongodb.saver import Opener

        return Opener()

    def guard_driver(self, rules: ConnectionRules) -> None:
        unconnected.install(rules)

    def stores(self, url: str | None) -> "ScratchStores":
        _require_extra()
        from ckptbench.backends.mongodb.scratch import Stores

        return Stores(url)

    def disk_model(self) -> "DiskModel":
        from ckptbench.backends.mongodb.disk_model import MODEL

        return MODEL

    def user_store(self, address: str, schema: str | None) -> "UserStore":
        _require_extra()
        from ckptbench.backends.mongodb.user_store import find

        return find(address, schema)


def _require_extra() -> None:
    if not all(map(importlib.util.find_spec, ("pymongo", "cramjam"))):
        raise InputError(
            "MongoDB needs an extra; install it with: pip install 'ckptbench[mongodb]'"
        )
