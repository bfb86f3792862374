"""What every backend must do. A new one is tested here as soon as it is listed."""

import contextlib
import importlib.metadata
import inspect
import operator
import re
from collections import Counter
from pathlib import Path
from typing import Annotated, TypedDict

import pytest
from conftest import assert_ok, missing
from langgraph.graph import START, StateGraph

from ckptbench.backends import BACKENDS, DATABASES, backend_at
from ckptbench.backends.reader import ThreadRange
from ckptbench.support.errors import Failure, InputError

RTT_MS = 20
every_database = pytest.mark.parametrize(
    "backend", [each.name for each in DATABASES], indirect=True
)


@pytest.fixture(scope="module", params=BACKENDS)
def backend(request):
    return BACKENDS[request.param]


@pytest.fixture(scope="module")
def stores(backend):
    if not any(importlib.metadata.distributions(name=backend.saver_package)):
        missing(backend.saver_package)
    with backend.stores(None) as stores:
        if stores.unavailable:
            missing(f"{backend.title} server: {stores.unavailable}")
        yield stores


@pytest.fixture
def store(stores):
    with stores.open() as store:
        yield store


@pytest.fixture
def saver(backend, store):
    opener = backend.saver()
    with opener.open(store.address, False) as saver:
        opener.set_up(saver, store.address, lambda result: result)
        store.begin()
        yield saver


class State(TypedDict):
    log: Annotated[list, operator.add]


def play(saver, store, sizes):
    """Each turn appends a text of its size, to one of two threads in turn."""
    builder = StateGraph(State).add_node("node", lambda _: {}).add_edge(START, "node")
    graph = builder.compile(checkpointer=saver)
    for turn, size in enumerate(sizes):
        graph.invoke({"log": ["x" * size]}, {"configurable": {"thread_id": f"t{turn % 2}"}})
        store.end_turn()


def test_the_declared_package_holds_the_saver(backend, saver):
    package = importlib.metadata.distribution(backend.saver_package)
    files = {Path(package.locate_file(file)) for file in package.files}
    assert Path(inspect.getfile(type(saver))) in files


def test_a_pool_is_given_or_refused(backend, store, saver):
    def give():
        return backend.saver().give_pool(saver, store.address, 2, False, lambda result: result)

    if backend.pools:
        with give() as pool:
            play(saver, store, [10])
            assert pool.get_stats()["requests_num"] >= 3
    else:
        with pytest.raises(Failure, match="no pool"):
            give()


@every_database
def test_each_row_is_given_once_with_the_turn_that_wrote_it(store, saver):
    def inputs():
        rows = list(store.new_rows())
        assert {row.table for _, row in rows} == set(store.tables)
        saved = Counter(turn for turn, row in rows if row.table == "checkpoints")
        assert set(saved.values()) == {3}
        written = [(turn, row) for turn, row in rows if row.table == "writes"]
        return [(turn, round(row.logical, -2)) for turn, row in written if row.channel == "log"]

    play(saver, store, [1000, 2000, 3000])
    assert sorted(inputs()) == [(0, 1000), (1, 2000), (2, 3000)]
    play(saver, store, [4000])
    assert inputs() == [(3, 4000)]
    assert sum(row.table == "checkpoints" for row in store.all_rows()) == 12
    assert store.used_bytes() >= sum(row.stored for row in store.all_rows())


@every_database
def test_a_users_store_reads_as_the_scratch_store_does_page_by_page(backend, store, saver):
    play(saver, store, [100, 200, 300])
    store.disk_use()  # It brings the files up to date.
    assert backend_at(store.address.target) is backend
    found = backend.user_store(store.address.target, None)
    with contextlib.closing(found.open()) as reader:
        assert reader.thread_counts(None, 1) == [("t0", 6)]
        assert reader.thread_counts("t0", 5) == [("t1", 3)]
        rows = []
        for table in reader.tables:
            page = reader.page(table, ThreadRange(), None, 2)
            rows += page.rows
            while page.resume_after:
                page = reader.page(table, ThreadRange(), page.resume_after, 2)
                rows += page.rows
        assert sorted(row[:5] for row in rows) == sorted(row[:5] for row in store.all_rows())
        for bounds in (ThreadRange(after="t0"), ThreadRange(only="t1")):
            assert [row.thread for row in reader.page("checkpoints", bounds, None, 9).rows] == [
                "t1"
            ] * 3
        writes = [row for row in rows if row.table == "writes"]
        assert list(map(len, reader.payloads(writes))) == [row.logical for row in writes]


@every_database
def test_what_is_no_store_is_refused(backend, store):
    with pytest.raises(InputError):
        backend.user_store(store.address.target, None)


@pytest.fixture(scope="module")
def fleet(backend, stores, measure):
    threads = 24 if backend.is_database else 1
    run = measure("chat", backend=backend.name, turns=6, threads=threads, reducer="plain,delta:100")
    assert_ok(run)
    return run


@every_database
def test_the_disk_model_gives_the_disk_that_was_measured(backend, fleet):
    modelled = fleet.growth.groupby("case_id")["page_bytes"].sum()
    modelled += backend.disk_model().empty_bytes / 2  # Each file's last pages are part filled.
    measured = fleet.summary.set_index("case_id").eval("disk_bytes * threads")
    assert dict(modelled) == pytest.approx(dict(measured), rel=0.06)


def test_wal_is_reported_only_where_there_is_one(backend, fleet):
    has_wal = bool((model := backend.disk_model()) and model.wal)
    assert set(fleet.summary["wal_bytes"].notna()) == {has_wal}
    if not has_wal:
        assert not re.search("WAL|VACUUM", fleet.markdown())


def test_a_delay_is_applied_or_refused(backend, stores, measure):
    grid = {"backend": backend.name, "turns": 1, "reducer": "plain", "rtt": f"{RTT_MS}ms"}
    if backend.delays:
        [row] = measure("chain", set="nodes=1", **grid).summary.itertuples()
        assert row.rtt_ms == RTT_MS <= row.restore_p50_ms
    else:
        with pytest.raises(InputError, match="--rtt"):
            measure("chain", **grid)


def test_a_compression_is_applied_or_refused(backend, stores, measure):
    grid = {"backend": backend.name, "turns": 6, "reducer": "plain"}
    others = {name for each in DATABASES for name in each.compressions} | {"rar"}
    for name in others - set(backend.compressions):
        with pytest.raises(InputError, match="--compression"):
            measure("chat", compression=name, **grid)
    if backend.compressions:
        rows = measure("chat", compression=backend.compressions, **grid).summary
        assert tuple(rows["compression"]) == backend.compressions
        kept = sorted(rows["stored_bytes"] / rows["logical_bytes"])
        assert min(map(operator.truediv, kept[1:], kept)) > 1.005
