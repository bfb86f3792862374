"""`inspect` on MongoDB, as a user who may only read."""

# ruff: noqa: F811 (The fixtures are imported.)

import operator
from typing import Annotated, TypedDict

import pytest
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.graph import START, StateGraph
from mongodb_stores import PASSWORD, mongod, savers  # noqa: F401
from stores import inspect, plain_loop, thread_id  # noqa: F401

from ckptbench.backends.mongodb import files
from ckptbench.support.errors import InputError

LENGTHS = [20, 7, 3, 1]


def test_the_audit_agrees_with_the_servers_own_sums(mongod, inspect):
    database = mongod.write(LENGTHS)
    checkpoints, writes, logical, disk = plain_loop.mongodb_sizes(database)
    found = inspect(mongod.url("reader", database.name), what_if="delta:10,prune")
    tables = found.tables.set_index("table")
    assert list(tables["rows"][["checkpoints", "writes"]]) == [checkpoints, writes]
    assert found.facts.logical_bytes == logical
    assert tables["disk_bytes"][["checkpoints", "writes"]].sum() == pytest.approx(disk, rel=0.05)
    assert list(found.threads["turns"]) == LENGTHS
    assert not found.facts.broken_threads
    assert (found.causes["kind"][0], found.causes["subject"][0]) == ("growing", "messages")
    assert not found.causes["remedy"].str.contains("--cleanup").any()
    assert "delta_parallel_order" in found.causes["remedy"][0]
    assert "TTL" not in found.markdown()
    assert (found.folder / "profile.toml").exists()
    assert not any(PASSWORD[3:] in file.read_text() for file in found.folder.iterdir())

    *_, with_delta, _ = plain_loop.mongodb_sizes(mongod.write(LENGTHS, reducer="delta:10"))
    assert found.what_if["logical_bytes"][0] == pytest.approx(with_delta, rel=0.03)
    assert found.what_if["disk_bytes"].isna().all()


def test_a_ttl_is_warned_of_and_what_it_has_cut_is_broken(mongod, inspect):
    database = mongod.write([6, 2], reducer="delta:100", ttl=3 * 86_400)
    url = mongod.url("reader", database.name)
    whole = inspect(url)
    assert not whole.facts.broken_threads
    [warning] = whole.findings.query("kind == 'expiry'")["evidence"]
    assert "3 days" in warning and "2 delta threads" in warning

    for collection in (database.checkpoints, database.checkpoint_writes):
        oldest = collection.find({"thread_id": thread_id(0)}).sort("checkpoint_id").limit(4)
        collection.delete_many({"_id": {"$in": [each["_id"] for each in oldest]}})
    mongod.flush()
    assert list(inspect(url).threads.query("broken == 1")["thread_id"]) == [thread_id(0)]


class Log(TypedDict):
    log: Annotated[list, operator.add]


@pytest.mark.parametrize("remembers", [True, None])
def test_a_ttl_is_a_danger_only_to_a_subgraph_that_remembers(mongod, inspect, remembers):
    def around(node):
        return StateGraph(Log).add_node("inner", node).add_edge(START, "inner")

    saver = savers.MongoDBSaver(mongod.root, f"remembers_{remembers}", ttl=86_400)
    graph = around(around(lambda _: {"log": [1]}).compile(remembers)).compile(saver)
    graph.invoke({"log": []}, {"configurable": {"thread_id": "t"}})
    mongod.flush()
    found = inspect(mongod.url("reader", saver.db.name))
    assert ("expiry" in set(found.findings["kind"])) == bool(remembers)
    assert "TTL" in found.markdown()


def test_collections_are_found_by_their_indexes(mongod, inspect):
    names = {"checkpoint_collection_name": "steps", "writes_collection_name": "outputs"}
    database = mongod.write([2], **names)
    url = mongod.url("reader", database.name)
    assert list(inspect(url).threads["turns"]) == [2]
    mongod.write([3], database=database.name)
    with pytest.raises(InputError, match="several stores"):
        inspect(url)
    assert list(inspect(url, schema="steps,outputs").threads["turns"]) == [2]


def test_what_cannot_be_done_is_refused(mongod, inspect, monkeypatch):
    database = mongod.write([2])
    url = mongod.url("reader", database.name)
    with pytest.raises(InputError, match="--cleanup is not available"):
        inspect(url, cleanup="prune")
    with pytest.raises(InputError, match="not a checkpoint store"):
        inspect(mongod.url("reader", "other"))
    encrypted = mongod.write([1], serde=EncryptedSerializer.from_pycryptodome_aes(key=b"k" * 16))
    with pytest.raises(InputError, match="encrypts"):
        inspect(mongod.url("reader", encrypted.name))

    monkeypatch.setattr(mongod, "flush", lambda: None)
    monkeypatch.setattr(files, "_WAIT_SECONDS", 0)
    with pytest.raises(InputError, match="has not written"):
        inspect(mongod.url("reader", mongod.write([2]).name))
