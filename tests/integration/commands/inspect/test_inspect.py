"""What `inspect` counts in a store, against independent SQL."""

import os
import subprocess
import uuid
from typing import TypedDict

import psycopg
import pytest
import stores
from conftest import INPUTS
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.func import entrypoint
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from psycopg.conninfo import make_conninfo
from shared_bytecode import users_environment
from stores import execute, new_database, open_saver, thread_id, totals, write

from ckptbench import InputError
from ckptbench.engine.reading import batches, scan

fresh, inspect = stores.fresh, stores.inspect
AES = EncryptedSerializer.from_pycryptodome_aes(key=b"0" * 16)


def assert_exact(found, store, lengths):
    rows = found.tables.set_index("table")["rows"]
    assert (
        rows["checkpoints"],
        rows["writes"],
        found.facts.logical_bytes,
        found.facts.disk_bytes,
    ) == totals(store)
    for frame in (found.tables, found.channels, found.threads):
        assert frame["logical_bytes"].sum() == found.facts.logical_bytes
    assert sorted(found.threads["turns"]) == sorted(lengths)
    assert (found.lengths["turns"] * found.lengths["threads"]).sum() == sum(lengths)
    assert found.facts.damaged_rows == found.facts.broken_threads == 0
    assert not found.causes["cause"].str.contains("orphan").any()


@pytest.mark.parametrize("durability", ["async", "exit"])
def test_totals_and_turns_are_exact(fresh, inspect, durability, monkeypatch):
    monkeypatch.setattr(batches, "_FIRST_ROWS", 7)
    monkeypatch.setattr("ckptbench.backends.postgres.reader._CHECKPOINT_BYTES_A_PAGE", 4000)
    for scenario, reducer, serde in [
        ("subgraph", "plain", None),
        ("fanout", "delta:4", None),
        ("chat", "delta:4", AES),
    ]:
        store = write(fresh(), [7, 3, 1], scenario, reducer, durability, serde)
        assert_exact(inspect(store), store, [7, 3, 1])
    for serde in (None, AES):
        store = write(fresh(), [8, 3], "approval", "plain", durability, serde)
        assert_exact(inspect(store), store, [4, 2])  # Resuming is not a new turn.


@pytest.mark.parametrize("durability", ["sync", "exit"])
def test_the_turns_of_an_entrypoint_are_counted(fresh, inspect, durability):
    store, turns = fresh(), {"plain": ["a", "b", "c"], "resumed": ["a", "ask", "b", "ask"]}
    with open_saver(store) as saver:

        @entrypoint(checkpointer=saver)
        def app(text, *, previous=None):
            return [*(previous or []), interrupt("which?") if text == "ask" else text]

        for thread, texts in turns.items():
            config = {"configurable": {"thread_id": thread}}
            for text in texts:
                app.invoke(text, config, durability=durability)
                if text == "ask":
                    app.invoke(Command(resume="this"), config, durability=durability)
    assert_exact(inspect(store), store, [3, 4])


class Inline(TypedDict):
    text: str
    flag: bool
    nothing: None


@pytest.mark.parametrize(("encoding", "letter_bytes"), [("UTF8", 2), ("LATIN1", 1)])
def test_small_and_large_inline_values_are_sized_alike(server, inspect, encoding, letter_bytes):
    name, lengths = f"app_{uuid.uuid4().hex}", [10, 1500, 50_000]
    execute(server, f"create database {name} encoding {encoding} locale 'C' template template0")
    store = make_conninfo(server, dbname=name)
    graph = StateGraph(Inline).add_node("node", lambda _: None).add_edge(START, "node").compile()
    with open_saver(store) as graph.checkpointer:
        for length in lengths:
            metadata = {"graph_id": str(length), "padding": "x" * length}
            config = {"configurable": {"thread_id": str(length)}, "metadata": metadata}
            graph.invoke({"text": "\xe9" * length, "flag": True, "nothing": None}, config)
    found = inspect(store)
    assert_exact(found, store, [1, 1, 1])
    inline = found.channels.query("table == 'checkpoints'").set_index("channel")["logical_bytes"]
    assert set(inline.index) == {"text", "(checkpoint)", "(metadata)"}
    # Two checkpoints of each thread hold it, between quotes.
    assert inline["text"] == sum(2 * (letter_bytes * length + 2) for length in lengths)
    assert list(found.groups["value"]) == ["50000", "1500", "10"]


