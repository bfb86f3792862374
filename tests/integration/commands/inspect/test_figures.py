"""Each figure of an inspection that no other test holds to an independent value."""

import operator
import time
from datetime import UTC, datetime
from typing import Annotated, TypedDict

import pytest
import stores
from langgraph.graph import START, StateGraph
from stores import days_ago, execute, is_postgres, open_saver, run_script, thread_id, totals, write

from ckptbench.engine.reading import batches
from ckptbench.model.reducer import Reducer
from ckptbench.model.storage_rules import SUPERSTEP_VARIABLE
from ckptbench.scenarios import chat
from ckptbench.worker.swap import swap

fresh, inspect = stores.fresh, stores.inspect


def grow(store, parts, turns, reducer="as-is", thread="t", **metadata):
    graph = parts["graph"].compile() if hasattr(parts["graph"], "compile") else parts["graph"]
    swap(graph.channels, Reducer.parse(reducer))
    config = {"configurable": {"thread_id": thread}, "metadata": metadata}
    with open_saver(store) as graph.checkpointer:
        for turn in turns:
            graph.invoke(parts["turn_input"](turn, 0), config, durability="sync")
    return store


def test_turns_days_groups_and_rates_are_what_each_turn_added(fresh, inspect):
    store, added = fresh(), []
    for thread, turn, age, tenant in [("a", 0, 40, 1), ("b", 0, 4, "x"), ("b", 1, 2, "x")]:
        before = totals(store)[2] if added else 0
        with days_ago(age):
            grow(store, chat.scenario(), [turn], thread=thread, tenant=tenant, graph_id="chat")
        added.append(totals(store)[2] - before)
    found, (old, first, second) = inspect(store, by="tenant"), added
    assert found.turns[["threads", "logical_bytes"]].values.tolist() == [
        [2, old + first],
        [1, second],
    ]
    assert found.lengths.values.tolist() == [[1, 1], [2, 1]]
    dates = [str(datetime.fromtimestamp(time.time() - d * 86_400, UTC).date()) for d in (40, 4, 2)]
    assert found.days.values.tolist() == list(map(list, zip(dates, [1, 1, 0], added, strict=True)))
    assert (found.facts.oldest[:10], found.facts.newest[:10]) == (dates[0], dates[2])
    window = 14 + time.time() / 86_400 % 1
    assert found.facts.logical_bytes_per_day == pytest.approx((first + second) / window, rel=0.01)
    assert found.facts.threads_per_day == pytest.approx(1 / window, rel=0.01)
    assert found.groups.values.tolist() == [
        ["tenant", "x", 1, first + second],
        ["tenant", "1", 1, old],
    ]
    assert inspect(store).groups.values.tolist() == [["graph_id", "chat", 2, sum(added)]]
    assert "`nothing`" in inspect(store, by="nothing").page().caveats[0].evidence
    idle = found.causes.set_index("kind").loc["idle"]
    assert idle["logical_bytes"] == idle["freed_bytes"] == old
    assert list(found.findings["kind"][:3]) == ["size", "growing", "history"]

    table, value = ("checkpoint_writes", "blob") if is_postgres(store) else ("writes", "value")
    [(written,)] = execute(
        store, f"select sum(length({value})) from {table} where channel = 'messages'"
    )
    channels = found.channels.set_index(["channel", "table"])["logical_bytes"]
    assert channels["messages", "writes"] == written
    if is_postgres(store):
        sizes = "select length(blob), pg_column_size(blob) from checkpoint_blobs"
        blobs = found.tables.set_index("table").loc["blobs"]
        files = """select pg_table_size(oid), pg_total_relation_size(reltoastrelid), n_dead_tup
                   from pg_class join pg_stat_user_tables on relid = oid
                   where relid = 'checkpoint_blobs'::regclass"""
        [(both, toast, dead)] = execute(store, files)
        assert list(blobs[["heap_bytes", "toast_bytes", "dead_rows"]]) == [
            both - toast,
            toast,
            dead,
        ]
        assert blobs["stored_bytes"] == sum(stored for _, stored in execute(store, sizes))
        assert [(blobs["index_bytes"],)] == execute(
            store, "select pg_indexes_size('checkpoint_blobs')"
        )


@stores.postgres_in_sweeps
def test_changes_that_are_joined_are_made_together(fresh, inspect):
    lengths, changes = [23, 9, 2], ["delta:12+exit", "delta:12+prune", "delta:12+exit+prune"]
    forecasts = inspect(write(fresh(), lengths), what_if=changes).what_if["logical_bytes"]
    delta, both = (write(fresh(), lengths, "chat", "delta:12", d) for d in ("sync", "exit"))
    real = [totals(both)[2]]
    for store in (delta, both):
        run_script(store, (inspect(store, cleanup="prune").folder / "cleanup.sql").read_text())
        real.append(totals(store)[2])
    assert list(forecasts) == pytest.approx(real, rel=0.03)


