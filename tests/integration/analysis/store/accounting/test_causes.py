"""The first cause is the true one, and its saving is what really making the fix saves."""

import itertools
import runpy

import pytest
import stores
from conftest import INPUTS
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from stores import days_ago, open_saver, run_script, totals

import ckptbench
from ckptbench.analysis.store.accounting import sampling

fresh, inspect = stores.fresh, stores.inspect
APPS = runpy.run_path(INPUTS / "faults" / "bloated.py")


def fill(store, app, mended, turns, threads="t", serde=None, **options):
    builder, turn_input = APPS[app](mended)
    graph = builder.compile()
    with open_saver(store) as graph.checkpointer:
        graph.checkpointer.serde = serde or graph.checkpointer.serde
        for thread, turn in itertools.product(threads, turns):
            graph.invoke(turn_input(turn, thread), {"thread_id": thread}, **options)
    return store


def first_cause(found):
    assert found.causes["logical_bytes"].is_monotonic_decreasing
    assert found.classes["logical_bytes"].sum() == pytest.approx(found.facts.logical_bytes, 1e-4)
    return found.causes.iloc[0]


@pytest.mark.parametrize(
    ("app", "turns", "kind", "subject", "node"),
    [
        ("whole_state", 2, "repeats", "documents", "and 3 more"),
        ("whole_state_on_delta", 8, "repeats", "messages", "node1"),
        ("history_returned_with_the_reply", 8, "repeats", "messages", "node0"),
        ("files_in_every_input", 4, "repeats", "files", "(input)"),
        ("static_file", 2, "unchanged", "handbook", "(input)"),
        ("large_tool_output", 2, "large", "messages", "node0"),
        ("images", 2, "large", "messages", "(input)"),
        ("sends", 1, "sends", "", "node0"),
        ("chat", 8, "growing", "messages", "node0"),
        ("list_without_reducer", 6, "rewritten history", "log", "node0"),
        ("second_list", 2, "copy", "context", "node0"),
        ("second_history", 8, "copy", "log", "node0"),
        ("subgraph", 1, "subgraph", "node1, node2, node3", ""),
    ],
)
def test_the_first_cause_saves_what_its_fix_saves(fresh, inspect, app, turns, kind, subject, node):
    store, mended = (fill(fresh(), app, each, range(turns)) for each in (False, True))
    found = inspect(store, what_if="no-repeats")
    before, after = totals(store)[2], totals(mended)[2]
    cause = first_cause(found)
    assert (cause["kind"], cause["subject"]) == (kind, subject) and node in cause["nodes"]
    assert cause["logical_bytes"] == pytest.approx(before - after, rel=0.02)
    left = after if kind == "repeats" else before
    assert found.what_if["logical_bytes"][0] == pytest.approx(left, rel=0.02)


def test_a_copy_in_another_channel_saves_what_removing_it_saves(fresh, inspect):
    store, mended = (fill(fresh(), "second_channel", each, range(2)) for each in (False, True))
    cause = inspect(store).causes.set_index("kind").loc["copy"]
    assert cause["subject"] == "context"
    assert cause["logical_bytes"] == pytest.approx(totals(store)[2] - totals(mended)[2], rel=0.02)


def test_history_from_before_delta_is_not_told_to_become_delta(fresh, inspect):
    store = fill(fresh(), "chat", False, range(10), threads="ab")
    plain = inspect(store).channels.query("channel == 'messages' and table != 'writes'")
    found = inspect(fill(store, "chat", True, range(10, 12), threads="a"), cleanup="prune")
    cause, before = first_cause(found), totals(store)[2]
    assert (cause["kind"], cause["class_bytes"]) == ("before delta", plain["logical_bytes"].sum())
    assert "growing" not in set(found.causes["kind"])
    run_script(store, (found.folder / "cleanup.sql").read_text())
    assert cause["logical_bytes"] == before - totals(store)[2]


