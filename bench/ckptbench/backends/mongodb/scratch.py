"""A MongoDB database for one case."""

import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from pymongo.errors import OperationFailure, PyMongoError

from ckptbench.backends.delay import DelayedLink
from ckptbench.backends.mongodb import servers
from ckptbench.backends.mongodb.connecting import (
    Client,
    at_socket,
    checked_url,
    connect,
    describe,
    uses_tls,
)
from ckptbench.backends.mongodb.documents import NAMES, DocumentSizer
from ckptbench.backends.mongodb.files import await_written, files_of
from ckptbench.backends.mongodb.pages import COMPRESSORS, Written, in_page_order, kept_shares
from ckptbench.backends.mongodb.reader import RAW, MongoReader
from ckptbench.backends.scratch import DiskUse, Scratch, ScratchStores, TurnRow, free_bytes
from ckptbench.model.case import Case
from ckptbench.model.jobs import Address, ServerFacts
from ckptbench.model.rows import Row
from ckptbench.support.errors import InputError

_NEWEST_A_REQUEST, _DOCUMENTS_A_REQUEST = 32, 200
_LISTED = {"size": {"$bsonSize": "$$ROOT"}}
_JOURNAL_BYTES = 300 * 2**20
"""The server makes its journal in files of 100 MB, ahead of need, and stops if it cannot."""


class MongoScratch(Scratch):
    """A MongoDB scratch store is a database that is dropped afterwards."""

    tables = tuple(NAMES)

    def __init__(
        self, url: str, given: bool, compression: str | None, rtt_ms: float | None
    ) -> None:
        super().__init__()
        with contextlib.ExitStack() as opened:
            client = opened.enter_context(connect(url))
            name = opened.enter_context(servers.scratch_database(url))
            self._database = client[name]
            self._collections = {table: self._create(table, compression) for table in self.tables}
            self.compression = files_of(self._collections["writes"]).compression
            if self.compression not in ([compression] if compression else COMPRESSORS):
                raise InputError(f"that server compresses with {self.compression}")
            url = url if given else f"{url}/{name}"
            if rtt_ms:
                self.link = opened.enter_context(DelayedLink(_socket_of(client, url), rtt_ms))
                url = at_socket(url, self.link.address)
            self.address = Address(url, name, given)
            self.push(opened.pop_all())
        self._turns = 0
        self._turn_of: dict[str, dict[Any, int]] = {table: {} for table in self.tables}
        self._given_sizes: dict[str, dict[Any, int]] = {table: {} for table in self.tables}

    def _create(self, table: str, compression: str | None) -> Any:
        """The saver takes a collection as it finds it."""
        engine = {"wiredTiger": {"configString": f"block_compressor={compression}"}}
        options: dict[str, Any] = {"storageEngine": engine} if compression else {}
        try:
            return self._database.create_collection(NAMES[table], **options)
        except OperationFailure as error:
            raise InputError(
                f"cannot make a scratch database: {describe(error)}. The user needs the role "
                "readWriteAnyDatabase"
            ) from None

    def begin(self) -> None:
        # New files take the same before and after a flush.
        self._empty = self._live_bytes()

    def end_turn(self) -> int:
        """A document shows no order of writing, but a collection lists its newest last."""
        for table, turn_of in self._turn_of.items():
            # With a limit, no cursor is left open for a further request to close.
            limit, is_all = _NEWEST_A_REQUEST, False
            while not is_all:
                newest = self._collections[table].find({}, ["_id"], limit=limit)
                ids = [each["_id"] for each in newest.sort("$natural", -1)]
                new = list(itertools.takewhile(lambda id_: id_ not in turn_of, ids))  # noqa: B023
                limit, is_all = 4 * limit, len(new) < limit
            turn_of.update(dict.fromkeys(new, self._turns))
        self._turns += 1
        return self.used_bytes()

    def used_bytes(self) -> int:
        """Each byte is in the journal too, and some do not compress."""
        return 2 * int(self._database.command("dbStats")["dataSize"])

    def new_rows(self) -> Iterable[TurnRow]:
        for table in self.tables:
            yield from self._rows(table, self._given_sizes[table])

    def all_rows(self) -> Iterable[Row]:
        return (row for table in self.tables for _, row in self._rows(table, {}))

    def payloads(self, rows: Sequence[Row]) -> Iterable[bytes]:
        return MongoReader(self._database, NAMES).payloads(rows)

    def _rows(self, table: str, known: dict[Any, int]) -> Iterator[TurnRow]:
        """Those whose size is not `known`. The saver changes some documents in place."""
        listed = list(self._collections[table].find({}, _LISTED))
        changed = [each for each in listed if known.get(each["_id"]) != each["size"]]
        known.update((each["_id"], each["size"]) for each in changed)
        sized = ((each["_id"], self._turn_of[table][each["_id"]], each["size"]) for each in changed)
        sizer, documents = DocumentSizer(), self._fetch(table, in_page_order(sized))
        for (turn, document), kept in kept_shares(documents, self.compression):
            if table == "writes":
                yield turn, sizer.write(document, len(document.raw), len(document["value"]), kept)
            else:
                yield turn, sizer.checkpoint(document, kept)

    def _fetch(self, table: str, ids: Iterator[Any]) -> Iterator[Written]:
        collection = self._collections[table].with_options(codec_options=RAW)
        while wanted := list(itertools.islice(ids, _DOCUMENTS_A_REQUEST)):
            found = {each["_id"]: each for each in collection.find({"_id": {"$in": wanted}})}
            yield from (Written(self._turn_of[table][id_], found[id_]) for id_ in wanted)

    def disk_use(self) -> DiskUse:
        try:
            self._database.client.admin.command("fsync")
        except OperationFailure:  # Few roles may ask for it.
            await_written(list(self._collections.values()))
        return DiskUse(self._live_bytes() - self._empty)

    def _live_bytes(self) -> int:
        """Free blocks are left out, as their number depends on when the server flushed."""
        every = map(files_of, self._collections.values())
        return sum(files.live_bytes + files.index_bytes for files in every)

    def room(self) -> int:
        return free_bytes() - _JOURNAL_BYTES


