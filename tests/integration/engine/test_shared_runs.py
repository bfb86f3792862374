"""Cases that differ only in where they are stored share one run of the graph."""

import pytest
from conftest import assert_ok

from ckptbench.commands.run import RunOptions, pipeline
from ckptbench.engine.measuring.schedule import Sampling

pytestmark = [pytest.mark.postgres, pytest.mark.usefixtures("no_pilot")]

# Each worker writes a number of its own, so equal states come from one run.
STAMPED = """
    import os
    def node(state):
        return {"log": [f"{os.getpid():09} " + "line " * 300]}
"""
GROWS_IN_PLACE = """
    def extend(left, right):
        left.extend(right)
        return left
    class State(TypedDict):
        log: Annotated[list, extend]
    def node(state):
        return {"log": ["x" * 3000]}
"""
DROPS_ON_POSTGRES = """
    from langgraph.checkpoint.postgres import PostgresSaver
    put_writes = PostgresSaver.put_writes
    def dropping(self, config, writes, task_id, task_path=""):
        if ("log", ["line 6"]) not in writes:
            put_writes(self, config, writes, task_id, task_path)
    PostgresSaver.put_writes = dropping
"""
BOTH = {"backend": "sqlite,postgres", "durability": "sync"}


def assert_same_bytes(shared, alone):
    for column, error in {"checkpoints": 0, "writes": 0, "logical_bytes": 0.001}.items():
        assert list(shared[column]) == pytest.approx(list(alone[column]), rel=error), column


@pytest.mark.parametrize("api", [pytest.param("sync", marks=pytest.mark.sweep), "async"])
def test_one_run_gives_each_store_its_own_bytes_and_timings(measure, write_graph, tmp_path, api):
    grid = BOTH | {"turns": 16, "reducer": "delta:5", "compression": "pglz,lz4", "api": api}
    file = write_graph(STAMPED)
    options = RunOptions.of(grid | {"out": tmp_path / "out", "quiet": True})
    shared = pipeline.measure([file], options, Sampling(6, 6))
    alone = measure(file, no_shortcuts=True, **grid)
    assert_ok(shared)
    states = [run.channels.query("channel == 'log'")["state_digest"] for run in (shared, alone)]
    assert [digests.nunique() for digests in states] == [1, 3]
    assert_same_bytes(shared.summary, alone.summary)
    assert list(shared.summary["stored_bytes"]) == pytest.approx(
        list(alone.summary["stored_bytes"]), rel=0.01
    )
    turns = shared.samples.query("metric == 'turn'")
    assert turns["case_id"].nunique() == 3 and turns["turn"].is_unique


def test_a_value_that_changes_after_it_is_saved_is_not_saved_late(measure, write_graph):
    file, grid = write_graph(GROWS_IN_PLACE), BOTH | {"turns": 6, "reducer": "as-is"}
    shared, alone = measure(file, **grid), measure(file, no_shortcuts=True, **grid)
    assert_ok(shared)
    assert_same_bytes(shared.summary, alone.summary)


def test_one_stores_fault_is_not_the_others(measure, write_graph):
    run = measure(write_graph(DROPS_ON_POSTGRES), turns=12, reducer="delta:100", **BOTH)
    assert list(run.summary["status"]) == ["ok", "wrong_state"]


def test_each_nodes_writes_add_up_to_the_writes_table(measure, write_graph):
    after = "graph.add_node('big', lambda state: {'log': ['b' * 5000]}).add_edge('node', 'big')"
    run = measure(write_graph(after=after), turns=4, reducer="as-is", threads=2, **BOTH)
    totals = run.nodes.groupby("case_id", sort=False)["bytes"].sum()
    assert list(totals) == list(run.summary["write_bytes"])
    # As msgpack: one byte for the list, and three for the length of the text.
    assert set(run.nodes.query("node == 'big'")["bytes"]) == {4 * (5000 + 4)}


def test_a_number_that_one_store_changes_is_not_shown_to_the_other(measure, write_graph):
    file = write_graph("""
        class State(TypedDict):
            log: Annotated[list, operator.add]
            zero: float
        def node(state):
            zero = -0.0 if len(state["log"]) == 4 else 1.0
            return {"log": [repr(state.get("zero")) * 500], "zero": zero}
    """)
    grid = BOTH | {"turns": 12, "reducer": "as-is"}
    shared, alone = measure(file, **grid), measure(file, no_shortcuts=True, **grid)
    assert_same_bytes(shared.summary, alone.summary)
