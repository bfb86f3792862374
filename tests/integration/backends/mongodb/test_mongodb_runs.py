"""Measuring on MongoDB: true bytes, clear errors, and nothing left behind."""

# ruff: noqa: F811 (The fixtures are imported.)

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from conftest import INPUTS, assert_ok, run_notebook
from mongodb_stores import PASSWORD, mongod  # noqa: F401

import ckptbench
from ckptbench.backends import BACKENDS
from ckptbench.support.errors import InputError

HOLD_STORES = """
import sys, time
from ckptbench.backends import BACKENDS

servers = [BACKENDS["mongodb"].stores(url) for url in (None, sys.stdin.read())]
stores = [each.open() for each in servers]
print("open", flush=True)
time.sleep(600)
"""


@pytest.mark.sweep
def test_the_bytes_are_those_of_the_hand_written_loop(measure, hand_written_loop, mongod):
    grid = {"turns": "30", "reducer": "as-is,delta:20", "backend": "mongodb"}
    loop = hand_written_loop(INPUTS / "chat.py", **grid, mongodb_url=mongod.url())
    run = measure(INPUTS / "chat.py", mongodb_url=mongod.url(), **grid)
    assert_ok(run)
    for column, error in ("checkpoints", 0), ("logical_bytes", 0.005), ("disk_bytes", 0.05):
        assert list(run.summary[column]) == pytest.approx(list(loop[column]), rel=error)
    assert set(run.summary["compression"]) == {"snappy"}
    assert not mongod.scratch_databases()
    assert "WAL" not in run.markdown()
    assert not any(PASSWORD[3:] in file.read_text() for file in run.folder.iterdir())


@pytest.fixture(scope="module")
def pair(measure, mongod):
    return measure("chat", turns="3,6", threads=3, reducer="plain", backend="sqlite,mongodb")


def test_the_range_allows_for_other_orders_of_writing(pair, tmp_path, no_reports):
    load = {"threads_per_day": 1000, "retention": "30d", "lengths": 6}
    sized = ckptbench.size(pair, **load, out=tmp_path / "size", quiet=True)
    above = sized.table.set_index("backend").eval("disk_bytes_high / disk_bytes")
    assert above["mongodb"] / above["sqlite"] == pytest.approx(1.6, rel=0.1)
    assert "compresses neighbouring documents" in sized.markdown()
    assert not any("WAL" in section.heading for section in sized.page().sections)


def test_delta_is_measured_and_not_advised(measure, mongod, tmp_path, no_reports):
    run = measure("chat", turns=16, reducer="plain,delta:100", backend="mongodb")
    remedy = run.findings.set_index("kind")["remedy"]["growth"]
    assert remedy.startswith("Keep `plain`") and "delta_parallel_order" in remedy
    load = {"threads_per_day": 10**6, "retention": "30d", "lengths": 16}
    sized = ckptbench.size(run, **load, out=tmp_path / "size", quiet=True)
    plain, delta = sized.table["logical_bytes"]
    assert delta < plain / 2 and list(sized.advice["reducer"]) == ["plain"]
    assert "delta_parallel_order" in sized.markdown()


def test_the_notebook_runs(pair):
    assert len(run_notebook("9-databases", pair.folder)) == 1


def test_a_document_that_the_saver_changes_is_counted_at_its_new_size(mongod):
    backend, config = BACKENDS["mongodb"], {"thread_id": "t", "checkpoint_ns": ""}
    with (
        backend.stores(mongod.url()) as stores,
        stores.open() as store,
        backend.saver().open(store.address, False) as saver,
    ):
        for size in (100, 5000):
            place = {"configurable": config | {"checkpoint_id": "c"}}
            saver.put_writes(place, [("__interrupt__", b"x" * size)], "task")
            store.end_turn()
            assert [row.logical for _, row in store.new_rows()] == [size]
        assert not list(store.new_rows())


