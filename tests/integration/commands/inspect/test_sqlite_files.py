"""SQLite files as people really have them: copied, crashed, damaged or old."""

import contextlib
import os
import pwd
import shutil
import sqlite3
import tempfile
from pathlib import Path
from random import Random

import pytest
import stores
from stores import execute, open_saver, totals, write

from ckptbench import InputError

inspect = stores.inspect


def copy_with(store, suffix):
    (folder := store.parent / "copy").mkdir()
    for each in ("", suffix):
        shutil.copy(f"{store}{each}", folder)
    return folder / store.name


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize("more", [[2], None])
def test_a_copy_with_its_wal_is_read_and_left_as_it_is(tmp_path, inspect, more):
    store = write(tmp_path / "s.db", [3])
    with open_saver(store):
        copy = copy_with(write(store, more) if more else store, "-wal")
    before = contents(copy.parent)
    assert inspect(copy, cleanup="prune").facts.logical_bytes == totals(store)[2]
    assert contents(copy.parent) == before


@contextlib.contextmanager
def bound_by_permissions():
    """Root may write anywhere."""
    user = os.geteuid()
    os.seteuid(user or pwd.getpwnam("nobody").pw_uid)
    try:
        yield
    finally:
        os.seteuid(user)


def test_a_copy_with_its_wal_is_read_in_a_read_only_folder(inspect):
    with tempfile.TemporaryDirectory() as name:  # Other users cannot enter pytest's folders.
        folder = Path(name)
        store = write(folder / "s.db", [3])
        with open_saver(store):
            copy = copy_with(write(store, [2]), "-wal")
        inspect(store)  # Nor may they be able to import what it needs.
        folder.chmod(0o777)
        for path in (*copy.parent.iterdir(), copy.parent):
            path.chmod(0o555)
        with bound_by_permissions():
            with pytest.raises(PermissionError):
                Path(f"{copy}-shm").touch()
            found = inspect(copy, out=folder / "audit")
        assert list(found.threads["turns"]) == [5]
        assert found.facts.logical_bytes == totals(store)[2]


def test_a_hot_journal_is_named(tmp_path, inspect):
    store = write(tmp_path / "s.db", [9])
    with contextlib.closing(sqlite3.connect(store)) as connection:
        connection.executescript("pragma journal_mode = delete; pragma cache_size = 1")
        connection.execute("update checkpoints set checkpoint = zeroblob(20000)")
        copy = copy_with(store, "-journal")
    before = contents(copy.parent)
    with pytest.raises(InputError, match=r"hot journal, s\.db-journal"):
        inspect(copy)
    assert contents(copy.parent) == before


def test_damaged_pages_cost_their_rows_or_name_the_remedy(tmp_path, inspect):
    store = write(tmp_path / "s.db", [8] * 20)
    leaves = execute(store, "select name, pageno from dbstat where pagetype = 'leaf'")

    def damage(name, count):
        with store.open("r+b") as file:
            for page in Random(0).sample([page for each, page in leaves if each == name], count):
                file.seek((page - 1) * 4096)
                file.write(b"\xff" * 4096)

    damage("checkpoints", 16)
    damage("writes", 3)
    damage("sqlite_autoindex_writes_1", 1)
    found = inspect(store)
    assert (found.facts.threads, found.facts.broken_threads) == (20, 0)
    assert 20 <= found.facts.damaged_rows < 100
    damage("sqlite_autoindex_checkpoints_1", 1)
    with pytest.raises(InputError, match=r"index of checkpoints is damaged.*\.recover"):
        inspect(store)


def test_the_first_schema_is_too_old(tmp_path, inspect):
    execute(tmp_path / "s.db", "create table checkpoints (thread_id, thread_ts, checkpoint)")
    with pytest.raises(InputError, match="too old"):
        inspect(tmp_path / "s.db")


def test_a_sqlite_file_stays_as_it_is_and_a_live_wal_is_read(tmp_path, inspect):
    (tmp_path / "db").mkdir()
    store = write(tmp_path / "db" / "a #1?.db", [3])
    before = store.read_bytes()
    inspect(store)
    assert [(file, file.read_bytes()) for file in store.parent.iterdir()] == [(store, before)]
    with open_saver(store):
        write(store, [2])
        assert inspect(store).threads["turns"][0] == 5


def test_damaged_rows_are_counted_and_the_rest_is_read(tmp_path, inspect):
    store = write(tmp_path / "s.db", [12, 12])
    execute(
        store,
        "update checkpoints set checkpoint = x'c1c1' where rowid = 5",
        "update checkpoints set checkpoint = null where rowid = 9",
    )
    assert inspect(store).facts.damaged_rows == 2
    (page,) = execute(
        store,
        "select pageno from dbstat where name = 'checkpoints' and pagetype = 'leaf' limit "
        "1 offset 20",
    )[0]
    with store.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    found = inspect(store)
    assert 2 < found.facts.damaged_rows < 10
    assert found.threads["checkpoints"].sum() + found.facts.damaged_rows - 2 == 72


def test_what_is_not_a_store_is_named(tmp_path, cli):
    whole = write(tmp_path / "whole.db", [9]).read_bytes()
    (tmp_path / "cut.db").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "text.db").write_text("hello")
    execute(tmp_path / "other.db", "create table t (a)")
    causes = {
        "gone": "does not exist",
        "cut": "truncated",
        "text": "not a SQLite database",
        "other": "not a checkpoint store",
    }
    for name, cause in causes.items():
        assert cause in cli("inspect", f"{name}.db", status=2).stderr
    assert not (tmp_path / "gone.db").exists()
    with open_saver(tmp_path / "new.db"):
        assert "0 threads" in cli("inspect", "new.db", "--what-if=prune").stdout
