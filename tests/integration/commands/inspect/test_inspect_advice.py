"""Stores that are not as the saver made them: none may lead to advice that does harm."""

import uuid

import pytest
import stores
from conftest import INPUTS
from langgraph.checkpoint.base.id import uuid6
from psycopg.conninfo import make_conninfo
from stores import execute, new_database, states, thread_id, totals, write

from ckptbench import InputError
from ckptbench.analysis.store.causes import FREE_SPACE, ORPHANS
from ckptbench.backends.saved_fields import MetadataReader
from ckptbench.engine.reading import batches
from ckptbench.report.inspect.findings import cause_shares

fresh, inspect = stores.fresh, stores.inspect
TABLES = ("checkpoints", "checkpoint_blobs", "checkpoint_writes")
UUID_COLUMNS = (INPUTS / "faults" / "uuid_columns.sql").read_text()


def causes(found):
    return dict(zip(found.causes["cause"], found.causes["logical_bytes"], strict=True))


def run_script(store, found):
    assert "--cleanup orphans" in found.causes.set_index("cause")["remedy"][ORPHANS]
    stores.run_script(store, (found.folder / "cleanup.sql").read_text())


def forget(store, seed, keep, table="checkpoints"):
    """As a hand-made retention job does: all of a thread's checkpoints but the newest go."""
    own = f"from {table} where thread_id = '{thread_id(seed)}'"
    newest = f"select checkpoint_id {own} order by 1 desc limit {keep}"
    execute(store, f"delete {own} and checkpoint_id not in ({newest})")


def test_uuid_columns_read_as_text_columns_do(server, inspect, monkeypatch):
    monkeypatch.setattr(batches, "_FIRST_ROWS", 7)
    store = write(new_database(server), [6, 3, 1], "subgraph")
    execute(store, UUID_COLUMNS)
    stock, found = (inspect(store, schema=s, what_if="exit") for s in ("public", "agentserver"))
    assert found.facts.logical_bytes == totals(store)[2]
    assert found.threads.equals(stock.threads)
    assert causes(found) == causes(stock)
    assert found.facts.damaged_rows == 0
    assert len({(each.folder / "profile.toml").read_text() for each in (stock, found)}) == 1
    assert inspect(store, schema="agentserver", thread=thread_id(1)).threads["turns"][0] == 3

    forget(store, 0, 1, "agentserver.checkpoints")
    run_script(store, inspect(store, schema="agentserver", cleanup="orphans"))
    assert ORPHANS not in causes(inspect(store, schema="agentserver"))


def test_number_ids_and_partitions_are_read(server, inspect):
    store = write(new_database(server), [3, 2])
    logical = totals(store)[2]
    execute(store, "create schema parts")
    for table in TABLES:
        execute(
            store,
            f"alter table {table} alter thread_id type bigint using hashtext(thread_id)",
            f"create table parts.{table} (like {table} including all) partition by hash(thread_id)",
            f"create table parts.{table}_0 partition of parts.{table} "
            "for values with (modulus 1, remainder 0)",
            f"insert into parts.{table} select * from {table}",
        )
    found = inspect(store, schema="parts")
    sizes = " + ".join(f"pg_total_relation_size('parts.{table}_0')" for table in TABLES)
    assert (found.facts.logical_bytes, sorted(found.threads["turns"])) == (logical, [2, 3])
    assert [(found.facts.disk_bytes,)] == execute(store, f"select {sizes}")


def test_an_error_of_ours_is_not_damage(tmp_path, inspect, monkeypatch):
    store = write(tmp_path / "s.db", [2])
    monkeypatch.setattr(MetadataReader, "read", lambda *_: len(None))
    with pytest.raises(TypeError):
        inspect(store)


def test_nan_in_metadata_is_not_damage(tmp_path, inspect):
    store = write(tmp_path / "s.db", [2])
    execute(store, """update checkpoints set metadata = '{"t": NaN,' || substr(metadata, 2)""")
    found = inspect(store, cleanup="prune")
    assert (found.facts.damaged_rows, found.threads["turns"][0]) == (0, 2)
    stores.run_script(store, (found.folder / "cleanup.sql").read_text())
    assert totals(store)[0] == 1


