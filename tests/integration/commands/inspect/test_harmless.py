"""`inspect` disturbs no writer, leaves no setting behind, and runs nothing that it reads."""

import os
import pickle
import sqlite3
import subprocess
import sys
import threading

import stores
from conftest import INPUTS
from stores import execute, new_database, open_saver, write

import ckptbench
from ckptbench.backends import backend_at
from ckptbench.engine.reading import batches

fresh, inspect = stores.fresh, stores.inspect


def test_a_concurrent_writer_is_not_blocked(fresh, inspect, monkeypatch):
    store = write(fresh(), [5, 2])
    span, written = batches.ThreadReader.threads, []

    def span_then_write(reader, *arguments):
        found = span(reader, *arguments)
        if arguments[0].only:
            return found
        # With the reader still connected, a writer can even take the strongest lock there is.
        strongest = (
            ["begin; set local lock_timeout = 50; lock checkpoints; commit"]
            if "host=" in str(store)
            else ["pragma busy_timeout = 0", "pragma wal_checkpoint(truncate)"]
        )
        writer = threading.Thread(
            target=lambda: written.append(execute(write(store, [1]), *strongest))
        )
        writer.start()
        writer.join(20)
        return found

    with open_saver(store):  # In use, with a live WAL.
        monkeypatch.setattr(batches.ThreadReader, "threads", span_then_write)
        assert sorted(inspect(store).threads["turns"]) == [2, 5]
    assert written in ([None], [[(0, 0, 0)]])


def test_a_pickle_is_never_run_and_hostile_names_stay_text(tmp_path, cli):
    class Bomb:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    store, name = tmp_path / "s.db", "=cmd|'<script>alert(1)</script>\x1b[31m[bold]$x^$"
    subprocess.check_call([sys.executable, INPUTS / "write_store.py", store, "sync", "3"])
    with sqlite3.connect(store) as connection:
        row = [name, pickle.dumps(Bomb()) * 500]
        connection.execute(
            "insert into checkpoints values (?, '', '1', null, 'pickle', ?, '{}')", row
        )
        connection.execute(
            "insert into writes values (?1, '', '1', 't', '', 0, ?1, 'pickle', ?2)", row
        )
    shown = cli("inspect", store, "--what-if=delta:5,exit,prune", "--out=r").stdout
    shown += repr(ckptbench.inspect(store, thread=name, out=tmp_path / "one", quiet=True))
    assert not (tmp_path / "ran").exists()
    assert "\x1b" not in shown and "[bold]" in shown
    assert "<script>alert" not in (tmp_path / "r" / "report.html").read_text()
    assert "\n'=cmd" in (tmp_path / "r" / "threads.csv").read_text()
    assert name in set(ckptbench.load(tmp_path / "r").channels["channel"])
    for file in (tmp_path / "r").glob("*.*"):
        assert "SECRET" not in file.read_text() + shown


def test_inspect_leaves_no_setting_in_its_session(server):
    store = write(new_database(server), [1])
    reader = backend_at(store).user_store(store, None).open()
    assert reader.query("show transaction_read_only") == [("on",)]
    left = reader.connection.execute(
        "select name from pg_settings where source = 'session' and setting != reset_val"
    )
    assert left.fetchall() == []
    reader.close()
