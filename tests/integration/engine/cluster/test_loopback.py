"""`--scheduler` on a real Dask cluster, whose workers cannot see the app's folder."""

import json
import os
import pickle
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from conftest import LOG_GRAPH, assert_ok
from dask_cluster import LoopbackCluster

import ckptbench
from ckptbench import InputError
from ckptbench.engine.cluster.batch import Batch, pack, perform
from ckptbench.engine.cluster.scheduler import Scheduler
from ckptbench.engine.cluster.upload import Upload
from ckptbench.results.manifest import Machine

pytestmark = pytest.mark.usefixtures("no_reports", "no_pilot")
KEY = "k3y-0f-the-app-9174"
AGENT = """
from pathlib import Path
from words import WORD

def node(state):
    return {"log": [WORD + Path("prompts/system.txt").read_text()]}

graph = StateGraph(State).add_node("node", node).add_edge(START, "node")
"""
GRID = {"turns": "2,4", "reducer": "as-is,delta:3"}
EXACT = ["case_id", "turns", "status", "checkpoints", "writes", "state_bytes", "release", "machine"]


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    manifest = {"graphs": {"agent": "./agent.py:graph"}, "dependencies": ["."], "env": ".env"}
    files = {
        "agent.py": LOG_GRAPH + AGENT,
        "src/words.py": "WORD = 'word'",
        "prompts/system.txt": "Be brief. " * 50,
        ".env": f"SERVICE_API_KEY={KEY}",
        "langgraph.json": json.dumps(manifest),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def cluster(app, tmp_path_factory):
    with LoopbackCluster(tmp_path_factory.mktemp("dask"), hidden=app) as cluster:
        cluster.add_workers(1)
        assert list(cluster.client.run(os.listdir, str(app)).values()) == [[]]
        yield cluster


@pytest.fixture
def sent(monkeypatch):
    """All that is handed to Dask."""
    found, submit = [], Scheduler._submit

    def record(self, batch, upload, workers):
        found.append(batch + upload)
        return submit(self, batch, upload, workers)

    monkeypatch.setattr(Scheduler, "_submit", record)
    return found


def assert_same_rows(run, local):
    assert_ok(run)
    pd.testing.assert_frame_equal(run.summary[EXACT], local.summary[EXACT])
    # The random part of a channel's version is not always of one length.
    expected = list(local.summary["logical_bytes"])
    assert list(run.summary["logical_bytes"]) == pytest.approx(expected, rel=0.005)
    assert list(run.channels["state_digest"]) == list(local.channels["state_digest"])


def test_a_cluster_gives_the_local_rows_and_is_sent_no_secret(measure, app, cluster, sent):
    run = measure(app, **GRID, scheduler=cluster.address)
    assert_same_rows(run, measure(app, **GRID))
    assert set(run.summary["machine"]) == {Machine.this().id}
    assert len(sent) == 2 and all(b"Be brief" in each and KEY.encode() not in each for each in sent)
    said = " ".join(caveat.evidence for caveat in run.caveats)
    assert "variables (SERVICE_API_KEY)" in said and ".env" in said
    assert any(Machine.this().id in note for note in run.manifest.notes)


@pytest.mark.sweep
def test_a_killed_worker_and_a_resumed_run_give_the_local_rows(measure, app, cluster, sent):
    cluster.add_workers(1)
    local = measure(app, **GRID)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(measure, app, **GRID, scheduler=cluster.address)
        while not (busy := cluster.busy_workers()):
            assert not running.done(), running.exception()
            time.sleep(0.05)
        time.sleep(0.5)  # So that it is in the middle of its work.
        cluster.kill(busy[0])
        run = running.result()
    assert_same_rows(run, local)

    file = run.folder / "summary.csv"
    file.write_text("".join(file.read_text().splitlines(keepends=True)[:3]))
    with pytest.raises(InputError, match="what the app runs without"):
        measure(app, **GRID, out=run.folder, resume=True)
    resumed = measure(app, **GRID, out=run.folder, resume=True, scheduler=cluster.address)
    assert_same_rows(resumed, local)
    assert len(sent) == 3


@pytest.mark.sweep
def test_compare_keeps_both_sides_and_all_rounds_together(app, cluster, sent, tmp_path):
    grid = {"turns": 2, "reducer": "as-is", "backend": "sqlite", "rounds": 2, "no_checks": True}
    result = ckptbench.compare(
        "current", "current", app, **grid, scheduler=cluster.address, out=tmp_path, quiet=True
    )
    assert len(sent) == 1 and not result.failed
    assert result.table.set_index("metric").loc["logical_bytes", "verdict"] == "same"


@pytest.mark.sweep
def test_check(app, cluster, sent, tmp_path):
    options = {"scheduler": cluster.address, "quiet": True}
    own = ckptbench.check(app, out=tmp_path / "app", **options).checks
    assert own.set_index("check").loc["batching:agent:log", "status"] == "pass"
    picked = {"check": "delete_thread", "backend": "sqlite"}
    rows = ckptbench.check(**picked, out=tmp_path / "release", **options).checks
    assert list(rows["status"]) == ["pass"] and len(sent) == 2


@pytest.mark.sweep
def test_a_worker_with_other_code_is_refused(measure, app, cluster, tmp_path):
    other = shutil.copytree(Path(ckptbench.__file__).parent, tmp_path / "other" / "ckptbench")
    with (other / "units.py").open("a") as file:
        file.write("# Another version.\n")
    (worker,) = cluster.add_workers(1, PYTHONPATH=str(other.parent))
    try:
        with pytest.raises(InputError, match=f"the worker {worker} has ckptbench .* and this is"):
            measure(app, scheduler=cluster.address, out=tmp_path / "out")
    finally:
        cluster.kill(worker)
    assert not (tmp_path / "out").exists()


def test_a_given_server_and_a_wrong_address_are_refused(measure, monkeypatch):
    monkeypatch.setattr("ckptbench.engine.cluster.scheduler._CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        place = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(InputError, match="cannot be used with --postgres-url"):
            measure(scheduler=place, postgres_url=f"postgresql://{place}/db")
        for address in (place, f"http://{place}", "127.0.0.1:port"):
            with pytest.raises(InputError, match=f"cannot use {address}"):
                measure(scheduler=address)


EVENTS = []


def work_for_a_moment(context):
    EVENTS.append("start")
    stopped = context.stop.wait(1.5)
    EVENTS.append("end")
    return [stopped]


@pytest.mark.sweep
def test_a_machine_does_one_batch_at_once_and_stops_one_that_is_not_wanted():
    batch = pack(Batch(work_for_a_moment, (), {}, {}, None, Path("/")))
    upload = pickle.dumps(Upload())
    with ThreadPoolExecutor(2) as pool:
        outcomes = list(pool.map(lambda _: perform(batch, upload, lambda: True), range(2)))
    assert EVENTS == ["start", "end"] * 2
    assert [outcome.results for outcome in outcomes] == [[False], [False]]
    assert perform(batch, upload, lambda: len(EVENTS) == 4).results == [True]
