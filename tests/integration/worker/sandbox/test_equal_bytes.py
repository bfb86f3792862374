"""An app that changes its files stores the same under every guard, and changes none."""

import csv
import json
import os
import subprocess
import sys

import ormsgpack
import pytest
from conftest import INPUTS, assert_ok

from ckptbench.worker.sandbox import linux

WRITER = """
import contextlib, pathlib, shutil, sqlite3
HERE = pathlib.Path(__file__).parent
(HERE / "logs").mkdir()  # It would fail if a worker saw an earlier one's.

def node(state):
    shutil.rmtree(HERE / "drafts", ignore_errors=True)
    with (HERE / "report.md").open("a") as report:
        report.write("more " * 100)
    with contextlib.closing(sqlite3.connect(HERE / "app.db")) as database, database:
        database.execute("create table if not exists notes (text)")
        database.execute("insert into notes values ('a note')")
        notes = database.execute("select group_concat(text) from notes").fetchone()[0]
    return {"log": [(HERE / "report.md").read_text(), notes, *map(str, sorted(HERE.iterdir()))]}
"""
STARTER = """
import contextlib, subprocess
def node(state):
    with contextlib.suppress(OSError):
        return {"log": [subprocess.check_output(["seq", "1000"])]}
"""


@pytest.mark.skipif(not linux.SUPPORTED, reason="only Linux has features to take away")
def test_bytes_are_the_true_ones_or_the_case_is_not_ok(measure, write_graph, tmp_path):
    apps = [write_graph(WRITER, "app/writer.py"), write_graph(STARTER, "app/starter.py")]
    folder = tmp_path / "app"
    (folder / "report.md").write_text("kept")
    (folder / "drafts").mkdir()
    before = {file: file.lstat().st_ctime_ns for file in (folder, *folder.iterdir())}

    run = measure(*apps, turns=3, reducer="as-is")
    assert_ok(run)
    usual = run.summary.set_index("scenario").loc["writer.py"]
    lacking = [sys.executable, INPUTS / "sandbox" / "without.py", "namespaces,seccomp,landlock"]
    options = ["--turns=3", "--reducer=as-is", "--backend=sqlite", "--out=out", "--quiet"]
    command = [*lacking, sys.executable, "-m", "ckptbench", "run", *apps, *options]
    assert subprocess.run(command, cwd=tmp_path, timeout=400).returncode == 1
    rows = csv.DictReader((tmp_path / "out/summary.csv").read_text().splitlines())
    starter, writer = sorted(rows, key=lambda row: row["scenario"])
    environments = json.loads((tmp_path / "out/run.json").read_text())["environments"]

    assert {file: file.lstat().st_ctime_ns for file in before} == before
    assert [found["guard"] for found in environments.values()] == ["audit"]
    assert (writer["status"], starter["status"]) == ("ok", "incomplete")
    assert "in node tries to start another process" in starter["detail"]
    # What the node gives at its three turns, had its changes been real.
    names = [
        str(folder / name) for name in ("app.db", "logs", "report.md", *map(os.path.basename, apps))
    ]
    texts = [
        text
        for turn in (1, 2, 3)
        for text in ("kept" + "more " * 100 * turn, ",".join(["a note"] * turn), *names)
    ]
    for state in (usual["state_bytes"], float(writer["state_bytes"])):
        assert state == len(ormsgpack.packb({"log": texts}))
    assert float(writer["logical_bytes"]) == usual["logical_bytes"]
