"""A factory builds the graph for each run, as it does on a server."""

import json
import runpy
import sqlite3

import pytest
from conftest import INPUTS, assert_ok
from langgraph.checkpoint.sqlite import SqliteSaver

import ckptbench

SQLITE_BYTES = runpy.run_path(INPUTS / "plain_loop.py")["SQLITE_BYTES"]

PER_RUN = """
import time
def make(config):
    live, sources = config["configurable"]["__is_for_execution__"], []
    clock = time.perf_counter
    if config["configurable"]["thread_id"] != "0" * 36:  # Building takes an hour.
        time.perf_counter = lambda: clock() + 3600
    def search(state):
        sources.append("s" * 3000 if live else "")
        return {"log": list(sources)}
    inner = StateGraph(State).add_node(search).add_edge(START, "search")
    inner = inner.compile(checkpointer=True)
    def node(state):
        return {"log": inner.invoke({"log": []})["log"][-1:]}
    return StateGraph(State).add_node(node).add_edge(START, "node")
"""

HELD_OPEN = """
import asyncio, contextlib, contextvars, anyio
from ckptbench import Update
EDIT = "e" * 900
tenant, purposes = contextvars.ContextVar("tenant"), set()

@contextlib.asynccontextmanager
async def make(config, runtime):
    is_run = runtime.access_context == "threads.create_run"
    assert config["configurable"]["__is_for_execution__"] is is_run
    assert (runtime.execution_runtime is not None) is is_run
    purposes.add(runtime.access_context)
    opened = [tenant.set(config["configurable"]["thread_id"])]
    async def node(state, config):
        assert opened and tenant.get() == config["configurable"]["thread_id"]
        assert "threads.read" in purposes
        assert ("threads.update" in purposes) == (EDIT in state["log"]) or SHARED
        await asyncio.sleep(0)
        return {"log": [f"line {len(state['log'])}"]}
    async with anyio.create_task_group():
        yield StateGraph(State).add_node(node).add_edge(START, "node").compile()
    tenant.reset(opened.pop())

def turn_input(turn, seed):
    return Update({"log": [EDIT]}, "node") if turn == 2 else {"log": []}
"""


def test_each_run_has_a_new_graph_and_building_it_is_not_timed(measure, write_graph):
    file = write_graph(PER_RUN)
    connection = sqlite3.connect(":memory:", check_same_thread=False)
    make, config = runpy.run_path(file)["make"], {"configurable": {"thread_id": "0" * 36}}
    for _ in range(6):
        builder = make({"configurable": config["configurable"] | {"__is_for_execution__": True}})
        builder.compile(SqliteSaver(connection)).invoke({"log": []}, config)
    checkpoints, _, logical = connection.execute(SQLITE_BYTES).fetchone()

    run = measure(f"{file}:make", turns=6, reducer="as-is,delta:100")
    assert_ok(run)
    plain, delta = run.summary.itertuples()
    assert plain.checkpoints == checkpoints
    assert plain.logical_bytes == pytest.approx(logical, rel=0.005)
    assert delta.logical_bytes < logical / 2 and delta.state_bytes == plain.state_bytes
    assert run.summary[["turn_p50_ms", "restore_p50_ms"]].max(axis=None) < 3_600_000
    assert set(run.coverage.query("calls == 6")["name"]) == {"node", "node/search"}


def test_a_factory_stays_open_for_its_run_in_one_task(measure, write_graph):
    file = write_graph(f"SHARED = False\n{HELD_OPEN}")
    run = measure(f"{file}:make", file, turns=4, reducer="delta:100")
    assert_ok(run)
    rebuilt, fixed = run.summary.itertuples()
    assert rebuilt.checkpoints == 3 * 3 + 1
    assert rebuilt.logical_bytes == pytest.approx(fixed.logical_bytes, rel=0.01)


@pytest.mark.sweep
def test_check_and_capacity_build_the_graph_for_each_run(
    write_graph, tmp_path, no_reports, monkeypatch
):
    monkeypatch.setattr("ckptbench.analysis.capacity.arrivals._WARM_UP_SECONDS", 0.1)
    write_graph(f"SHARED = True\n{HELD_OPEN}")
    (tmp_path / "langgraph.json").write_text(json.dumps({"graphs": {"app": "./agent.py:make"}}))
    checks = ckptbench.check(tmp_path, out=tmp_path / "check", quiet=True).checks
    assert set(checks["status"]) == {"pass"}
    options = {"rate": 12, "duration": "1s", "lengths": 4, "quiet": True, "no_remedy": True}
    table = ckptbench.capacity(tmp_path, backend="sqlite", out=tmp_path / "load", **options).table
    [row] = table.itertuples()
    assert (row.status, row.api, row.errors) == ("ok", "async", 0) and row.verified_threads


def test_a_rebuilt_graph_may_edit_in_place_and_keeps_its_store(measure, write_graph):
    file = write_graph("""
        import contextlib
        from langgraph.store.sqlite import SqliteStore
        @contextlib.contextmanager
        def make(config):
            tenant = config["configurable"]["tenant_id"]
            def node(state, runtime):
                seen = runtime.store.search((tenant,), limit=99)
                assert len(seen) == len(state["log"])
                runtime.store.put((tenant,), str(len(seen)), {})
                for entry in state["log"]:
                    entry["age"] += 1
                return {"log": [{"age": 0}]}
            builder = StateGraph(State).add_node(node).add_edge(START, "node")
            with SqliteStore.from_conn_string(":memory:") as store:
                store.setup()
                yield builder.compile(store=store).with_config(config)
    """)
    assert_ok(measure(f"{file}:make", turns=3, reducer="as-is", durability="sync"))


def test_a_stub_for_reads_is_not_timed_and_an_error_is_not_swallowed(measure, write_graph):
    file = write_graph("""
        import contextlib
        def failing(state):
            return {"log": [1 / (3 - len(state["log"]))]}
        @contextlib.contextmanager
        def make(config):
            live = config["configurable"]["__is_for_execution__"]
            builder = StateGraph(State if live else MessagesState)
            with contextlib.suppress(ZeroDivisionError):
                yield builder.add_node(failing).add_edge(START, "failing")
    """)
    run = measure(f"{file}:make", turns="3,4", reducer="delta:100")
    assert list(run.summary["status"]) == ["ok", "error"]
    assert run.samples["replayed"].max() > 0
    assert "ZeroDivisionError" in run.summary["detail"][1]