@pytest.fixture(scope="module")
def old_python(tmp_path_factory):
    """The first savers of version 2, with the LangGraph of their day."""
    folder = tmp_path_factory.mktemp("old")
    packages = [
        "langgraph",
        "langgraph-checkpoint-sqlite==2.0.0",
        "langgraph-checkpoint-postgres==2.0.0",
        "psycopg[binary]",
    ]
    return users_environment(folder, "--exclude-newer=2024-10-20", *packages) / "bin" / "python"


@pytest.mark.sweep
def test_a_store_of_saver_2_0(fresh, inspect, old_python):
    store = fresh()
    subprocess.check_call([old_python, INPUTS / "write_store.py", store, "", "6", "2", "1"])
    found = inspect(store, what_if="prune")
    assert_exact(found, store, [6, 2, 1])
    assert set(found.causes["subject"]) >= {"log", "inner"}


def test_hand_pruning_is_found(fresh, inspect):
    store = write(fresh(), [4, 4, 5], reducer="delta:10")  # The last ends on a snapshot.
    execute(
        store,
        "delete from checkpoints where checkpoint_id not in (select max(checkpoint_id) "
        "from checkpoints group by thread_id)",
    )
    found = inspect(store)
    assert set(found.threads.query("broken_channels == 'messages'")["thread_id"]) == {
        thread_id(0),
        thread_id(1),
    }
    assert found.threads["turns"].isna().all()
    assert found.causes["cause"].str.contains("orphaned").any()
    assert found.facts.logical_bytes == totals(store)[2]


def test_a_sample_holds_the_truth_and_readers_side_by_side_agree(tmp_path, inspect, monkeypatch):
    store = write(tmp_path / "s.db", [1 + 60 // n for n in range(2, 200)])
    monkeypatch.setattr(scan, "_WORTH_PROCESSES", 0)
    whole, sample = inspect(store).facts, inspect(store, sample="20%").facts
    assert whole.logical_bytes == totals(store)[2]
    assert sample.threads_read < whole.threads_read / 3
    assert (
        abs(sample.logical_bytes - whole.logical_bytes)
        <= sample.logical_bytes_error
        < whole.logical_bytes / 5
    )


def test_one_thread_row_by_row(fresh, inspect):
    store = write(fresh(), [3, 2])
    found = inspect(store, thread=thread_id(0))
    checkpoints = found.rows.query("table == 'checkpoints'")
    assert list(checkpoints["parent"]) == ["", *checkpoints["key"][:-1]]
    assert found.rows["logical_bytes"].sum() == inspect(store).threads["logical_bytes"][0]
    assert len(found.turns) == 3
    with pytest.raises(InputError, match="no thread"):
        inspect(store, thread="' or ''='")


def test_a_role_with_only_select_reads_another_schema_and_blocks_no_writer(server, inspect):
    database, schema = new_database(server), 'odd "100%?'
    execute(database, 'create schema "odd ""100%?"')
    store = make_conninfo(database, options='-c search_path="odd\\ ""100%?"')
    write(store, [5, 2])
    role = f"reader_{os.getpid()}"
    execute(database, f"create role {role} login", f"grant pg_read_all_data to {role}")
    with psycopg.connect(store) as writer:  # It holds its row locks throughout.
        writer.execute("update checkpoints set type = 'x'")
        found = inspect(make_conninfo(database, user=role), schema=schema)
        writer.rollback()
    assert_exact(found, store, [5, 2])
    with pytest.raises(InputError, match="one of: odd"):
        inspect(database, schema="public")
