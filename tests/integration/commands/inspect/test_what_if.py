"""The forecasts of `--what-if` and of `size`, against really making each change."""

from typing import Annotated

import pytest
import stores
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.graph import START, StateGraph, add_messages
from stores import new_database, open_saver, thread_id, totals, write

import ckptbench
from ckptbench import InputError
from ckptbench.model.reducer import Reducer
from ckptbench.report.terms import Glossary
from ckptbench.scenarios import chat
from ckptbench.worker.swap import swap

fresh, inspect = stores.fresh, stores.inspect
AES = EncryptedSerializer.from_pycryptodome_aes(key=b"0" * 16)
LENGTHS = [22, 9, 3, 1]


@pytest.mark.parametrize(
    ("fresh", "scenario"),
    [("sqlite", "subgraph"), pytest.param("postgres", "tools", marks=pytest.mark.sweep)],
    indirect=["fresh"],
)
def test_what_if_is_within_5_percent_of_really_doing_it(fresh, inspect, scenario):
    """`make sweeps` tries more scenarios, on longer threads."""
    assert_within_5_percent(fresh, inspect, scenario, LENGTHS)


def assert_within_5_percent(fresh, inspect, scenario, lengths):
    found = inspect(write(fresh(), lengths, scenario), what_if="delta:20,exit").what_if
    for row, change in zip(
        found.itertuples(), ({"reducer": "delta:20"}, {"durability": "exit"}), strict=True
    ):
        _, _, logical, disk = totals(write(fresh(), lengths, scenario, **change))
        assert row.logical_bytes == pytest.approx(logical, rel=0.05), row
        # A store this small is a few dozen pages in each of its tables and indexes.
        assert row.disk_bytes == pytest.approx(disk, rel=0.05, abs=100_000), row


def test_a_state_that_is_one_list_is_a_channel_like_any_other(fresh, inspect):
    def store_with(reducer):
        builder = StateGraph(Annotated[list, add_messages])
        graph = builder.add_node("reply", lambda _: [("ai", "word " * 100)])
        graph = graph.add_edge(START, "reply").compile()
        swap(graph.channels, Reducer.parse(reducer))
        with open_saver(store := fresh()) as graph.checkpointer:
            for _ in range(20):
                graph.invoke([("user", "Go on.")], {"configurable": {"thread_id": thread_id(0)}})
        return store

    found = inspect(store_with("plain"), what_if="delta:100")
    assert found.causes["subject"][0] == "__root__"
    real = totals(store_with("delta:100"))[2]
    assert found.what_if["logical_bytes"][0] == pytest.approx(real, rel=0.05)


def test_what_if_on_a_delta_store(fresh, inspect):
    found = inspect(write(fresh(), LENGTHS, reducer="delta:4"), what_if="delta:30,exit").what_if
    real = [
        totals(write(fresh(), LENGTHS, reducer=r, durability=d))[2]
        for r, d in (("delta:30", "sync"), ("delta:4", "exit"))
    ]
    assert list(found["logical_bytes"]) == pytest.approx(real, rel=0.05)


@pytest.mark.parametrize("reducer", ["plain", "delta:15"])
def test_no_thread_is_whole_or_broken_after_the_savers_prune(server, inspect, reducer):
    store = write(new_database(server), [9, 5, 2, 1], "subgraph", reducer)
    forecast = inspect(store, what_if="prune").what_if["logical_bytes"][0]
    with open_saver(store) as saver:
        saver.prune([thread_id(seed) for seed in range(4)])
    after = inspect(store, what_if="delta:100")
    if reducer == "plain":
        assert forecast == totals(store)[2]
    # The saver's prune deletes nothing from the root graph of a delta thread of one turn.
    assert list(after.threads["whole"]) == [0, 0, 0, 0 if reducer == "plain" else 1]
    assert after.facts.broken_threads == 0
    assert "pruned history" in after.what_if["detail"][0]


def test_where_the_rows_cannot_tell_it_says_so(tmp_path, inspect):
    for options, why in (({"serde": AES}, "encrypted"), ({"durability": "exit"}, "`exit`")):
        row = inspect(
            write(tmp_path / f"{why}.db", [9], **options), what_if="delta:5"
        ).what_if.iloc[0]
        assert row[["logical_bytes", "disk_bytes"]].isna().all()
        assert why in row["detail"]


def test_size_projects_an_inspected_store(tmp_path, inspect, no_reports):
    store = write(tmp_path / "s.db", LENGTHS)
    sized = ckptbench.size(
        inspect(store), threads_per_day=len(LENGTHS), retention="10d"
    ).table.iloc[0]
    assert sized["disk_bytes"] == pytest.approx(10 * totals(store)[3], rel=0.03)


def test_size_does_not_extend_a_delta_store_past_what_it_shows(tmp_path, inspect):
    found = inspect(write(tmp_path / "s.db", [9], reducer="delta:100"))
    with pytest.raises(InputError, match="snapshot"):
        ckptbench.size(found, threads_per_day=1, retention="1d", lengths=500)


@pytest.mark.parametrize("action", ["replay", "edit"])
def test_what_if_with_replays_and_edits(tmp_path, inspect, action):
    def grown(reducer="plain", durability="sync"):
        store, graph = tmp_path / f"{reducer}{durability}.db", chat.scenario()["graph"].compile()
        swap(graph.channels, Reducer.parse(reducer))
        config = {"configurable": {"thread_id": "t"}}
        with open_saver(store) as graph.checkpointer:
            for turn in range(9):
                graph.invoke(ckptbench.user_turn(turn, 0), config, durability=durability)
                if action == "edit":
                    graph.update_state(config, ckptbench.user_turn(turn, 1, size=5000))
                elif turn % 4 == 0:
                    graph.invoke(None, graph.get_state(config).parent_config, durability=durability)
        return store

    changes = {"delta:100": {"reducer": "delta:100"}} | (
        {"exit": {"durability": "exit"}} if action == "edit" else {}
    )
    found = inspect(grown(), what_if=list(changes)).what_if["logical_bytes"]
    assert list(found) == pytest.approx([totals(grown(**c))[2] for c in changes.values()], rel=0.05)


def test_each_change_in_the_table_is_explained(tmp_path, inspect):
    page = inspect(write(tmp_path / "s.db", [2]), what_if="Prune:7d+exit").page()
    [section] = [each for each in page.brief() if each.heading == "What if"]
    explained = {sentence.split()[0] for sentence in Glossary(page).for_section(section)}
    assert explained & {"`prune`", "`exit`", "`orphans`", "`delta`"} == {"`prune`", "`exit`"}
