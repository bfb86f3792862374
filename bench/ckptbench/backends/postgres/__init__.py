"""PostgresSaver, on a private cluster or on a server that the user gives."""

import contextlib
from typing import TYPE_CHECKING

from ckptbench.backends.backend import ConnectionRules, Database, SaverOpener

if TYPE_CHECKING:
    from ckptbench.backends.disk_model import DiskModel
    from ckptbench.backends.scratch import ScratchStores
    from ckptbench.backends.user_store import UserStore


class Postgres(Database):
    """Postgres keeps each version of a channel once, in a row of its own."""

    name = "postgres"
    title = "Postgres"
    saver_package = "langgraph-checkpoint-postgres"
    aliases = ("postgresql",)
    companions = ("psycopg[binary]",)
    has_server = True
    compressions = ("pglz", "lz4")
    delays = True
    compresses = True
    pools = True
    unlocked_pool_from = "3.3.0"
    has_cleanup = True
    prunes = True
    turns_to_double_cost = 60
    # It also takes the URLs that no backend has, and says which system each is for.
    address_pattern = r"://|@|\b(host|dbname|service|user)\s*="

    def saver(self) -> SaverOpener:
        from ckptbench.backends.postgres.saver import Opener

        return Opener()

    def guard_driver(self, rules: ConnectionRules) -> None:
        with contextlib.suppress(ImportError):  # The environment lacks the driver.
            from ckptbench.backends.postgres.unconnected import install

            install(rules)

    def stores(self, url: str | None) -> "ScratchStores":
        from ckptbench.backends.postgres.scratch import Stores

        return Stores(url)

    def disk_model(self) -> "DiskModel":
        from ckptbench.backends.postgres.disk_model import MODEL

        return MODEL

    def user_store(self, address: str, schema: str | None) -> "UserStore":
        from ckptbench.backends.postgres.user_store import find

        return find(address, schema)
