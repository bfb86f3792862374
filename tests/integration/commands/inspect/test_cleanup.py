"""The cleanup script, run by each database's own shell, against what LangGraph then restores."""

import os
import re
import threading
from dataclasses import replace

import pytest
import stores
from langgraph.checkpoint.base.id import uuid6
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from mixed_threads import (
    ENDINGS,
    PAUSED,
    Spec,
    config_of,
    go_on,
    graph_of,
    random_specs,
    restored,
    write_threads,
)
from stores import copy_of, execute, is_postgres, open_saver, run_script, tables_of, totals

from ckptbench import InputError
from ckptbench.backends import sql_cleanup
from ckptbench.engine.reading import rehearsal

fresh, inspect = stores.fresh, stores.inspect
AES = EncryptedSerializer.from_pycryptodome_aes(key=b"0" * 16)
SEEDS = range(int(os.environ.get("CLEANUP_SEEDS", 1)))
GONE = ({}, (), [])


def script_of(found):
    return (found.folder / "cleanup.sql").read_text()


def rows_by_thread(store):
    query = " union all ".join(f"select thread_id from {table}" for table in tables_of(store))
    return dict(execute(store, f"select thread_id, count(*) from ({query}) t group by 1"))


def stop_midway(store, script):
    """Postgres meets an error in its transaction; SQLite's shell gets only the first rounds."""
    if not is_postgres(store):
        rounds = list(re.finditer("^insert into cleanup_plan", script, re.MULTILINE))
        run_script(store, script[: rounds[6].start()])
        return
    execute(
        store,
        "create sequence deletions",
        """create function stop() returns trigger language plpgsql as $$ begin
           if nextval('deletions') = 45 then raise 'stopped'; end if; return old; end $$""",
        "create trigger stop before delete on checkpoints for each row execute function stop()",
    )
    with pytest.raises(AssertionError, match="stopped"):
        run_script(store, script)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_kept_thread_restores_and_goes_on(fresh, inspect, monkeypatch, seed):
    monkeypatch.setattr(rehearsal, "_FEWEST_A_BATCH", 25)
    monkeypatch.setattr(rehearsal, "_MOST_A_BATCH", 25)
    specs, deleted, live = random_specs(seed, 12), Spec("deleted"), Spec("live", 11)
    store = write_threads(fresh(), [*specs, deleted])
    execute(store, "delete from checkpoints where thread_id = 'deleted'")
    kept = [spec for spec in specs if spec.age_days < 90 or spec.ending in PAUSED]
    expected = dict.fromkeys((spec.id for spec in specs), GONE) | restored(store, kept)
    untouched, stopped, busy = (copy_of(store, fresh()) for _ in range(3))

    change = "orphans+prune+retention:90d"
    found = inspect(store, cleanup=change)
    script, [forecast] = script_of(found), found.what_if.itertuples()
    paused = found.threads.query("paused == 1")["thread_id"]
    assert set(paused) == {spec.id for spec in specs if spec.ending in PAUSED}
    assert found.facts.broken_threads == found.cleanup["unforecast_bytes"][0] == 0
    assert totals(store)[:3] == totals(untouched)[:3]

    run_script(store, script)
    once = totals(store)[:3]
    assert (forecast.change, forecast.logical_bytes) == (change, once[2])
    assert found.cleanup["freed_bytes"][0] == totals(untouched)[2] - once[2] > 0
    assert found.cleanup["rehearsed_bytes_left"][0] == once[2]
    assert "Deleted 0 rows." in run_script(store, script)
    assert restored(store, specs) == expected
    after = inspect(store)
    assert after.facts.broken_threads == after.threads["orphan_bytes"].sum() == 0
    assert go_on(store, kept) == go_on(untouched, kept)

    before = totals(stopped)[2]
    stop_midway(stopped, script)
    assert once[2] < totals(stopped)[2] < before
    assert restored(stopped, kept) == {spec.id: expected[spec.id] for spec in kept}
    run_script(stopped, script)
    assert totals(stopped)[:3] == once

    turns, done = [], threading.Event()

    def write():
        while not done.is_set():
            turns.append(go_on(busy, [live]))

    go_on(busy, [live])
    writer = threading.Thread(target=write)
    writer.start()
    try:
        run_script(busy, script)
    finally:
        done.set()
        writer.join()
    assert restored(busy, specs) == expected
    assert restored(busy, [live])["live"][0]["log"].count("again") == len(turns) + 1
    assert inspect(busy, thread="live").threads["whole"][0] == 1


