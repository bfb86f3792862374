import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path
from textwrap import dedent

import pytest
import warm_launcher
from hypothesis import settings

from ckptbench.backends import BACKENDS
from ckptbench.backends.postgres import cluster
from ckptbench.commands.run import RunOptions, pipeline
from ckptbench.engine.measuring.schedule import Sampling

ROOT = Path(__file__).parents[1]
INPUTS = ROOT / "tests" / "inputs"
FAULTS = INPUTS / "faults"
FORMAT_1 = INPUTS / "format1"

settings.register_profile(
    "seeded", derandomize=True, max_examples=100, deadline=None, database=None
)
settings.load_profile("seeded")
for backend in BACKENDS.values():
    os.environ.pop(backend.url_variable, None)  # Tests touch only the servers that they start.


def pytest_configure(config):
    """One cache for the session, never the user's own. xdist's workers inherit the variable."""
    if not hasattr(config, "workerinput"):
        cache = tempfile.TemporaryDirectory(prefix="ckptbench-test-cache-")
        config.add_cleanup(cache.cleanup)
        os.environ["CKPTBENCH_CACHE"] = cache.name


@pytest.fixture(scope="session", autouse=True)
def warm_launchers():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ckptbench.engine.context.Launcher", warm_launcher.WarmLauncher)
        yield
    warm_launcher.close_all()


def pytest_runtest_setup(item):
    if item.get_closest_marker("postgres") and not cluster.find_binaries():
        missing("Postgres server binaries")


def missing(what):
    """Skip visibly, except in CI, where everything must run."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"this machine has no {what}")


@pytest.fixture(scope="session")
def server():
    """A server of the tests' own, to play the part of a user's."""
    if not (binaries := cluster.find_binaries()):
        missing("Postgres server binaries")
    with cluster.private_cluster(binaries) as conninfo:
        yield conninfo


@pytest.fixture(scope="session")
def measure(tmp_path_factory):
    """`run`, with few timings and no report."""

    def measure(*scenarios, **options):
        options = {
            "out": tmp_path_factory.mktemp("run"),
            "quiet": True,
            "backend": "sqlite",
        } | options
        return pipeline.measure(scenarios, RunOptions.of(options), Sampling(2, 2))

    return measure


@pytest.fixture
def no_reports(monkeypatch):
    """Commands skip their plots and report.html, which cost more than a small run."""
    monkeypatch.setattr("ckptbench.report.result.Result.write_report", lambda _: None)


@pytest.fixture
def cli(tmp_path):
    """The real command, in a folder of its own. No outcome may show a traceback."""

    def cli(*arguments, status=0, env=None):
        done = subprocess.run(
            [sys.executable, "-m", "ckptbench", *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            timeout=400,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return cli


LOG_GRAPH = """
import operator
from typing import Annotated, Any, TypedDict
from langgraph.graph import START, MessagesState, StateGraph

class State(TypedDict):
    log: Annotated[list, operator.add]

def node(state):
    return {"log": [f"line {len(state['log'])}"]}

def turn_input(turn, seed):
    return {"log": []}
"""


@pytest.fixture
def write_graph(tmp_path):
    """A user's file: a graph of one node, after `code` has redefined any of its parts."""

    def write_graph(code="", name="agent.py", after=""):
        build = "graph = StateGraph(State).add_node('node', node).add_edge(START, 'node')"
        file = tmp_path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("\n".join([LOG_GRAPH, dedent(code), build, dedent(after)]))
        return file

    return write_graph


def assert_ok(run):
    bad = run.summary[run.summary["status"] != "ok"]
    assert bad.empty, bad[["scenario", "reducer", "durability", "backend", "detail"]].to_string()
    assert len(run.summary)


def run_notebook(name, results):
    """The plots that it drew."""
    refresh = runpy.run_path(ROOT / "notebooks" / "refresh.py")
    notebook = refresh["execute"](ROOT / "notebooks" / f"{name}.ipynb", results)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    return [output for output in outputs if "image/png" in output.get("data", ())]
