"""SqliteSaver, on a file."""

from typing import TYPE_CHECKING

from ckptbench.backends.backend import Database, SaverOpener

if TYPE_CHECKING:
    from ckptbench.backends.disk_model import DiskModel
    from ckptbench.backends.scratch import ScratchStores
    from ckptbench.backends.user_store import UserStore


class Sqlite(Database):
    """SQLite keeps the whole state in one row at every step."""

    name = "sqlite"
    title = "SQLite"
    saver_package = "langgraph-checkpoint-sqlite"
    # Its async saver called `is_alive`, which aiosqlite 0.22 dropped.
    older_companions = (("3.0.3", "aiosqlite<0.22"),)
    has_cleanup = True
    has_one_writer = True
    is_file = True

    def saver(self) -> SaverOpener:
        from ckptbench.backends.sqlite.saver import Opener

        return Opener()

    def stores(self, url: str | None) -> "ScratchStores":
        from ckptbench.backends.sqlite.scratch import Stores

        return Stores()

    def disk_model(self) -> "DiskModel":
        from ckptbench.backends.sqlite.disk_model import MODEL

        return MODEL

    def user_store(self, address: str, schema: str | None) -> "UserStore":
        from ckptbench.backends.sqlite.user_store import find

        return find(address, schema)