def test_an_app_that_builds_its_own_saver_is_measured_without_connecting(
    measure, write_graph, mongod
):
    own = f"""
        from langgraph.checkpoint.mongodb import MongoDBSaver
        from pymongo import MongoClient
        graph = graph.compile(MongoDBSaver(MongoClient({mongod.url()!r}), "production"))
    """
    run = measure(write_graph(after=own), turns=2, reducer="as-is", backend="mongodb,sqlite")
    assert_ok(run)
    assert list(run.summary["checkpoints"]) == [6, 6]
    assert "production" not in mongod.root.list_database_names()


def test_a_server_that_cannot_be_used_is_refused_with_the_cause(mongod, tmp_path):
    absent = f"mongodb://root:{PASSWORD[3:]}@%2Ftmp%2F{tmp_path.name}%2Fnone.sock"
    causes = {
        mongod.url(password=f"{PASSWORD}x"): "refused the login",
        mongod.url("reader"): "readWriteAnyDatabase",
        f"{absent}/?serverSelectionTimeoutMS=50": "cannot reach",
    }
    for url, cause in causes.items():
        with pytest.raises(InputError, match=cause) as caught, BACKENDS["mongodb"].stores(url) as s:
            _ = s.facts
        assert PASSWORD[3:] not in str(caught.value)
    assert not mongod.scratch_databases()


@pytest.mark.parametrize(
    "url",
    [
        "mongodb://",
        "postgresql://app:s3cr3tpart@localhost/db",
        "mongodb://app:12/s3cr3tpart@localhost",
        "mongodb://app:x@s3cr3tpart@localhost/db",
        "mongodb://app:x?s3cr3tpart@localhost/db",
        "mongodb://app:x:s3cr3tpart@localhost/db",
        "mongodb://app:s3cr3tpart@localhost:port/db",
        "mongodb://app:s3cr3tpart@localhost/db?sslmode=require",
    ],
)
def test_a_malformed_url_is_refused_before_any_connection_and_not_quoted(url):
    with pytest.raises(InputError, match="malformed") as caught:
        BACKENDS["mongodb"].stores(url)
    assert "s3cr3t" not in str(caught.value)


def test_without_a_server_the_remedy_is_named(measure, monkeypatch, tmp_path):
    monkeypatch.setenv("CKPTBENCH_MONGODB_BIN", str(tmp_path))
    with pytest.raises(InputError, match="put mongod on the PATH"):
        measure("chat", backend="mongodb")
    with pytest.raises(InputError, match="add --backend mongodb"):
        measure("chat", backend=None, mongodb_url="mongodb://%2Ftmp%2Fnone.sock")


def test_a_killed_run_leaves_no_server_folder_or_database(mongod):
    def commands():
        files = Path("/proc").glob("[0-9]*/cmdline")
        return subprocess.run(["cat", *files], capture_output=True).stdout.decode(errors="replace")

    with tempfile.TemporaryDirectory() as folder:

        def left():
            return list(Path(folder).iterdir()), mongod.scratch_databases(), folder in commands()

        with subprocess.Popen(
            [sys.executable, "-c", HOLD_STORES],
            env=os.environ | {"TMPDIR": folder},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as host:
            try:
                host.stdin.write(mongod.url("writer"))
                host.stdin.close()
                assert host.stdout.readline() == "open\n"
                assert all(left())
                assert PASSWORD[3:] not in commands()
            finally:
                host.kill()
        for _ in range(600):
            if not any(left()):
                break
            time.sleep(0.1)
        assert not any(left())


@pytest.mark.postgres
def test_each_backend_of_a_run_takes_its_own_compression(measure, mongod):
    grid = {"backend": "sqlite,postgres,mongodb", "compression": "lz4,zstd", "reducer": "plain"}
    rows = measure("append", turns=1, **grid).summary
    found = sorted(zip(rows["backend"], rows["compression"], strict=True))
    assert found == [("mongodb", "zstd"), ("postgres", "lz4"), ("sqlite", "")]
