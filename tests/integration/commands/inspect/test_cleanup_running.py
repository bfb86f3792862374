"""The cleanup script at work: beside users who come back, when it is stopped, and under limits."""

import contextlib
import re
import sqlite3
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
import stores
from cleanup_property import duplicate, rows_by_thread
from cleanup_threads import chat, script_of, talk
from mixed_threads import Spec, restored, write_threads
from psycopg.conninfo import make_conninfo
from stores import days_ago, execute, is_postgres, new_database, open_saver, run_script, totals

from ckptbench.engine.reading import rehearsal

fresh, inspect = stores.fresh, stores.inspect
REFUSED = (sqlite3.IntegrityError, psycopg.IntegrityError)
KINDS = {
    "plain": (None, "async"),
    "plain at exit": (None, "exit"),
    "delta": (7, "sync"),
    "delta at exit": (7, "exit"),
}
EDIT = {"messages": ["edited"]}


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(rehearsal, "_FEWEST_A_BATCH", 20)
    monkeypatch.setattr(rehearsal, "_MOST_A_BATCH", 20)


def old_threads(store):
    """By thread, its graph's frequency, its durability, and a checkpoint that a prune deletes."""
    found = {}
    with open_saver(store) as saver, days_ago(100):
        for thread, (frequency, durability) in KINDS.items():
            graph = chat(saver, frequency)
            early = graph.get_state(talk(graph, thread, 1, durability=durability)).config
            talk(graph, thread, 8, durability=durability)
            found[thread] = frequency, durability, early
    return found


def test_a_run_from_a_deleted_checkpoint_fails_and_the_thread_is_kept(fresh, inspect):
    store = fresh()
    threads = old_threads(store)
    run_script(store, script_of(inspect(store, cleanup="prune")))
    with open_saver(store) as saver:
        for thread, (frequency, durability, early) in threads.items():
            graph = chat(saver, frequency)
            with pytest.raises(REFUSED, match="a cleanup has deleted"):
                graph.invoke(EDIT, early, durability=durability)
            config = talk(graph, thread, 1, durability=durability)
            assert len(graph.get_state(config).values["messages"]) == 20
    if is_postgres(store):  # As an Agent Server copies a thread.
        columns = "checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint, metadata"
        copy = f"select 'copy', {columns} from checkpoints where thread_id = 'plain'"
        execute(store, f"insert into checkpoints (thread_id, {columns}) {copy}")


def test_a_fork_from_a_checkpoint_whose_history_is_gone_fails_too(fresh, inspect):
    store = fresh()
    with open_saver(store) as saver:
        graph = chat(saver, 5)
        config = talk(graph, "two deltas", 8)
        whole = {
            s.config["configurable"]["checkpoint_id"]: s for s in graph.get_state_history(config)
        }
        run_script(store, script_of(inspect(store, cleanup="prune")))
        left = list(graph.get_state_history(config))
        partial = [
            s for s in left if s.values != whole[s.config["configurable"]["checkpoint_id"]].values
        ]
        assert 0 < len(partial) < len(left)
        for state in left:
            with pytest.raises(REFUSED) if state in partial else contextlib.nullcontext():
                graph.invoke(EDIT, state.config)


def test_without_the_guard_a_thread_that_began_again_is_reported_and_kept(fresh, inspect):
    store = fresh()
    threads = old_threads(store)
    script = script_of(inspect(store, cleanup="orphans+prune"), guarded=False)
    run_script(store, script)
    with open_saver(store) as saver:
        heads = {}
        for thread, (frequency, durability, early) in threads.items():
            graph = chat(saver, frequency)
            heads[thread] = graph.get_state({"configurable": {"thread_id": thread}})
            with days_ago(50):
                assert len(graph.invoke(EDIT, early, durability=durability)["messages"]) == 2
                talk(graph, thread, 2, durability=durability)
        assert inspect(store).facts.broken_threads == len(threads)
        printed = run_script(store, script)
        assert "Skipped 'plain' (rows are missing or damaged)." in printed
        assert "Deleted 0 rows." in printed
        for thread, (frequency, *_) in threads.items():  # The manual's repair.
            graph = chat(saver, frequency)
            with days_ago(40):
                repaired = graph.update_state(heads[thread].config, None)
            assert graph.get_state(repaired).values == heads[thread].values
    assert inspect(store).facts.broken_threads == 0


