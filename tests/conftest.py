import ast
import contextlib
import gc
import io
import json
import os
import runpy
import shutil
import signal
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace

import pandas as pd
import pytest
import shared_bytecode
import warm_launcher
import warm_servers
from hypothesis import settings

from ckptbench.backends import BACKENDS
from ckptbench.backends.postgres import cluster
from ckptbench.cli import main
from ckptbench.commands.run import RunOptions, pipeline
from ckptbench.engine.checking import running
from ckptbench.engine.measuring.schedule import Sampling
from ckptbench.support import masking

ROOT = Path(__file__).parents[1]
INPUTS = ROOT / "tests" / "inputs"
FAULTS = INPUTS / "faults"
FORMAT_1 = INPUTS / "format1"
MEMORY, LEAST_FREE_BYTES = Path("/dev/shm"), 8e9

settings.register_profile(
    "seeded", derandomize=True, max_examples=100, deadline=None, database=None
)
settings.load_profile("seeded")
for backend in BACKENDS.values():
    os.environ.pop(backend.url_variable, None)  # Tests touch only the servers that they start.
os.environ.pop("PYTEST_ADDOPTS", None)  # It is not meant for the pytest that a test starts.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each new process would compile it all again.


def pytest_configure(config):
    """One cache for the session, never the user's own. xdist's workers inherit the variable."""
    if not hasattr(config, "workerinput"):
        cache = tempfile.TemporaryDirectory(prefix="ckptbench-test-cache-")
        config.add_cleanup(cache.cleanup)
        os.environ["CKPTBENCH_CACHE"] = cache.name


def pytest_collection():
    gc.disable()  # Imports leave little garbage.


def pytest_collection_finish():
    gc.enable()
    gc.freeze()  # No collection need look through the libraries that the tests have imported.
    gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def shared_between_tests(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, warm_servers.sharing_clusters():
        # A sandbox copies the working folder for an app's subprocess, and the checkout is large.
        patch.chdir(tmp_path_factory.mktemp("working"))
        # Scratch stores and sandboxes are many files, which a disk is slow to make and remove.
        if MEMORY.is_dir() and shutil.disk_usage(MEMORY).free > LEAST_FREE_BYTES:
            patch.setattr(tempfile, "tempdir", str(MEMORY))
        # SQLite takes a tenth of a second to compile each stage of a cleanup.
        patch.setattr("ckptbench.backends.sqlite.cleanup_script._FEWEST_STAGES", 2)
        patch.setattr("ckptbench.engine.context.Launcher", warm_launcher.WarmLauncher)
        patch.setattr(shared_bytecode.index, "uv", shared_bytecode.uv_without_compiling)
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
    with warm_servers.unsynced_cluster(binaries) as conninfo:
        yield conninfo


@pytest.fixture(scope="session")
def measure(tmp_path_factory):
    """`run`, with few timings and no report."""
    runs = tmp_path_factory.mktemp("runs")

    def measure(*scenarios, **options):
        options = {"out": tempfile.mkdtemp(dir=runs), "quiet": True, "backend": "sqlite"} | options
        return pipeline.measure(scenarios, RunOptions.of(options), Sampling(2, 2))

    return measure


@pytest.fixture
def no_reports(monkeypatch):
    """Commands skip their plots and report.html, which cost more than a small run."""
    monkeypatch.setattr("ckptbench.report.result.Result.write_report", lambda _: None)


@pytest.fixture
def no_pilot(monkeypatch):
    """For graphs that meet no made-up value, whose pilot would cost a worker and find nothing."""
    monkeypatch.setattr("ckptbench.engine.planning.pilot._find", lambda *_: [])


@pytest.fixture
def no_rehearsal(monkeypatch):
    """`size` does not try the edits that it advises on existing threads."""
    monkeypatch.setattr("ckptbench.engine.sizing.trials.rehearse", lambda *_: [])


@pytest.fixture
def hand_written_loop(monkeypatch, capsys):
    """The table that inputs/plain_loop.py prints, with no part of ckptbench."""

    def hand_written_loop(file, **options):
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        monkeypatch.setattr(sys, "argv", ["plain_loop.py", str(file), *flags])
        capsys.readouterr()
        runpy.run_path(INPUTS / "plain_loop.py", run_name="__main__")
        return pd.read_csv(io.StringIO(capsys.readouterr().out))

    return hand_written_loop


@pytest.fixture
def cli(tmp_path, capfd, caplog):
    """The command's `main`, in a folder of its own. No outcome may show a traceback."""

    def cli(*arguments, status=0, env=None):
        handlers = {n: signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
        capfd.readouterr(), caplog.clear()
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(tmp_path)
            patch.setattr(sys, "argv", ["ckptbench", *map(str, arguments)])
            patch.setattr(sys, "stderr", sys.stderr)  # `main` replaces it.
            for remembered in ("_secrets", "_pieces"):  # A new process knows of none.
                patch.setattr(masking, remembered, set())
            for name, value in (env or {}).items():
                patch.setenv(name, value)
            try:
                with pytest.raises(SystemExit) as ended:
                    main()
            finally:
                for number, handler in handlers.items():
                    signal.signal(number, handler)
        stdout, stderr = capfd.readouterr()
        assert "Traceback" not in stderr, stderr
        assert (ended.value.code or 0) == status, stdout + stderr
        # Outside pytest, what a library logs goes to the standard error.
        return SimpleNamespace(stdout=stdout, stderr=stderr + caplog.text)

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


def run_notebook(name, results, edits=()):
    """The plots that its cells show. They run in this process, after `edits` to their text."""
    names, plots = {}, []
    cells = json.loads((ROOT / "notebooks" / f"{name}.ipynb").read_text())["cells"]
    with contextlib.chdir(ROOT / "notebooks"):
        for cell in (cell for cell in cells if cell["cell_type"] == "code"):
            source = "".join(cell["source"])
            for old, new in edits:
                source = source.replace(old, new)
            statements = ast.parse(source)
            shown = statements.body.pop() if isinstance(statements.body[-1], ast.Expr) else None
            exec(compile(statements, name, "exec"), names)
            value = shown and eval(ast.unparse(shown), names)
            if hasattr(value, "_repr_png_"):
                plots.append(value._repr_png_())
            if results and "parameters" in cell["metadata"].get("tags", ()):
                names["RESULTS"] = str(results)
    return plots


@contextlib.contextmanager
def only_checks(**kept):
    """Of the catalogue's `checks`, `deliveries` or `changes`, only those named are there."""
    catalogue_for = running._catalogue_for

    def smaller(*arguments):
        whole = catalogue_for(*arguments)
        parts = {part: {n: getattr(whole, part)[n] for n in names} for part, names in kept.items()}
        return replace(whole, **parts)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(running, "_catalogue_for", smaller)
        yield
