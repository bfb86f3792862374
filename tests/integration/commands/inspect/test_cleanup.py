"""What a cleanup keeps and deletes, against what LangGraph then restores."""

import json
import re
from dataclasses import replace

import pytest
import stores
from cleanup_property import duplicate, judge, rows_by_thread
from cleanup_threads import chat, script_of, talk
from langgraph.checkpoint.base.id import uuid6
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.types import Command, Overwrite
from mixed_threads import Spec, config_of, graph_of, restored, write_threads
from stores import days_ago, execute, is_postgres, open_saver, run_script, tables_of, totals

from ckptbench import InputError
from ckptbench.backends.sqlite import cleanup_script
from ckptbench.engine.reading import rehearsal

fresh, inspect = stores.fresh, stores.inspect
AES = EncryptedSerializer.from_pycryptodome_aes(key=b"0" * 16)
GONE = ({}, (), [])
# benchmarks/cleanup_trials.py runs the same property on random threads, and in every way.
MIXED = [
    Spec("failed", None, "sync", "forked", "error in memory", age_days=10),
    Spec("retried", 4, "exit", "resumed", "retry in call's memory", turns=1, age_days=100),
    Spec("edited", 1, "async", "edited", turns=3),
    Spec("expired", 11, "sync", "migrated", turns=1, age_days=100),
    Spec("not listed", turns=1, age_days=100),
    Spec("excepted", turns=1, age_days=100),
]


@pytest.mark.parametrize("keep", [None, 2], ids=["prune", "keep"])
def test_every_kept_thread_goes_on_as_an_untouched_copy_does(fresh, tmp_path, no_reports, keep):
    outcomes = judge(fresh, tmp_path, MIXED, keep, seed=keep or 0, trials=2)
    assert outcomes["same"] >= 6


def test_a_stopped_subgraph_keeps_its_memory_for_a_run_from_the_head(fresh, inspect):
    specs = [Spec(f"{stop} in memory", ending=f"{stop} in memory") for stop in ("error", "retry")]
    store = write_threads(fresh(), specs)
    run_script(store, script_of(inspect(store, cleanup="prune")))
    with open_saver(store) as saver:
        graph = graph_of(saver, None)
        for spec in specs:
            head = graph.get_state(config_of(spec)).config
            graph.invoke(None, head)
            memory = saver.get_tuple(
                {"configurable": {"thread_id": spec.id, "checkpoint_ns": "remember"}}
            )
            seen = memory.checkpoint["channel_values"]["seen"]
            assert seen[::2] == ["note 0", "note 2", "note 4"]


@pytest.mark.parametrize("serde", [None, AES], ids=["clear", "encrypted"])
def test_ages_and_pauses_decide_what_goes(fresh, inspect, serde):
    paused = ("questions in root", "retry in call", "before node", "before send", "before join")
    endings = ("done", "error in root", *paused)
    old = [Spec(ending, 11, ending=ending, turns=1, age_days=100) for ending in endings]
    specs = [*old, Spec("week", 4, age_days=10), Spec("today", 4, turns=1)]
    store = write_threads(fresh(), specs, serde)
    before, states = rows_by_thread(store), restored(store, specs, serde)
    found = inspect(store, cleanup="prune:7d+retention:90d")
    assert sum(map(int, re.findall(r"spares (\d)", found.what_if["detail"][0]))) == len(paused)
    printed = run_script(store, script_of(found))
    assert "Skipped 'retry in call' (may be waiting for a human)." in printed
    assert "Threads skipped (may be waiting for a human): 5." in printed
    assert totals(store)[2] == found.what_if["logical_bytes"][0]
    after = rows_by_thread(store)
    assert set(after) == {*paused, "week", "today"}
    assert after["today"] == before["today"]
    assert after["week"] < before["week"]
    assert restored(store, specs, serde) == states | {"done": GONE, "error in root": GONE}

    if not serde:
        run_script(store, script_of(inspect(store, cleanup="retention:7d", include_paused=True)))
        assert set(rows_by_thread(store)) == {"today"}


def test_keep_leaves_the_last_turns_and_no_resume_counts_as_one(fresh, inspect):
    store = fresh()
    with open_saver(store) as saver:
        graph = chat(saver)
        for durability in ("sync", "exit"):
            config = talk(graph, durability, 5, durability=durability)
            graph.invoke({"messages": ["ask"]}, config, durability=durability)
            graph.invoke(Command(resume="yes"), config, durability=durability)
            graph.invoke({"messages": ["x"]}, config, durability=durability, interrupt_before="*")
            graph.invoke(None, config, durability=durability)
        found = inspect(store, cleanup="keep:3", what_if="keep:7")
        assert found.what_if["logical_bytes"][0] == totals(store)[2]
        run_script(store, script_of(found))
        assert found.what_if["logical_bytes"][1] == totals(store)[2]
        for thread in ("sync", "exit"):
            *_, oldest = graph.get_state_history({"configurable": {"thread_id": thread}})
            assert len(oldest.values["messages"]) == 2 * (7 - 3)