def test_a_damaged_checkpoint_makes_no_orphans_and_many_are_refused(fresh, inspect):
    store = write(fresh(), [4])
    spoil = "update checkpoints set checkpoint = '{}'"
    execute(store, f"{spoil} where checkpoint_id = (select max(checkpoint_id) from checkpoints)")
    found = inspect(store)
    assert found.facts.damaged_rows == 1
    assert ORPHANS not in causes(found)
    execute(store, spoil)
    with pytest.raises(InputError, match="12 of the store's 12 checkpoints cannot be read"):
        inspect(store)


@pytest.mark.parametrize("table", TABLES)
def test_row_security_is_refused(server, inspect, table):
    store, role = write(new_database(server), [2, 1]), f"reader_{uuid.uuid4().hex}"
    execute(
        store,
        f"create role {role} login in role pg_read_all_data",
        f"alter table {table} enable row level security",
        f"create policy one on {table} using (thread_id = '{thread_id(0)}')",
    )
    with pytest.raises(InputError, match=f"row-level security hides rows of {table} "):
        inspect(make_conninfo(store, user=role))
    execute(store, f"alter role {role} bypassrls")
    assert inspect(make_conninfo(store, user=role)).facts.logical_bytes == totals(store)[2]


def test_only_space_that_a_vacuum_returns_is_called_free(server, inspect):
    store = write(new_database(server), [20, 20])
    noise = "(select string_agg(md5(checkpoint_id || n), '') from generate_series(1, 500) n)"
    execute(store, "create index on checkpoints using gin (checkpoint)")
    execute(store, *["create index on checkpoint_writes (task_id, checkpoint_id)"] * 20)
    assert FREE_SPACE not in causes(inspect(store))
    execute(store, "alter table checkpoints add notes text")
    execute(store, f"update checkpoints set notes = {noise}", "vacuum full checkpoints")
    assert FREE_SPACE not in causes(inspect(store))

    execute(store, "alter table checkpoints drop notes", *(f"delete from {t}" for t in TABLES))
    found, before = inspect(store), totals(store)[3]
    execute(store, f"vacuum full {', '.join(TABLES)}")
    assert 0 < causes(found)[FREE_SPACE] <= before - totals(store)[3]
    assert 0.15 < cause_shares(found)["share"].max() <= 1


@pytest.mark.parametrize("reducer", ["plain", "delta:4"])
def test_the_advice_on_orphans_removes_them_and_no_thread_changes(fresh, inspect, reducer):
    store, seeds = write(fresh(), [4, 4, 3, 3], "subgraph", reducer), range(4)
    forget(store, 0, keep=0)
    if reducer == "plain":
        forget(store, 1, keep=2)  # A live thread that also holds orphans.
    found = inspect(store, cleanup="orphans")
    before = states(store, seeds, "subgraph", reducer), totals(store)[2]
    run_script(store, found)
    assert states(store, seeds, "subgraph", reducer) == before[0]
    assert all(before[0][1:])
    assert totals(store)[2] == before[1] - causes(found)[ORPHANS]
    after = inspect(store)
    assert ORPHANS not in causes(after)
    assert not (after.folder / "cleanup.sql").exists()


def test_the_advice_keeps_writes_in_flight_and_those_of_a_broken_delta(fresh, inspect):
    store = write(fresh(), [3, 3], reducer="delta:100")
    forget(store, 0, keep=1)
    found, before = inspect(store, cleanup="orphans"), totals(store)
    writes = "checkpoint_writes" if "host=" in str(store) else "writes"
    last = f"(select max(checkpoint_id) from {writes})"
    execute(store, f"update {writes} set checkpoint_id = '{uuid6()}' where checkpoint_id = {last}")
    stores.run_script(store, (found.folder / "cleanup.sql").read_text())
    assert totals(store)[:3] == before[:3]