@pytest.mark.parametrize("serde", [None, AES], ids=["clear", "encrypted"])
def test_ages_and_pauses_decide_what_goes(fresh, inspect, serde):
    old = [Spec(ending, 11, ending=ending, turns=1, age_days=100) for ending in ENDINGS]
    specs = [*old, Spec("week", 4, age_days=10), Spec("today", 4)]
    store = write_threads(fresh(), specs, serde)
    before, states = rows_by_thread(store), restored(store, specs, serde)
    found = inspect(store, cleanup="prune:7d+retention:90d")
    assert "spares 5 threads waiting for a human" in found.what_if["detail"][0]
    for _ in range(2):
        run_script(store, script_of(found))
        assert totals(store)[2] == found.what_if["logical_bytes"][0]
    after = rows_by_thread(store)
    assert set(after) == {*PAUSED, "week", "today"}
    assert after["today"] == before["today"]
    assert after["week"] < before["week"]
    assert restored(store, specs, serde) == states | {"done": GONE, "error": GONE}

    run_script(store, script_of(inspect(store, cleanup="retention:7d", include_paused=True)))
    assert set(rows_by_thread(store)) == {"today"}


def test_a_thread_in_use_or_in_doubt_is_left_whole(fresh, inspect):
    names = ("cut", "damaged", "early write", "running", "written since", "sound", "lost blob")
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
    with open_saver(store) as saver:  # The rows of a run whose node is still at work.
        graph = graph_of(saver, None)
        graph.invoke({"log": ["x"]}, config_of(Spec("running")), interrupt_before=["gather"])
    found = inspect(store, cleanup="orphans+prune")
    assert found.cleanup["unforecast_bytes"][0] == 0
    go_on(store, [Spec("written since")])
    before = rows_by_thread(store)
    run_script(store, script_of(found))
    changed = {name for name, rows in rows_by_thread(store).items() if rows != before[name]}
    assert changed == ({"sound"} if is_postgres(store) else {"sound", "lost blob"})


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
    freed = found.causes.set_index("kind")["freed_bytes"]
    assert (freed["history"], freed["orphans"]) == (before - alone, orphaned)


def test_the_sqlite_script_waits_for_locks_and_prints_only_its_count(tmp_path, inspect):
    store = stores.write(tmp_path / "s.db", [2])
    script, before = script_of(inspect(store, cleanup="prune")), sum(totals(store)[:2])
    printed = run_script(store, f"{script}select 'Waits ' || timeout from pragma_busy_timeout;")
    assert printed == f"Deleted {before - sum(totals(store)[:2])} rows.\nWaits 30000\n"


def test_the_wal_is_as_forecast(server, inspect):
    store = stores.write(stores.new_database(server), [25, 12, 12])
    found, position = inspect(store, cleanup="prune"), "select pg_current_wal_insert_lsn() - '0/0'"
    [(before,)] = execute(store, "vacuum analyze", "checkpoint", position)
    run_script(store, script_of(found))
    [(after,)] = execute(store, position)
    assert found.cleanup["wal_bytes"][0] == pytest.approx(float(after - before), rel=0.25)


def test_a_script_that_fails_its_rehearsal_is_not_handed_over(tmp_path, inspect, monkeypatch):
    store, needs = write_threads(tmp_path / "s.db", [Spec("delta", 1000)]), sql_cleanup._needs
    monkeypatch.setattr(sql_cleanup, "_needs", lambda d: needs(replace(d, has_version="false")))
    with pytest.raises(InputError, match="failed its rehearsal"):
        inspect(store, cleanup="prune")
    assert not list(tmp_path.rglob("cleanup.sql"))