@pytest.mark.parametrize("change", ["prune", "keep:2"])
def test_a_thread_in_use_is_cleaned_as_forecast(fresh, inspect, change):
    store = fresh()
    with open_saver(store) as saver:
        graph = chat(saver)
        config = talk(graph, "bot", 12)
        found, before = inspect(store, cleanup=change), totals(store)[2]
        talk(graph, "bot", 1)
        added, state = totals(store)[2] - before, graph.get_state(config).values
        run_script(store, script_of(found))
        assert graph.get_state(config).values == state
    assert totals(store)[2] <= found.what_if["logical_bytes"][0] + added < before / 2


def test_a_thread_in_doubt_or_awaiting_a_checkpoint_is_left_whole(fresh, inspect):
    names = ("cut", "damaged", "early write", "sound", "lost blob")
    store = write_threads(fresh(), [Spec(name, 1000 if name == "cut" else None) for name in names])
    writes = tables_of(store)[1]
    second = "select checkpoint_id from checkpoints where thread_id = '{}' and checkpoint_ns = '' "
    second += "order by 1 limit 1 offset 2"
    execute(
        store,
        f"delete from checkpoints where checkpoint_id = ({second.format('cut')})",
        f"update checkpoints set metadata = '7' where checkpoint_id = ({second.format('damaged')})",
        f"""update {writes} set checkpoint_id = '{uuid6()}'
            where checkpoint_id = ({second.format("early write")})""",
    )
    if is_postgres(store):
        execute(
            store,
            """delete from checkpoint_blobs where channel = 'log' and version = (select max(version)
               from checkpoint_blobs where thread_id = 'lost blob' and channel = 'log')""",
        )
    found, before = inspect(store, cleanup="orphans+prune"), rows_by_thread(store)
    assert found.cleanup["unforecast_bytes"][0] == 0
    printed = run_script(store, script_of(found))
    changed = {name for name, rows in rows_by_thread(store).items() if rows != before[name]}
    assert changed == ({"sound"} if is_postgres(store) else {"sound", "lost blob"})
    assert "Skipped 'cut' (rows are missing or damaged)." in printed
    assert "Skipped 'early write' (may be running)." in printed


def test_prune_alone_leaves_orphans_and_its_forecast_says_so(fresh, inspect):
    store = stores.write(fresh(), [6, 3])
    execute(store, f"delete from checkpoints where thread_id = '{stores.thread_id(0)}'")
    first = "select min(checkpoint_id) from checkpoints"
    execute(store, f"delete from checkpoints where checkpoint_id = ({first})")
    found, before = inspect(store, cleanup="prune", what_if="orphans+prune"), totals(store)[2]
    run_script(store, script_of(found))
    both, alone = found.what_if["logical_bytes"]
    orphaned = found.threads["orphan_bytes"].sum()
    assert (alone, both) == (totals(store)[2], totals(store)[2] - orphaned)
    freed = found.deletions.set_index("kind")["freed_bytes"]
    assert (freed["history"], freed["orphans"]) == (before - alone, orphaned)


def test_lists_bound_every_part_and_their_ids_stay_text(fresh, inspect, tmp_path):
    odd = ["'); drop table checkpoints; --", "$cleanup$ :round \\q", "é😀", "a.b", "x[1]", "50%_"]
    listed = [*odd, "tmp-1", "tmp-", "k7", "m[z", "star*"]
    others = ["axb", "50xy", "TMP-1", "a tmp-1", "k", "k77", "kx", "tmp-held", "stars", " tmp-2"]
    store = fresh()
    with open_saver(store) as saver, days_ago(100):
        talk(chat(saver), "old", 1)
    quoted = [name.replace("'", "''") for name in [*listed, *others, "orphan", "tmp-orphan"]]
    duplicate(store, dict.fromkeys(quoted, "old"))
    execute(store, "delete from checkpoints where thread_id like '%orphan'")
    only, excepted = tmp_path / "only.txt", tmp_path / "except.txt"
    lines = [*odd[:4], "x[[]1]", odd[5], "", " tmp-* ", "k[!a-z]", "m[?", "star[*]", "?tmp-2"]
    only.write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    excepted.write_text("*held\n tmp-2")
    found = inspect(store, cleanup="orphans+retention:90d", only=only, except_=excepted)
    run_script(store, script_of(found))
    assert set(rows_by_thread(store)) == {"old", "orphan", *others}
    assert totals(store)[2] == found.what_if["logical_bytes"][0]


