"""`broken` against what LangGraph really restores once rows are gone."""

import os
from random import Random

import pytest
import stores
from cleanup_property import duplicate
from langgraph.types import Command
from mixed_threads import Spec, config_of, graph_of, restored, write_threads
from stores import execute, is_postgres, open_saver, tables_of

fresh, inspect = stores.fresh, stores.inspect
COPIES = int(os.environ.get("BROKEN_COPIES", 12))
KEYS = {
    "checkpoints": "checkpoint_id",
    "writes": "checkpoint_id || task_id || idx",
    "checkpoint_writes": "checkpoint_id || task_id || idx",
    "checkpoint_blobs": "channel || version",
}
SPECS = [
    Spec(f"{frequency}-{durability}-{history}", frequency, durability, history)
    for frequency, history in ((None, "edited"), (4, "forked"), (11, "migrated"), (1000, "edited"))
    for durability in ("sync", "exit")
]


def delete_at_random(store, spec, thread, rng):
    """Rows of the root graph, but never its head, without which it is just an earlier thread."""
    table, root = rng.choice(tables_of(store)), "checkpoint_ns = ''"
    own = f"from {table} where thread_id = '{spec.id}' and {root}"
    if spec.durability == "exit" and "writes" in table:
        # `exit` leaves no trace of how many tasks ran side by side, so their loss cannot be told.
        own += " and task_path not like '%push%' and task_path not like '%call'"
        own += " and task_path not like '%remember'"
    keys = [key for (key,) in execute(store, f"select {KEYS[table]} {own} order by 1")]
    keys = keys[:-1] if table == "checkpoints" else keys
    for key in rng.sample(keys, min(len(keys), rng.choice([1, 1, 2, 4]))):
        yield f"delete {own.replace(spec.id, thread)} and {KEYS[table]} = '{key}'"


@pytest.mark.parametrize("then_prune", [False, pytest.param(True, marks=pytest.mark.sweep)])
def test_broken_is_what_a_restore_shows(fresh, inspect, then_prune):
    store, rng = fresh(), Random(0)
    if then_prune and not is_postgres(store):
        pytest.skip("SQLite's saver has no prune")
    write_threads(store, SPECS)
    whole, statements, copies = restored(store, SPECS), [], {}
    for spec in SPECS:
        for number in range(COPIES):
            copy = spec._replace(id=f"{spec.id}-{number}")
            copies[copy] = whole[spec.id]
            statements += delete_at_random(store, spec, copy.id, rng)
    duplicate(store, {copy.id: copy.id.rpartition("-")[0] for copy in copies})
    execute(store, "begin", *statements, "commit")
    if then_prune:
        with open_saver(store) as saver:
            saver.prune([copy.id for copy in copies])
    now = restored(store, list(copies))
    differs = {copy.id for copy, state in copies.items() if now[copy.id] != state}
    found = inspect(store)
    flagged = set(found.threads.query("broken == 1")["thread_id"])
    assert (sorted(flagged - differs), sorted(differs - flagged)) == ([], [])
    assert len(copies) / 10 < len(differs) == found.facts.broken_threads < len(copies)


def test_a_delta_thread_that_was_resumed_is_not_broken(fresh, inspect):
    specs = [Spec(each, 1000, each, "resumed", "questions in root") for each in ("sync", "exit")]
    store = write_threads(fresh(), specs)
    with open_saver(store) as saver:
        for spec in specs:
            graph_of(saver, 1000).invoke(Command(resume="yes"), config_of(spec), durability=spec.id)
    # One real task id in 65,536 starts as those that `exit` makes up do.
    execute(
        store,
        f"""update {tables_of(store)[1]} set task_id = '00009999' || substr(task_id, 9)
            where thread_id = 'sync' and task_path like '%first'""",
    )
    assert list(inspect(store).threads["broken"]) == [0, 0]
