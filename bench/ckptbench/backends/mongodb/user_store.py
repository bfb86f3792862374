"""Find the saver's collections in a user's MongoDB database. They are only ever read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pymongo.database import Database
from pymongo.errors import PyMongoError

from ckptbench.backends.mongodb.connecting import checked_url, connect, describe
from ckptbench.backends.mongodb.documents import INDEXES
from ckptbench.backends.mongodb.files import await_written, files_of, is_written
from ckptbench.backends.mongodb.reader import MongoReader, collection_names
from ckptbench.backends.saved_fields import FORMATS
from ckptbench.backends.user_store import UserStore
from ckptbench.support.errors import InputError
from ckptbench.support.progress import announce

_USUAL_DATABASE = "checkpointing_db"


@dataclass(frozen=True)
class MongoStore(UserStore):
    """A MongoDB store is the saver's two collections in one database."""

    url: str = field(repr=False)
    database: str
    collections: Mapping[str, str]
    """By table."""
    errors = (PyMongoError,)

    @property
    def name(self) -> str:
        return f"{self.database}.{self.collections['checkpoints']}"

    def open(self, group_keys: Sequence[str] = ()) -> MongoReader:
        return MongoReader(connect(self.url)[self.database], self.collections, group_keys)

    def describe_error(self, error: Exception) -> str:
        return describe(error)


def find(address: str, schema: str | None) -> UserStore:
    url = checked_url(address)
    try:
        with connect(url) as client:
            database = client.get_default_database(_USUAL_DATABASE)
            names = _collections_of(database, schema)
            _require_readable(database, names)
            collections = [database[name] for name in names.values()]
            if not all(is_written(files_of(each)) for each in collections):
                announce("Waiting up to a minute for MongoDB to write its files", quiet=False)
                await_written(collections)
    except PyMongoError as error:
        raise InputError(f"cannot read the store: {describe(error)}") from None
    return MongoStore(url, database.name, names)


def _collections_of(database: Database[Any], wanted: str | None) -> dict[str, str]:
    """They are known by the saver's indexes, whatever an app has named them."""
    named = [name.strip() for name in wanted.split(",")] if wanted else None
    keys = {
        name: [list(index["key"].items()) for index in database[name].list_indexes()]
        for name in collection_names(database)
        if not named or name in named
    }
    found = {
        table: [name for name in keys if index in keys[name]] for table, index in INDEXES.items()
    }
    if all(len(names) == 1 for names in found.values()):
        return {table: name for table, [name] in found.items()}
    if named:
        raise InputError(
            "--schema names a store's two collections, as in checkpoints,checkpoint_writes; "
            f"{wanted!r} are not those"
        )
    if all(found.values()):
        listed = ", ".join(name for names in found.values() for name in names)
        raise InputError(
            f"there are several stores; give --schema CHECKPOINTS,WRITES, two of: {listed}"
        )
    raise InputError(
        f"the database {database.name} is not a checkpoint store: it lacks the two collections "
        f"with MongoDBSaver's indexes. End the URL with the saver's db_name, such as "
        f"/{_USUAL_DATABASE}"
    )


def _require_readable(database: Database[Any], names: Mapping[str, str]) -> None:
    """An index keeps values of one type together, so its two ends show any odd thread id."""
    for direction in (1, -1):
        found = database[names["checkpoints"]].find_one(
            {}, ["thread_id", "metadata.source"], sort=[("thread_id", direction)]
        )
        if found and not isinstance(found.get("thread_id"), str):
            raise InputError("some thread ids are not text, so the threads cannot be listed")
        match found:
            case {"metadata": {"source": [str(kind), _]}} if kind not in FORMATS:
                raise InputError(
                    f"the store's metadata is saved as {kind!r}. MongoDB's saver encrypts that "
                    "too, and without it no turn or delta channel can be told"
                )
