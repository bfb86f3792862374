"""Whatever ends a run, its CSVs are valid and nothing is left behind."""

import errno
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import pytest
from conftest import assert_ok

import ckptbench
from ckptbench.backends.postgres import cluster
from ckptbench.results import folder
from ckptbench.results.tables import TABLES

GRID = ("agent.py", "--turns=20", "--reducer=as-is", "--set=held=0,1", "--jobs=1")
HELD = """
    import os, time
    def scenario(held=0):
        def waiting(state):
            while held and "HOLD" in os.environ and state["log"][9:]:  # Past the pilot.
                time.sleep(0.01)
            return node(state)
        return StateGraph(State).add_node("node", waiting).add_edge(START, "node")
"""


def processes_under(scratch):
    def mentions(pid):
        try:
            return (
                str(scratch) in str((pid / "cwd").readlink())
                or str(scratch).encode() in (pid / "environ").read_bytes()
            )
        except OSError:
            return False

    return [pid.name for pid in Path("/proc").glob("[0-9]*") if mentions(pid)]


@pytest.mark.postgres
def test_an_interrupted_run_cleans_up_and_can_be_finished(
    write_graph, tmp_path, monkeypatch, no_reports
):
    """The test of `capacity` sends Ctrl-C, which has the same handler."""
    write_graph(after=HELD)  # Its last two cases go on until the run is interrupted.
    summary = tmp_path / "r" / "summary.csv"
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        command = [sys.executable, "-m", "ckptbench", "run", *GRID, "--out=r"]
        environment = os.environ | {"TMPDIR": scratch, "HOLD": "1"}
        with subprocess.Popen(
            command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True
        ) as process:
            while not summary.exists() or len(summary.read_text().splitlines()) < 3:
                assert process.poll() is None
                time.sleep(0.02)
            assert processes_under(scratch)
            process.send_signal(signal.SIGTERM)
            said = process.stderr.read()
        assert process.returncode == 128 + signal.SIGTERM
        assert "--resume --out r" in said and "Traceback" not in said
        assert not list(Path(scratch).iterdir())
        assert not processes_under(scratch)
    before = pd.read_csv(summary)
    assert len(before) == 2
    assert "cut short" in ckptbench.load(tmp_path / "r").markdown()

    monkeypatch.chdir(tmp_path)
    # A run is resumed only on the same settings, which the tests' shared clusters do not have.
    monkeypatch.setattr("ckptbench.backends.postgres.servers.cluster", cluster)
    with pytest.raises(ckptbench.InputError, match="the grid has changed"):
        ckptbench.run("chat", resume=True, out="r", backend="sqlite")
    run = ckptbench.run(resume=True, out="r", quiet=True)
    assert_ok(run)
    assert len(run.summary) == 4
    assert list(pd.read_csv(summary)["restore_p50_ms"][: len(before)]) == list(
        before["restore_p50_ms"]
    )
    assert (run.samples.query("metric == 'restore'").groupby("case_id").size() == 60).all()


def test_a_full_disk_leaves_whole_cases_only(measure, tmp_path, monkeypatch):
    as_csv, calls = folder.as_csv, []

    def filling(rows):
        calls.append(rows)
        if len(calls) == 2 * len(TABLES) + 3:  # The headers, one case, and two tables of the next.
            raise OSError(errno.ENOSPC, "No space left on device")
        return as_csv(rows)

    monkeypatch.setattr(folder, "as_csv", filling)
    with pytest.raises(OSError, match="No space"):
        measure("append", turns=3, reducer="plain,delta", jobs=1, out=tmp_path / "r")
    run = ckptbench.load(tmp_path / "r")
    assert len(run.summary) == 1
    assert set(run.samples["case_id"]) == set(run.growth["case_id"]) == set(run.summary["case_id"])
