"""LangGraph judges a cleanup: each thread must go on, in every way, as an untouched copy does."""

import collections
import sqlite3
from random import Random

import psycopg
from langgraph.types import Command
from mixed_threads import FAILED, PAUSED, config_of, graph_of, restored, view, write_turns
from stores import copy_of, execute, is_postgres, open_saver, run_script, tables_of, totals

import ckptbench

_TURN = {"log": ["again"], "ending": "done"}
_GONE = ({}, (), [])


def rows_by_thread(target):
    query = " union all ".join(f"select thread_id from {table}" for table in tables_of(target))
    return dict(execute(target, f"select thread_id, count(*) from ({query}) t group by 1"))


def duplicate(target, copies):
    """Copy threads' rows, by their new ids and their old. A cleanup's guard is set aside."""
    if is_postgres(target):
        first, last = "set session_replication_role = replica", []
    else:
        first = "drop trigger if exists ckptbench_guard"
        last = [
            s for (s,) in execute(target, "select sql from sqlite_master where type = 'trigger'")
        ]
    pairs = ", ".join(f"('{new}', '{old}')" for new, old in copies.items())
    statements = []
    for table in tables_of(target):
        statements += [
            f"""create temp table one as with pairs (new_id, old_id) as (values {pairs})
                select {table}.*, new_id from {table} join pairs on thread_id = old_id""",
            "update one set thread_id = new_id",
            "alter table one drop new_id",
            f"insert into {table} select * from one",
            "drop table one",
        ]
    execute(target, first, *statements, *last)


def _resume(graph, config, durability):
    waits = graph.get_state(config).interrupts
    answers = Command(resume={each.id: "yes" for each in waits}) if waits else None
    graph.invoke(answers, config, durability=durability)


def _replay(graph, config, durability):
    graph.invoke(None, config, durability=durability)


def _new_input(graph, config, durability):
    graph.invoke(_TURN | {"nested": False}, config, durability=durability)


def _edit(graph, config, durability):
    edit = {"log": ["edit"], "ending": "done", "nested": False}
    graph.invoke(None, graph.update_state(config, edit, as_node="gather"), durability=durability)


def _in_subgraph(graph, config, durability):
    """From the checkpoint at which the innermost subgraph has stopped."""
    state = graph.get_state(config, subgraphs=True)
    while inner := [task.state for task in state.tasks if task.state]:
        state = inner[-1]
    graph.invoke(None, state.config, durability=durability)


WAYS = (_resume, _replay, _new_input, _edit, _in_subgraph)


def _go_on(saver, spec, checkpoint, way, durability):
    """What it restores then, and after a turn that shows what each subgraph remembers."""
    graph, config = graph_of(saver, spec.frequency), config_of(spec)
    before = view(graph, config)[0]
    try:
        way(graph, config_of(spec, checkpoint), durability)
    except (sqlite3.IntegrityError, psycopg.IntegrityError) as error:
        assert "ckptbench_guard" in str(error)
        assert view(graph, config)[0] == before
        return "refused"
    then = view(graph, config)
    graph.invoke(_TURN | {"nested": True}, config, durability="exit")
    return then, view(graph, config)


def _trials(store, spec, turns, kept_turns, rng, count):
    """Each is a checkpoint, whether the cleanup promises it, and a way to go on from it."""
    own = f"thread_id = '{spec.id}' and checkpoint_ns = ''"
    ids = [id_ for (id_,) in execute(store, f"select checkpoint_id from checkpoints where {own}")]
    promised = {max(ids)}
    if kept_turns:
        base, after = turns[-min(kept_turns, len(turns))]
        promised = {id_ for id_ in ids if id_ == base or id_ > (after or "")}
    at_head = [(at, True, way) for at in (None, max(ids)) for way in WAYS]
    earlier = [
        (at, at in promised, rng.choice((_replay, _new_input, _edit)))
        for group in (sorted(promised)[:1], sorted(promised), sorted({*ids} - promised))
        for at in rng.sample(group, min(len(group), 3))
    ]
    return [
        trial for group in (at_head, earlier) for trial in rng.sample(group, min(count, len(group)))
    ]


def judge(fresh, folder, specs, keep, seed, trials, serde=None):
    """`keep` is the turns to keep, or None for a prune. Gives how often each outcome came up."""
    rng, store = Random(seed), fresh()
    turns, untouched = write_turns(store, specs, serde), copy_of(store, fresh())
    *_, left_out, excepted = (spec.id for spec in specs)
    (folder / "only.txt").write_text("\n".join(f"*{s.id[1:]}" for s in specs if s.id != left_out))
    (folder / "except.txt").write_text(excepted)
    found = ckptbench.inspect(
        store,
        cleanup=f"{f'keep:{keep}' if keep else 'prune'}+orphans+retention:90d",
        only=folder / "only.txt",
        except_=folder / "except.txt",
        out=folder / "audit",
        quiet=True,
    )
    [forecast], [cleanup] = found.what_if.itertuples(), found.cleanup.itertuples()
    assert (found.facts.broken_threads, cleanup.unforecast_bytes, cleanup.left_out) == (0, 0, "")
    if not serde:
        paused = set(found.threads.query("paused == 1")["thread_id"])
        assert {s.id for s in specs if s.ending in PAUSED} <= paused
        assert not paused & {s.id for s in specs if s.ending == "done"}

    script, before = (found.folder / "cleanup.sql").read_text(), rows_by_thread(store)
    run_script(store, script)
    after = rows_by_thread(store)
    assert totals(store)[2] == forecast.logical_bytes == cleanup.rehearsed_bytes_left
    assert (after[left_out], after[excepted]) == (before[left_out], before[excepted])
    assert "Deleted 0 rows." in run_script(store, script)
    for spec in specs[:-2]:
        if spec.age_days < 90 or spec.ending in PAUSED:
            assert spec.id in after, spec
        elif spec.ending not in FAILED[1:] and not serde:  # Another subgraph may have been cut off.
            assert spec.id not in after, spec
    kept = [spec for spec in specs if spec.id in after]
    expected = {spec.id: _GONE for spec in specs} | restored(untouched, kept, serde)
    assert restored(store, specs, serde) == expected
    assert ckptbench.inspect(store, out=folder / "after", quiet=True).facts.broken_threads == 0

    cases = [
        (spec, spec._replace(id=f"{spec.id} trial {number}"), *trial)
        for spec in kept
        if after[spec.id] < before[spec.id]
        for number, trial in enumerate(_trials(untouched, spec, turns[spec.id], keep, rng, trials))
    ]
    for each in (store, untouched) if cases else ():
        duplicate(each, {copy.id: spec.id for spec, copy, *_ in cases})
    outcomes = collections.Counter()
    with open_saver(store) as cleaned, open_saver(untouched) as whole:
        cleaned.serde = whole.serde = serde or whole.serde
        for _, copy, checkpoint, promised, way in cases:
            trial = copy, checkpoint, way, rng.choice(["sync", "async", "exit"])
            if (
                way is _replay
                and not promised
                and not cleaned.get_tuple(config_of(copy, checkpoint))
            ):
                continue  # LangGraph itself refuses to start with neither an input nor a state.
            outcome = _go_on(cleaned, *trial)
            if promised or outcome != "refused":
                assert outcome == _go_on(whole, *trial), trial
            outcomes["refused" if outcome == "refused" else "same"] += 1
    return outcomes
