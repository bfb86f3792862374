"""Savers through factories. Those with a real store write what it held to a file as they close.

A test copies this file beside a servers.json, which has the addresses of the servers that it needs.
"""

import contextlib
import json
import pickle
import sqlite3
import tempfile
import uuid
import zlib
from pathlib import Path

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver

HERE = Path(__file__).parent
SQLITE_HELD = """
select (select count(*) from checkpoints), (select count(*) from writes),
  (select sum(length(checkpoint) + length(metadata)) from checkpoints)
  + (select coalesce(sum(length(value)), 0) from writes)
"""
POSTGRES_HELD = """
select (select count(*) from checkpoints) a, (select count(*) from checkpoint_writes) b,
  (select sum(octet_length(checkpoint::text) + octet_length(metadata::text)) from checkpoints)
  + (select sum(octet_length(blob)) from checkpoint_blobs)
  + (select sum(octet_length(blob)) from checkpoint_writes) c
"""


def address(name):
    return json.loads((HERE / "servers.json").read_text())[name]


def report(checkpoints, writes, payload, *more):
    (HERE / "held.json").write_text(json.dumps([checkpoints, writes, payload, *more]))


@contextlib.contextmanager
def memory():
    saver = InMemorySaver()
    yield saver
    saved = [
        each for spaces in saver.storage.values() for s in spaces.values() for each in s.values()
    ]
    writes = [write[2] for each in saver.writes.values() for write in each.values()]
    typed = [*(part for each in saved for part in each[:2]), *saver.blobs.values(), *writes]
    typed += [entry for each in saver.transcript_entries.values() for _, entry in each.values()]
    report(len(saved), len(writes), sum(len(payload) for _, payload in typed))


@contextlib.contextmanager
def sqlite(kind=SqliteSaver, **options):
    with tempfile.TemporaryDirectory() as folder:
        connection = sqlite3.connect(f"{folder}/store.db", check_same_thread=False)
        connection.execute("pragma synchronous = off")
        saver = kind(connection, **options)
        yield saver
        report(*connection.execute(SQLITE_HELD).fetchone())


@contextlib.asynccontextmanager
async def async_sqlite():
    from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

    async with AsyncSqliteSaver.from_conn_string(":memory:") as saver:
        yield saver
        report(*await (await saver.conn.execute(SQLITE_HELD)).fetchone())


class Compressing(JsonPlusSerializer):
    def dumps_typed(self, value):
        kind, payload = super().dumps_typed(value)
        return kind, zlib.compress(payload)

    def loads_typed(self, typed):
        return super().loads_typed((typed[0], zlib.decompress(typed[1])))


def compressed():
    return sqlite(serde=Compressing())


class LastOfEachTurn(SqliteSaver):
    """Deletes the checkpoints within a turn, so those that it keeps are not the newest."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.deleted = set()

    def put(self, config, checkpoint, metadata, versions):
        saved = super().put(config, checkpoint, metadata, versions)
        if metadata["source"] != "input":
            with self.cursor() as cursor:
                for table in ("checkpoints", "writes"):
                    parent = config["configurable"]["checkpoint_id"]
                    cursor.execute(f"delete from {table} where checkpoint_id = ?", [parent])
                self.deleted.add(parent)
        return saved

    def put_writes(self, config, *arguments):
        """LangGraph may save a step's writes after the checkpoint that follows them."""
        super().put_writes(config, *arguments)
        with self.cursor() as cursor:
            if (owner := config["configurable"]["checkpoint_id"]) in self.deleted:
                cursor.execute("delete from writes where checkpoint_id = ?", [owner])


def thinned():
    return sqlite(LastOfEachTurn)


class CommitsSeldom(SqliteSaver):
    """Commits a thread's first steps, and leaves later ones in an open transaction."""

    step = 0

    def put(self, config, checkpoint, metadata, versions):
        self.step = metadata["step"]
        return super().put(config, checkpoint, metadata, versions)

    def cursor(self, transaction=True):
        return super().cursor(transaction and self.step < 20)


def uncommitted():
    return sqlite(CommitsSeldom)


@contextlib.contextmanager
def postgres(shallow=False):
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.checkpoint.postgres.shallow import ShallowPostgresSaver

    kind, schema = ShallowPostgresSaver if shallow else PostgresSaver, f"s{uuid.uuid4().hex}"
    with kind.from_conn_string(address("postgres")) as saver:
        saver.conn.execute(f"create schema {schema}")
        saver.conn.execute(f"set search_path = {schema}")
        saver.setup()
        yield saver
        report(*saver.conn.execute(POSTGRES_HELD).fetchone().values())
        saver.conn.execute(f"drop schema {schema} cascade")


def shallow():
    return postgres(shallow=True)


@contextlib.contextmanager
def mongodb():
    from langgraph.checkpoint.mongodb import MongoDBSaver

    with MongoDBSaver.from_conn_string(address("mongodb"), f"s{uuid.uuid4().hex}") as saver:
        yield saver
        sums = [
            {"$add": [{"$binarySize": "$checkpoint"}, {"$bsonSize": "$metadata"}]},
            {"$binarySize": "$value"},
        ]
        collections = (saver.checkpoint_collection, saver.writes_collection)
        payload = sum(
            found["bytes"]
            for collection, size in zip(collections, sums, strict=True)
            for found in collection.aggregate([{"$group": {"_id": 0, "bytes": {"$sum": size}}}])
        )
        report(*(collection.count_documents({}) for collection in collections), payload)
        saver.client.drop_database(saver.db)


@contextlib.contextmanager
def valkey():
    from base64 import b64decode

    from valkey_saver import scratch

    with scratch() as (saver, size):
        yield saver, size
        client = saver.client
        saved = [json.loads(client.get(key)) for key in client.keys("checkpoint:*")]
        writes = [each for key in client.keys("writes:*") for each in json.loads(client.get(key))]
        texts = [each[part] for each in saved for part in ("checkpoint", "metadata")]
        payload = sum(len(b64decode(text)) for text in texts + [each["value"] for each in writes])
        in_memory = sum(client.memory_usage(key, samples=0) for key in client.keys("*"))
        report(len(saved), len(writes), payload, in_memory)


class Pickler:
    dumps_typed = staticmethod(lambda value: ("pickle", pickle.dumps(value)))
    loads_typed = staticmethod(lambda typed: pickle.loads(typed[1]))


def pickled():
    return sqlite(serde=Pickler())


class Hidden(InMemorySaver):
    """Stores with a serializer that is not its `serde`."""

    def __init__(self):
        super().__init__()
        inner = InMemorySaver(serde=Pickler())
        self.put, self.put_writes, self.get_tuple = inner.put, inner.put_writes, inner.get_tuple


def size_in_words():
    return InMemorySaver(), lambda: "12 MB"


def size_not_a_function():
    return InMemorySaver(), 12