def test_threads_that_nobody_deletes_come_first_only_in_a_store_that_is_in_use(fresh, inspect):
    with days_ago(40):
        store = fill(fresh(), "chat", False, range(1), threads="abcdefgh")
    assert "idle" not in set(inspect(store).causes["kind"])
    found = inspect(fill(store, "chat", False, range(2), threads="xyz"), cleanup="retention:30d")
    cause, before = first_cause(found), totals(store)[2]
    run_script(store, (found.folder / "cleanup.sql").read_text())
    assert (cause["kind"], cause["logical_bytes"]) == ("idle", before - totals(store)[2])


def test_a_history_that_is_saved_at_exit_is_found_in_its_values(fresh, inspect):
    store, mended = (fill(fresh(), "chat", m, range(12), durability="exit") for m in (False, True))
    cause = first_cause(inspect(store))
    assert cause["kind"] == "growing"
    assert cause["logical_bytes"] == pytest.approx(totals(store)[2] - totals(mended)[2], rel=0.05)


def test_encrypted_values_are_not_guessed_at(fresh, inspect):
    serde = EncryptedSerializer.from_pycryptodome_aes(key=b"k" * 16)
    found = inspect(fill(fresh(), "whole_state", False, [0], serde=serde), what_if="no-repeats")
    assert found.classes["kind"][0] == "unknown" and "repeats" not in set(found.causes["kind"])
    assert found.what_if["detail"][0].startswith("The rows cannot tell")
    assert any("a cause in them may be missing" in note for note in found.page().notes)


def test_a_sample_gives_the_whole_stores_causes_and_says_so(tmp_path, inspect, monkeypatch):
    store = fill(tmp_path / "s.db", "whole_state", False, [0], threads="abcdefghijklmnop")
    fill(store, "chat", False, range(2), threads="ABCDEFGHIJKLMNOP")
    whole = inspect(store, what_if="no-repeats,no-repeats+exit")
    monkeypatch.setattr(sampling, "_CHECKPOINTS", 100)
    found = inspect(store, what_if="no-repeats,no-repeats+exit")
    assert found.facts.threads_accounted < 16 and whole.facts.threads_accounted == 32
    assert any("estimated from" in note for note in found.page().notes)
    exact = first_cause(whole)["logical_bytes"]
    assert first_cause(found)["logical_bytes"] == pytest.approx(exact, rel=0.05)
    left = whole.what_if["logical_bytes"][0]
    assert abs(found.what_if["logical_bytes"][0] - left) <= found.what_if["logical_bytes_error"][0]
    load = {"threads_per_day": 100, "retention": "30d", "lengths": 1, "quiet": True}
    as_is, less = (ckptbench.size(whole, **load, what_if=w).table for w in (None, "no-repeats"))
    ratio = less["logical_bytes"][0] / as_is["logical_bytes"][0]
    assert ratio == pytest.approx(left / whole.facts.logical_bytes, rel=0.01)


@pytest.mark.parametrize("kind", ["metadata", "overhead", "snapshots"])
def test_a_setting_saves_what_changing_it_saves(tmp_path, inspect, kind):
    def written(name, is_mended):
        frequency = 2 if kind == "snapshots" and not is_mended else 100
        graph = APPS["chain"](APPS["messages"](frequency), APPS["reply"], *[lambda _: {}] * 2)
        metadata = {"user": "x" * 9000} if kind == "metadata" and not is_mended else {}
        durability = "exit" if kind == "overhead" and is_mended else "sync"
        with open_saver(tmp_path / name) as saver:
            for turn in range(20 if kind == "snapshots" else 3):
                config = {"thread_id": "t", "metadata": metadata}
                graph.compile(saver).invoke(APPS["said"](turn, 0), config, durability=durability)
        return tmp_path / name

    store, mended = written("a.db", False), written("b.db", True)
    cause = first_cause(inspect(store))
    assert cause["kind"] == kind
    assert cause["logical_bytes"] == pytest.approx(totals(store)[2] - totals(mended)[2], rel=0.03)