@pytest.mark.parametrize(
    ("option", "content", "cause"),
    [
        ("except_", None, "cannot read"),
        ("only", None, "cannot read"),
        ("except_", b" \n", "names no thread"),
        ("except_", b"kept,2026\n", "names no thread of this store"),
        ("except_", b'who?\n"kept"\n', "would not protect the thread 'kept'"),
        ("except_", "kept".encode("utf-16-le"), "not UTF-8"),
        ("only", b"who?", "is a thread's id, and also a pattern"),
        ("only", b"", None),
    ],
)
def test_a_bad_list_never_widens_a_cleanup(tmp_path, inspect, option, content, cause):
    store, file = tmp_path / "s.db", tmp_path / "list.txt"
    with open_saver(store) as saver:
        for thread in ("kept", "who?"):
            talk(chat(saver), thread, 1)
    if content is not None:
        file.write_bytes(content)
    if cause:
        with pytest.raises(InputError, match=cause):
            inspect(store, cleanup="prune", **{option: file})
    else:
        found = inspect(store, cleanup="prune", **{option: file})
        assert "Deleted 0 rows." in run_script(store, script_of(found))


def test_retention_is_refused_on_an_agent_servers_database(server, inspect):
    store = stores.new_database(server)
    with open_saver(store) as saver, days_ago(100):
        talk(chat(saver), "old", 1)
    execute(store, "create table thread (thread_id uuid)", "create table run (thread_id uuid)")
    assert inspect(store, what_if="retention:90d").what_if["logical_bytes"][0] == 0
    execute(store, "alter table thread add values jsonb", "alter table run add kwargs jsonb")
    with pytest.raises(InputError, match=r"checkpointer\.ttl"):
        inspect(store, cleanup="orphans+retention:90d")
    assert "checkpointer.ttl" in inspect(store).deletions.set_index("kind")["remedy"]["idle"]


def test_the_savers_prune_is_named_where_it_frees_much_more(server, inspect):
    store = write_threads(stores.new_database(server), [Spec("delta", 1000, turns=3)])
    found, before = inspect(store), totals(store)[2]
    with open_saver(store) as saver:
        saver.prune(["delta"])
    sizes = found.deletions.set_index("kind")["logical_bytes"]
    assert sizes["history"] + sizes["links"] == pytest.approx(before - totals(store)[2], rel=0.02)
    findings = found.findings.set_index("kind")
    assert "The saver's own `prune` would free" in findings["evidence"]["links"]
    assert findings["remedy"]["history"].startswith("`--cleanup prune`")  # None has 20 turns.
    assert "the most" not in findings["evidence"]["history"]


def test_an_encrypted_thread_that_ends_in_an_overwrite_is_pruned(tmp_path, inspect):
    spec = Spec("delta", 4)
    store = write_threads(tmp_path / "s.db", [spec], AES)
    with open_saver(store) as saver:
        saver.serde = AES
        graph_of(saver, 4).update_state(config_of(spec), {"rare": Overwrite(["x"])}, "last")
    found, state = inspect(store, cleanup="prune"), restored(store, [spec], AES)
    assert found.cleanup["left_out"][0] == ""
    run_script(store, script_of(found))
    assert restored(store, [spec], AES) == state


def test_a_thread_that_fails_the_rehearsal_is_left_out_and_many_stop_the_script(
    tmp_path, inspect, monkeypatch
):
    store, faulty = tmp_path / "s.db", replace(cleanup_script.dialect(), has_version="false")
    monkeypatch.setattr(cleanup_script, "dialect", lambda: faulty)
    with open_saver(store) as saver:
        talk(chat(saver), "plain", 3)
        talk(chat(saver, 100), "delta", 3)
    found, before = inspect(store, cleanup="prune"), rows_by_thread(store)
    assert json.loads(found.cleanup["left_out"][0]) == ["delta"]
    assert any("failed its rehearsal" in text for text in found.findings["evidence"])
    duplicate(store, {"second delta": "delta"})

    # A sample of one meets one of the two, and the other is found by rehearsing the rest.
    monkeypatch.setattr(rehearsal, "_sample", lambda rows: ["delta"] if rows else [])
    with pytest.raises(InputError, match="failed its rehearsal"):
        inspect(store, cleanup="prune", out=tmp_path / "refused")
    assert not (tmp_path / "refused" / "cleanup.sql").exists()

    for table in tables_of(store):
        execute(store, f"delete from {table} where thread_id = 'second delta'")
    run_script(store, script_of(found))
    assert rows_by_thread(store) == {"delta": before["delta"], "plain": 1}
    assert totals(store)[2] == found.what_if["logical_bytes"][0]