def _socket_of(client: Client, url: str) -> str | tuple[str, int]:
    """Of the server that takes writes."""
    if uses_tls(url):
        raise InputError(
            "--rtt cannot be applied to a MongoDB server with TLS, whose certificate would not "
            "fit the relay. The server's own round trip is part of every timing"
        )
    assert client.address
    host, port = client.address
    return host if host.endswith(".sock") else (host, port)


class Stores(ScratchStores):
    """These stores are on the server that was given, or on one private server."""

    errors = (PyMongoError,)

    def __init__(self, url: str | None) -> None:
        super().__init__()
        self.given = bool(url)
        if url:
            self._url = checked_url(url)
        elif program := servers.find_program():
            self._url = self.enter_context(servers.private_server(program))
        else:
            self.unavailable = servers.HOW_TO_GET

    @functools.cached_property
    def facts(self) -> ServerFacts:
        """Also proves, before any work, that the server answers and allows a scratch store."""
        try:
            with self.open() as store, connect(self._url) as client:
                replicated = "setName" in client.admin.command("hello")
                settings = {
                    "compression": store.compression,
                    "replica_set": str(replicated).lower(),
                }
                return ServerFacts(not self.given, client.server_info()["version"], settings)
        except PyMongoError as error:
            raise InputError(f"cannot use the MongoDB server: {describe(error)}") from None

    def settled(self, case: Case) -> Case:
        if case.rtt_ms and self.given:
            with connect(self._url) as client:
                _socket_of(client, self._url)  # It refuses a server that cannot be delayed.
        compression = case.compression or self.facts.settings["compression"]
        return replace(case, compression=compression, rtt_ms=case.rtt_ms or 0.0)

    def open(self, case: Case | None = None) -> MongoScratch:
        compression, rtt_ms = (case.compression, case.rtt_ms) if case else (None, None)
        # A hosted server may refuse to be told a compression, even its own.
        if compression and compression == self.facts.settings["compression"]:
            compression = None
        return MongoScratch(self._url, self.given, compression, rtt_ms)