def test_delta_follows_the_superstep_bound(tmp_path, inspect, monkeypatch):
    store = write(tmp_path / "plain.db", [20])
    monkeypatch.setenv(SUPERSTEP_VARIABLE, "9")
    monkeypatch.setattr("langgraph.pregel._checkpoint.DELTA_MAX_SUPERSTEPS_SINCE_SNAPSHOT", 9)
    real = totals(write(tmp_path / "delta.db", [20], reducer="delta:1000"))[2]
    forecast = inspect(store, what_if="delta:1000").what_if["logical_bytes"][0]
    assert forecast == pytest.approx(real, rel=0.02)


@pytest.mark.parametrize("has_reducer", [False, True])
def test_delta_is_applied_to_a_dict_that_is_sent_again_only_if_it_shows_a_reducer(
    fresh, inspect, has_reducer
):
    class State(TypedDict):
        log: Annotated[list, operator.add]
        files: Annotated[dict, operator.or_] if has_reducer else dict

    def work(state):
        return {"log": ["x" * 300], "files": {"notes": "y" * 300}}

    def turn_input(turn, seed):
        return {"files": {"skill": "text " * 2000}}

    graph = StateGraph(State).add_node(work).add_edge(START, "work")
    plain, delta = (
        grow(fresh(), {"graph": graph, "turn_input": turn_input}, range(4), reducer)
        for reducer in ("as-is", "delta:100")
    )
    (forecast,) = inspect(plain, what_if="delta:100").what_if.itertuples()
    assert forecast.logical_bytes == pytest.approx(totals(delta)[2], rel=0.02)
    applied = "`files`, `log`" if has_reducer else "`log`. The rows show no reducer of `files`"
    assert forecast.detail == f"It is applied to {applied}."


def test_delta_is_not_applied_to_channels_that_nodes_hand_back(fresh, inspect):
    class State(TypedDict):
        log: Annotated[list, operator.add]
        documents: list
        index: dict

    def retrieve(state):
        return {"documents": ["text " * 200], "index": {"key": "text " * 200}, "log": ["x" * 300]}

    def echo(state):
        return {"documents": state["documents"], "index": state["index"]}

    graph = StateGraph(State).add_sequence([retrieve, echo]).add_edge(START, "retrieve")
    store = grow(fresh(), {"graph": graph, "turn_input": lambda *_: {"log": []}}, range(3))
    detail = inspect(store, what_if="delta:100").what_if["detail"][0]
    assert detail.startswith("It is applied to `log`.")


def test_another_large_table_is_listed_and_not_counted(fresh, inspect):
    store = write(fresh(), [2])
    disk, postgres = totals(store)[3], is_postgres(store)
    rows = (
        "with recursive n(i) as (select 1 union all select i + 1 from n where i < 90000) select i"
    )
    execute(store, f"create table store as {rows} from n", "create table tiny (a int)")
    size = (
        "pg_total_relation_size('store')"
        if postgres
        else "sum(pgsize) from dbstat where name = 'store'"
    )
    found = inspect(store)
    others = found.tables.query("in_store == 0")
    assert [(list(others["table"]), *others["disk_bytes"])] == [
        (["store"], *execute(store, f"select {size}")[0])
    ]
    assert found.facts.disk_bytes == pytest.approx(disk, abs=4096)
    assert "other_table" in set(found.findings["kind"])


@pytest.mark.sweep
def test_a_samples_interval_is_as_wide_as_its_error(tmp_path, inspect, monkeypatch):
    store, sampled = write(tmp_path / "s.db", [1 + 40 // n for n in range(2, 150)]), batches.sampled
    errors, margins = [], []
    for seed in range(12):
        monkeypatch.setattr(batches, "sampled", lambda *given, seed=seed: sampled(*given, seed))
        facts = inspect(store, sample="25%").facts
        errors.append(abs(facts.logical_bytes - totals(store)[2]))
        margins.append(facts.logical_bytes_error)
    assert sum(error <= margin for error, margin in zip(errors, margins, strict=True)) >= 11
    assert sum(margins) / len(margins) < 4 * max(errors)
    execute(store, f"delete from checkpoints where thread_id = '{thread_id(0)}'")
    [(free,)] = execute(store, "select freelist_count * 4096 from pragma_freelist_count")
    assert inspect(store, sample="25%").causes.set_index("kind")["logical_bytes"]["free"] == free