@pytest.mark.parametrize("guarded", [True, False])
def test_a_run_that_read_a_thread_before_it_expired_fails_or_is_reported(fresh, inspect, guarded):
    store = fresh()
    threads = old_threads(store)
    with open_saver(store) as saver, contextlib.ExitStack() as stack:
        talk(chat(saver), "recent", 1)
        script, runs, lost = script_of(inspect(store, cleanup="retention:90d"), guarded), [], set()
        for thread, (frequency, *_) in threads.items():
            graph, config = chat(saver, frequency), {"configurable": {"thread_id": thread}}
            run = graph.stream(EDIT, config, stream_mode="values", durability="exit")
            next(stack.enter_context(contextlib.closing(run)))
            runs.append((thread, graph, config, run))
        run_script(store, script)
        for thread, graph, config, run in runs:
            with pytest.raises(REFUSED) if guarded else contextlib.nullcontext():
                *_, returned = run
                if graph.get_state(config).values != returned:
                    lost.add(thread)
    assert bool(lost) != guarded
    assert set(inspect(store).threads.query("broken == 1")["thread_id"]) == lost


@contextlib.contextmanager
def held_after_deciding(store, script):
    """The block runs once the script has decided on the thread, and before it commits."""
    if not is_postgres(store):
        deletes = script.index("insert into cleanup_delete values")
        with contextlib.closing(sqlite3.connect(store)) as connection:
            connection.executescript(script[:deletes])
            yield
            connection.executescript(script[deletes:])
        return
    execute(
        store,
        """create function hold() returns trigger language plpgsql set lock_timeout = 0 as $$ begin
           perform pg_advisory_xact_lock(1); return null; end $$""",
        "create trigger hold after delete on checkpoints execute function hold()",
    )
    with ThreadPoolExecutor() as pool, psycopg.connect(store, autocommit=True) as holder:
        holder.execute("select pg_advisory_lock(1)")
        running = pool.submit(run_script, store, script)
        waiting = "select from pg_locks where locktype = 'advisory' and not granted"
        while not (holder.execute(waiting).fetchall() or running.done()):
            time.sleep(0.02)
        yield
    running.result()


@pytest.mark.parametrize("change", ["retention:90d", "prune"])
def test_a_user_who_comes_back_in_the_middle_of_a_batch_loses_nothing(fresh, inspect, change):
    store = fresh()
    with open_saver(store) as saver:
        graph = chat(saver)
        with days_ago(100):
            early = graph.get_state(talk(graph, "back", 2)).config
            config = talk(graph, "back", 2)
        with held_after_deciding(store, script_of(inspect(store, cleanup=change))):
            state = graph.invoke(EDIT, early if change == "prune" else config)
        assert graph.get_state(config).values == state
        assert len(graph.get_state(early).values["messages"]) == 4


def test_a_checkpoint_that_is_not_committed_yet_keeps_its_thread(server, inspect, small_batches):
    store = new_database(server)
    with open_saver(store) as saver:
        graph = chat(saver)
        with days_ago(100):
            config = talk(graph, "back", 1)
        found = inspect(store, cleanup="retention:90d")
        run_script(store, (found.folder / "guard.sql").read_text())
        with saver.conn.transaction():
            state = graph.invoke(EDIT, config)
            assert "Skipped 'back' (is being written)." in run_script(store, script_of(found))
        assert graph.get_state(config).values == state


def test_a_script_that_is_stopped_leaves_threads_sound_and_goes_on(fresh, inspect, small_batches):
    specs = [Spec("a", None, history="forked", turns=8), Spec("b", 1, history="replayed")]
    store = write_threads(fresh(), specs)
    found, states, before = inspect(store, cleanup="prune"), restored(store, specs), totals(store)
    script, [forecast] = script_of(found), found.what_if["logical_bytes"]
    if is_postgres(store):
        run_script(store, f"{script[: script.rindex(chr(10) + ':rounds_3')]}\n:rounds_0")
    else:
        run_script(
            store, script[: list(re.finditer("^insert into cleanup_del", script, re.M))[1].start()]
        )
    assert forecast < totals(store)[2] < before[2]
    assert restored(store, specs) == states
    printed = run_script(store, script)
    assert totals(store)[2] == forecast
    assert "rows deleted so far" in printed


