"""Odd types, edits in place and an app's own serializer give plain LangGraph's bytes."""

import itertools
import random
import runpy
import sqlite3

import pytest
from conftest import FAULTS, INPUTS, assert_ok
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver

from ckptbench.commands.run import RunOptions, pipeline
from ckptbench.engine.measuring.schedule import Sampling

pytestmark = pytest.mark.usefixtures("no_pilot")
LOOP = runpy.run_path(INPUTS / "plain_loop.py")


def loop_bytes(graph, turn_input, turns, reducer="as-is", serde=None):
    """What plain LangGraph stores, with no part of ckptbench."""
    random.seed(0)
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    graph = LOOP["attach"](graph, SqliteSaver(connection, serde=serde), reducer)
    LOOP["grow"](graph, turn_input, turns, "sync")
    return connection.execute(LOOP["SQLITE_BYTES"]).fetchone()[2]


@pytest.mark.parametrize(("name", "turns"), [("bounded_deque", 40), ("own_serializer", 20)])
def test_the_bytes_are_those_of_plain_langgraph(measure, name, turns):
    module = runpy.run_path(FAULTS / f"{name}.py")
    serde = getattr(module["graph"].checkpointer, "serde", None)
    run = measure(FAULTS / f"{name}.py", turns=turns, reducer="as-is")
    assert_ok(run)
    expected = loop_bytes(module["graph"], module["turn_input"], turns, serde=serde)
    assert run.summary["logical_bytes"][0] == pytest.approx(expected, rel=0.01)
    assert run.summary["serde"][0] == ("own" if serde else "msgpack")


def test_an_object_that_pickled_messages_share_is_counted_as_plain_langgraph_stores_it(
    measure, write_graph
):
    file = write_graph("""
        from argparse import Namespace
        from langchain_core.messages import ToolMessage
        State, MANUAL = MessagesState, Namespace(text="page " * 1000)
        def node(state):
            return {"messages": [ToolMessage("found", tool_call_id="1", artifact=MANUAL)]}
        def turn_input(turn, seed):
            return {"messages": []}
    """)
    module, serde = runpy.run_path(file), JsonPlusSerializer(pickle_fallback=True)
    expected = loop_bytes(module["graph"].compile(), module["turn_input"], 10, serde=serde)
    run = measure(file, turns=10, reducer="as-is", serde="pickle")
    assert_ok(run)
    assert run.summary["logical_bytes"][0] == pytest.approx(expected, rel=0.01)


def untimed(file, folder, **grid):
    """A timed turn is a real one, so without any the fast path has no help."""
    grid |= {"backend": "sqlite", "durability": "sync", "out": folder / "run", "quiet": True}
    return pipeline.measure([file], RunOptions.of(grid), Sampling(0, 0)).summary


@pytest.mark.parametrize("reducer", ["as-is", pytest.param("delta:1000", marks=pytest.mark.sweep)])
def test_graphs_that_can_tell_a_real_restore_get_its_like_on_the_fast_path(tmp_path, reducer):
    module = runpy.run_path(FAULTS / "telling_graphs.py")
    kinds, turns = list(module["KINDS"]), 7
    grid = {"set": {"kind": kinds}, "reducer": reducer, "turns": turns}
    rows = untimed(FAULTS / "telling_graphs.py", tmp_path, **grid)
    for row, kind in zip(rows.itertuples(), kinds, strict=True):
        edits_for_good = kind == "written_and_then_undone"
        # A deleted attribute stays in `model_fields_set`, which only the audit sees.
        leaves_a_trace = edits_for_good or kind == "undone_extra"
        assert row.path == ("slow" if leaves_a_trace else "fast"), (kind, reducer)
        if edits_for_good and reducer != "as-is":
            assert row.status == "wrong_state"
            continue
        expected = loop_bytes(**module["scenario"](kind), turns=turns, reducer=reducer)
        assert row.status == "ok", (kind, reducer, row.detail)
        assert row.logical_bytes == pytest.approx(expected, rel=0.005), (kind, reducer)


def test_random_odd_graphs_give_the_plain_loops_bytes_or_leave_the_fast_path(tmp_path, monkeypatch):
    """`make sweeps` tries more shapes."""
    assert_odd_graphs_match([4, 11, 20], tmp_path, monkeypatch)


def assert_odd_graphs_match(shapes, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(INPUTS)
    import odd_graph

    reducers = ["as-is", "delta:5"]
    grid = {"set": {"shape": list(shapes)}, "reducer": reducers, "turns": 15}
    rows = untimed(INPUTS / "odd_graph.py", tmp_path, **grid)
    assert set(rows["path"]) == {"fast", "slow"}
    assert set(rows.query("reducer == 'as-is'")["status"]) == {"ok"}
    assert set(rows.query("reducer != 'as-is'")["status"]) == {"ok", "wrong_state"}
    cases = itertools.product(shapes, reducers)
    for row, (shape, reducer) in zip(rows.itertuples(), cases, strict=True):
        if row.status == "ok":
            expected = loop_bytes(odd_graph.build(shape), odd_graph.turn_input, 15, reducer)
            assert row.logical_bytes == pytest.approx(expected, rel=0.002), (shape, reducer)
