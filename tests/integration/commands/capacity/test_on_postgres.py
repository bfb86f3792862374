"""Real savers under load. Events are counted or ordered, so no test needs a quick machine."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace

import psycopg
import pytest

import ckptbench
from ckptbench.analysis.capacity.limits import limit_of
from ckptbench.backends.postgres.activity import Monitor

pytestmark = pytest.mark.postgres
QUICK = {"lengths": 3, "model_time": "20ms", "duration": "1s", "quiet": True}


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr("ckptbench.analysis.capacity.arrivals._WARM_UP_SECONDS", 0.1)


def scratch_databases(server):
    with psycopg.connect(server) as connection:
        query = "select datname from pg_database where datname like 'ckptbench\\_%'"
        return [name for (name,) in connection.execute(query)]


def test_the_sync_saver_stops_at_its_lock_and_the_async_pool_has_none(
    server, tmp_path, monkeypatch
):
    def on_an_idle_machine(row, has_one_writer):
        return limit_of(replace(row, cpu_share=0, machine_share=0, blocked_share=0), has_one_writer)

    monkeypatch.setattr("ckptbench.engine.load.trial.limit_of", on_an_idle_machine)
    monkeypatch.setattr("ckptbench.engine.load.remedies._MOST_TRIED", 1)
    load = {"rate": 12, "rtt": "30ms", "pool": 4}
    result = ckptbench.capacity("chat", postgres_url=server, out=tmp_path, **load, **QUICK)
    [row], [remedy] = result.table.itertuples(), result.remedies.itertuples()
    assert (row.status, row.outcome, row.limit, row.turns) == ("ok", "behind", "saver_lock", 12)
    # A turn makes three checkpoints and two sets of writes, and reads twice, one call at a time.
    assert row.commits_per_turn == remedy.commits_per_turn == 5
    ended = result.turns["due_seconds"] + result.turns["turn_ms"] / 1000
    assert ended.max() >= 12 * 7 * 0.030
    assert (row.connections, remedy.connections) == (4, 16)
    assert 5_000 < row.wal_bytes_per_second / row.turns_per_second < 30_000
    assert (remedy.options, remedy.lock_share, row.errors) == ("--api async --pool 16", 0, 0)
    assert "the saver's lock" in " ".join(ckptbench.load(tmp_path).findings["evidence"])
    assert (tmp_path / "plots" / "latency.png").exists() and not scratch_databases(server)


@pytest.mark.sweep
def test_a_stall_shows_in_every_turn_that_was_due_meanwhile(
    server, tmp_path, no_reports, monkeypatch
):
    watching = Monitor.watching

    @contextlib.contextmanager
    def stalled(monitor, measured_from, measured_to):
        """From before the first turn, until half a second after the last measured one is due."""
        with psycopg.connect(monitor.address.target) as connection:
            connection.execute(f"lock table {monitor.address.schema}.checkpoints")
            release = threading.Timer(measured_to + 0.5 - time.monotonic(), connection.commit)
            release.start()
            with watching(monitor, measured_from, measured_to) as activity:
                yield activity
            release.join()

    monkeypatch.setattr(Monitor, "watching", stalled)
    load = {"rate": 15, "restore_p95": "400ms", "no_remedy": True}
    result = ckptbench.capacity("chat", postgres_url=server, out=tmp_path, **load, **QUICK)
    [row], turns = result.table.itertuples(), result.turns
    assert row.turns == len(turns) == 15
    assert (turns["due_seconds"] + turns["restore_ms"] / 1000).min() > 1.499
    assert row.turn_p95_ms == pytest.approx(turns["turn_ms"].quantile(0.95), abs=0.01)
    assert row.outcome != "served" and row.limit == "database"


def test_more_connections_than_the_server_admits_are_refused(server, tmp_path, no_reports):
    result = ckptbench.capacity("chat", postgres_url=server, out=tmp_path, pool=200, **QUICK)
    assert result.failed and "needs 201 connections" in repr(result).replace("\n", " ")


@pytest.mark.sweep
def test_ctrl_c_under_load_leaves_no_process_database_or_file(server, tmp_path):
    (temporary := tmp_path / "tmp").mkdir()
    rates = ",".join(map(str, range(5, 100)))  # They would take minutes.
    options = f"--rate {rates} --duration 1s --lengths 2 --pool 2 --processes 2 --model-time 0"
    with subprocess.Popen(
        [sys.executable, "-m", "ckptbench", "capacity", "chat", *options.split(), "--out", "r"],
        cwd=tmp_path,
        env=os.environ | {"CKPTBENCH_POSTGRES_URL": server, "TMPDIR": str(temporary)},
        stderr=subprocess.PIPE,
        text=True,
    ) as command:
        next(line for line in command.stderr if "offered" in line)
        time.sleep(0.5)  # Any moment will do, but this is most likely under load.
        command.send_signal(signal.SIGINT)
        said = command.stderr.read()
    assert command.returncode == 130 and "Traceback" not in said
    assert not scratch_databases(server) and not list(temporary.iterdir())
    with psycopg.connect(server) as connection:
        query = "select count(*) from pg_stat_activity where application_name like 'ckptbench\\_%'"
        assert connection.execute(query).fetchone() == (0,)
    assert set(ckptbench.load(tmp_path / "r").table["status"]) <= {"ok"}