@pytest.mark.sweep
def test_the_postgres_script_ends_under_a_statement_timeout(server, inspect, small_batches):
    """Each thread takes a fifth of the timeout, and one takes longer than all of it."""
    store = new_database(server)
    with open_saver(store) as saver:
        talk(chat(saver), "a", 1)
    duplicate(store, dict.fromkeys("bcdefg", "a"))
    script = script_of(inspect(store, cleanup="prune"))
    execute(
        store,
        """create function slow() returns trigger language plpgsql as $$ begin
           perform pg_sleep(case when old.thread_id = 'd' then 60 else 0.1 end);
           return old; end $$""",
        "create trigger slow before delete on checkpoints for each row execute function slow()",
    )
    printed = run_script(make_conninfo(store, options="-c statement_timeout=1s"), script)
    skipped = re.findall(r"Skipped '(.)' \(takes longer than statement_timeout", printed)
    left = [name for name, rows in rows_by_thread(store).items() if rows > 5]
    assert "d" in skipped
    assert sorted(left) == skipped != list("abcdefg")


def test_a_role_that_may_only_delete_is_told_of_the_guard(server, inspect):
    store, role = stores.write(new_database(server), [2]), f"cron_{uuid.uuid4().hex}"
    execute(
        store,
        f"create role {role} login",
        f"grant select, delete on all tables in schema public to {role}",
    )
    found = inspect(store, cleanup="prune")
    assert "run guard.sql" in run_script(make_conninfo(store, user=role), script_of(found))
    assert totals(store)[0] == 1
    assert "Installed the guard" in run_script(store, (found.folder / "guard.sql").read_text())
    assert "guard" not in run_script(make_conninfo(store, user=role), script_of(found))


@pytest.mark.sweep
def test_sqlite_needs_little_free_disk_and_then_returns_the_space(tmp_path, inspect):
    store, wal = tmp_path / "s.db", tmp_path / "s.db-wal"
    with open_saver(store) as saver:  # The app stays connected.
        talk(chat(saver, reply_bytes=4000), "first", 12)
        duplicate(store, dict.fromkeys(range(24), "first"))
        execute(store, "pragma wal_checkpoint(truncate)")
        found, size = inspect(store, cleanup="prune"), store.stat().st_size
        waits = "select 'Waits ' || timeout from pragma_busy_timeout;"
        printed = run_script(store, f"pragma secure_delete = on;\n{script_of(found)}{waits}")
        assert printed.endswith("rows.\nWaits 30000\n")
        assert totals(store)[0] == 25
        assert wal.stat().st_size < size / 40
        [reclaiming] = re.findall("`(.*)`", found.cleanup["reclaiming"][0])
        subprocess.run(["sqlite3", store, reclaiming], check=True)
        assert store.stat().st_size + wal.stat().st_size < size / 10


def test_the_wal_is_as_forecast(server, inspect):
    store = stores.write(new_database(server), [25, 12, 12])
    found, position = inspect(store, cleanup="prune"), "select pg_current_wal_insert_lsn() - '0/0'"
    [(before,)] = execute(store, "vacuum analyze", "checkpoint", position)
    run_script(store, script_of(found))
    [(after,)] = execute(store, position)
    assert found.cleanup["wal_bytes"][0] == pytest.approx(float(after - before), rel=0.25)


def test_fail_on_raises_an_alarm(tmp_path, inspect):
    store = stores.write(tmp_path / "s.db", [2], reducer="delta:100")
    size = totals(store)[3]
    assert not inspect(store, fail_on=f"broken,disk:{size}B").failed
    assert inspect(store, fail_on=["broken", f"disk:{size - 1}B"]).failed
    execute(store, "delete from writes")
    assert not inspect(store).failed
    found = inspect(store, fail_on="broken,disk:1GB")
    assert found.failed
    assert list(found.findings.query("kind == 'alarm'")["subject"]) == ["broken"]
