"""Byte accounting for a MongoDB checkpoint store.

Writes are sized inside the server. A checkpoint is fetched, since its channels are in one binary
value, which no query can take apart.
"""

import itertools
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bson import CodecOptions, MaxKey, MinKey
from bson.raw_bson import RawBSONDocument
from pymongo.collection import Collection
from pymongo.cursor import Cursor
from pymongo.database import Database
from pymongo.errors import OperationFailure

from ckptbench.backends.mongodb.disk_model import FILE_BYTES
from ckptbench.backends.mongodb.documents import FIELDS, INDEXES, NAMES, DocumentSizer, key_of
from ckptbench.backends.mongodb.files import Files, files_of
from ckptbench.backends.reader import (
    FREE,
    STATEMENT_SECONDS,
    RowKey,
    RowPage,
    StoreReader,
    TableSize,
    ThreadCount,
    ThreadRange,
)
from ckptbench.model.rows import Row

RAW = CodecOptions(document_class=RawBSONDocument)
_LONGEST_MS = 30_000
_PAYLOADS = {"checkpoints": "checkpoint", "writes": "value"}
_PAYLOADS_A_REQUEST, _IDS_A_REQUEST = 50, 20_000
_SIZED_WRITE = {
    **dict.fromkeys((*FIELDS["writes"], "channel", "type"), True),
    "size": {"$bsonSize": "$$ROOT"},
    "value_bytes": {"$binarySize": "$value"},
}


class MongoReader(StoreReader):
    """A MongoDB reader sizes the documents of the saver's two collections."""

    backend = "mongodb"
    tables = tuple(NAMES)

    def __init__(
        self, database: Database[Any], names: Mapping[str, str], group_keys: Sequence[str] = ()
    ) -> None:
        self._database, self._sizer = database, DocumentSizer(group_keys)
        self._collections = {table: database[name] for table, name in names.items()}
        self._files = {table: files_of(each) for table, each in self._collections.items()}

    def close(self) -> None:
        self._database.client.close()

    def page(self, table: str, threads: ThreadRange, after: RowKey | None, limit: int) -> RowPage:
        deadline, kept = time.perf_counter() + STATEMENT_SECONDS, _kept(self._files[table])
        rows: list[Row] = []
        fields = _SIZED_WRITE if table == "writes" else None
        with self._along_index(table, fields, threads, after).limit(limit + 1) as found:
            for each in found:
                if table == "writes":
                    row = self._sizer.write(each, each["size"], each["value_bytes"] or 0, kept)
                else:
                    row = self._sizer.checkpoint(each, kept)
                if row.full_key != after:
                    rows.append(row)
                    if len(rows) == limit or time.perf_counter() > deadline:
                        return RowPage(rows, row.full_key)
        return RowPage(rows, None)

    def _along_index(
        self, table: str, fields: dict[str, Any] | None, threads: ThreadRange, start: RowKey | None
    ) -> Cursor[Any]:
        """From the key `start` on, which is included."""

        def bound(*key: object) -> list[tuple[str, Any]]:
            padded = (*key, *[MinKey()] * len(FIELDS[table]))
            return list(zip(FIELDS[table], padded, strict=False))

        collection: Collection[Any] = self._collections[table]
        if fields is None:
            collection = collection.with_options(codec_options=RAW)
        cursor = collection.find({}, fields, hint=INDEXES[table], max_time_ms=_LONGEST_MS)
        if start:
            cursor.min(bound(*start))
        elif threads.only is not None:
            cursor.min(bound(threads.only, MinKey()))
        elif threads.after is not None:
            cursor.min(bound(threads.after, MaxKey()))
        if (last := threads.last if threads.only is None else threads.only) is not None:
            cursor.max(bound(last, MaxKey()))
        return cursor

    def thread_counts(self, after: str | None, limit: int) -> list[ThreadCount]:
        """From the index alone. A `$group` would go through all of it for each page."""
        fields = {"_id": False, "thread_id": True}
        with self._along_index("checkpoints", fields, ThreadRange(after), None) as found:
            threads = itertools.groupby(
                each["thread_id"] for each in found.batch_size(_IDS_A_REQUEST)
            )
            return [
                ThreadCount(thread, sum(1 for _ in own))
                for thread, own in itertools.islice(threads, limit)
            ]

    def payloads(self, rows: Sequence[Row]) -> Iterator[bytes]:
        for table, run in itertools.groupby(rows, lambda row: row.table):
            fields, payload = FIELDS[table], _PAYLOADS[table]
            while keys := [row.full_key for row in itertools.islice(run, _PAYLOADS_A_REQUEST)]:
                wanted = {"$or": [dict(zip(fields, key, strict=True)) for key in keys]}
                found = self._collections[table].find(
                    wanted, [*fields, payload], max_time_ms=_LONGEST_MS
                )
                by_key = {key_of(each, table): each.get(payload) for each in found}
                yield from (by_key.get(key) or b"" for key in keys)

    def expiry_seconds(self) -> float | None:
        indexes = (index for each in self._collections.values() for index in each.list_indexes())
        ages = [index["expireAfterSeconds"] for index in indexes if "expireAfterSeconds" in index]
        return float(min(ages)) if ages else None

    def table_sizes(self) -> list[TableSize]:
        free = sum(files.free_bytes for files in self._files.values())
        return [
            *(_table_size(table, files) for table, files in self._files.items()),
            TableSize(FREE, disk_bytes=free, holds_rows=False),
        ]

    def other_tables(self) -> list[TableSize]:
        own, sizes = {each.name for each in self._collections.values()}, []
        for name in set(collection_names(self._database)) - own:
            try:
                sizes.append(_table_size(name, files_of(self._database[name])))
            except OperationFailure:  # This role may not look at it, or it has just been dropped.
                continue
        return sizes


def collection_names(database: Database[Any]) -> list[str]:
    """Without views, and without those that this role may not see."""
    found = database.list_collections(nameOnly=True, authorizedCollections=True)
    names = (each["name"] for each in found if each["type"] == "collection")
    return sorted(name for name in names if not name.startswith("system."))


def _kept(files: Files) -> float:
    """Pages are compressed whole, so only a collection's mean can be observed."""
    pages = max(files.live_bytes - FILE_BYTES, files.live_bytes / 4)
    return pages / max(files.document_bytes, pages)


def _table_size(name: str, files: Files) -> TableSize:
    both = files.live_bytes + files.index_bytes
    return TableSize(name, files.live_bytes, None, files.index_bytes, both)
