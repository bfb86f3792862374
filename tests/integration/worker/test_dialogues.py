"""Pauses, edits of the state and streamed turns, against the same calls made by hand."""

import runpy
import sqlite3

import pytest
from conftest import INPUTS, assert_ok
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

SQLITE_BYTES = runpy.run_path(INPUTS / "plain_loop.py")["SQLITE_BYTES"]
CONFIG = {"configurable": {"thread_id": "0" * 36}}


def by_hand(file, **compiled):
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    graph = runpy.run_path(file)["graph"]
    graph = getattr(graph, "builder", graph).compile(SqliteSaver(connection), **compiled)
    return graph, lambda: connection.execute(SQLITE_BYTES).fetchone()


def test_a_scenario_may_update_the_state(measure, write_graph, no_pilot):
    file = write_graph("""
        from ckptbench import Rewind, Update
        def turn_input(turn, seed):
            edit = {"log": ["e" * 900]}
            return [
                Update(edit, "node"), {"log": []}, Update(edit, then={"log": ["a"]}),
                Rewind(1, Update(edit, "__start__", then=None)),
            ][turn % 4]
    """)
    graph, sizes = by_hand(file)
    edit = {"log": ["e" * 900]}
    for _ in range(3):
        graph.update_state(CONFIG, edit, "node")
        graph.invoke({"log": []}, CONFIG)
        earlier = graph.get_state(CONFIG).config
        graph.update_state(CONFIG, edit)
        graph.invoke({"log": ["a"]}, CONFIG)
        graph.update_state(earlier, edit, "__start__")
        graph.invoke(None, CONFIG)
    run = measure(file, turns=12, reducer="as-is,delta:3", api="sync,async")
    assert_ok(run)
    row, (checkpoints, writes, logical) = run.summary.iloc[0], sizes()
    assert (row["checkpoints"], row["writes"]) == (checkpoints, writes)
    assert row["logical_bytes"] == pytest.approx(logical, rel=0.005)
    assert run.channels.query("channel == 'log'")["state_digest"].nunique() == 1


def test_a_paused_thread_is_resumed_within_its_turn(measure, write_graph):
    file = write_graph(
        """
        from langgraph.types import interrupt
        def node(state):
            return {"log": [interrupt("Do you approve?")]}
        """,
        after="graph = graph.compile(interrupt_before=['node'])",
    )
    graph, sizes = by_hand(file, interrupt_before=["node"])
    for _ in range(5):
        graph.invoke({"log": []}, CONFIG)
        (asked,) = graph.invoke(None, CONFIG)["__interrupt__"]
        graph.invoke(Command(resume={asked.id: "yes"}), CONFIG)
    run = measure(file, turns=5, reducer="as-is,delta:3")
    assert_ok(run)
    assert tuple(run.summary.loc[0, ["checkpoints", "writes"]]) == sizes()[:2]


def test_a_graph_that_converses_through_pauses_gets_one_answer_a_turn(measure, write_graph):
    file = write_graph(
        """
        from langgraph.types import interrupt
        State = MessagesState
        del turn_input
        def node(state):
            return {"messages": [("user", interrupt("What next?"))]}
        """,
        after="graph.add_edge('node', 'node')",
    )
    run = measure(file, turns="3,9", reducer="as-is")
    assert_ok(run)
    assert list(run.summary["checkpoints"]) == [2 + 3, 2 + 9]


def test_a_streamed_turn_reaches_the_graph_as_one(measure, write_graph, no_pilot):
    file = write_graph("""
        def node(state, config):
            handlers = [type(h).__name__ for h in config["callbacks"].handlers]
            return {"log": ["s" * 5000 if "StreamMessagesHandler" in handlers else ""]}
    """)
    grid = {"turns": 2, "reducer": "as-is", "api": "sync,async"}
    assert (measure(file, **grid).summary["state_bytes"] < 100).all()
    streamed = measure(file, stream="messages,updates", **grid).summary
    assert (streamed["state_bytes"] > 10_000).all()
    assert set(streamed["params"]) == {"stream=messages stream=updates"}


BRANCH = """
    inner = StateGraph(State).add_node("rare", node).add_node("usual", lambda state: {})
    inner.add_conditional_edges(START, lambda state: "usual")
    graph.add_node("inner", inner.compile()).add_node("unused", node).add_edge("node", "inner")
"""


def test_what_never_ran_is_in_the_first_lines_and_fails_a_budget(
    cli, write_graph, tmp_path, storage_budget
):
    file = write_graph(after=BRANCH)
    done = cli("run", file, "--turns=3", "--reducer=as-is", "--backend=sqlite", "--out=out")
    assert "`unused` and `inner/rare` never ran" in done.stdout.splitlines()[0]
    lines = (tmp_path / "out" / "coverage.csv").read_text().splitlines()
    assert [line.partition(",")[2] for line in lines] == [
        "kind,name,calls,stood_in,reason", "node,node,3,0,", "node,inner,3,0,", "node,unused,0,0,",
        "node,inner/rare,0,0,", "node,inner/usual,3,0,",
    ]  # fmt: skip
    assert "not_measured" in (tmp_path / "out" / "findings.csv").read_text()
    with pytest.raises(pytest.fail.Exception, match="the node `inner/rare` never ran"):
        storage_budget(file, turns=2, allow_unreached=["unused"])
    assert not storage_budget(file, turns=2, allow_unreached=True).failed
