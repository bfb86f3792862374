"""The manual's commands and examples run, and the wheel works."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import psycopg
import pytest
from conftest import ROOT, missing
from dask_cluster import LoopbackCluster
from stores import new_database, thread_id, write
from typer.main import get_command
from typer.testing import CliRunner
from uv import find_uv_bin

import ckptbench
from ckptbench.cli.commands import app

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
NAMED_FILE = re.compile(r"# (\w+\.(?:py|toml))\n")
RELEASES = ["1.2.17", "1.2.18"]
"""Other tests build these two environments too, in the session's cache."""

# Each command runs as written, but for these options, which make it small.
ONE_CASE = {"--turns": "2", "--backend": "sqlite", "--reducer": "as-is"}
SMALL = {
    "run": ONE_CASE,
    "size": {"--lengths": "2"},
    "capacity": {"--rate": "5", "--duration": "1s", "--lengths": "2", "--no-remedy": None},
    "compare": ONE_CASE | {"--rounds": "1", "--no-checks": None},
    "check": {"--backend": "sqlite", "--check": "delta_fork"},
    "bisect": {"--backend": "sqlite"},
}
FEW_THREADS = "8"
"""For examples/fill_database.py."""
OFFLINE_CHAT = """
from langgraph.graph import START, MessagesState, StateGraph
graph = StateGraph(MessagesState).add_edge(START, "answer")
graph.add_node("answer", lambda state: {"messages": [("ai", "It is on its way.")]})
"""
"""`record` really runs its app, so that one must call nothing."""
# Advice on the example app needs a second reducer, and a saving that is worth an edit.
ADVISED = {
    "--reducer": "as-is,delta:100",
    "--threads-per-day": "9000000",
    "--lengths": "3",
    "--turns": "3",
}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def shell_lines(page):
    script = "\n".join(blocks(page, "sh")).replace("\\\n", "")
    return [line for line in script.splitlines() if shlex.split(line, comments=True)]


def shrunk(words):
    command, *rest = words
    small = dict(SMALL.get(command, {}))
    if command in ("compare", "check") and Path(rest[0]).exists():
        small = {}  # Folders, and an app's own reducers, have no grid.
    elif command == "size" and not Path(rest[0]).is_dir():
        small |= ONE_CASE | {"--threads": "1"}
        small |= ADVISED if rest[0] == "langgraph.json" else {}
    elif command == "bisect":
        rest[:2] = RELEASES
    if "--python" in rest:
        small["--python"] = sys.executable
    if command == "run" and ("--rtt" in rest or any("_saver.py:" in word for word in rest)):
        del small["--backend"]
    for flag, value in small.items():
        if flag not in rest:
            rest += [flag, value] if value else [flag]
        elif value:
            rest[rest.index(flag) + 1] = value
    return [command, *rest]


@pytest.fixture(scope="module")
def run_once(tmp_path_factory):
    """Runs a command in this process. A repeat on the same files gets a copy of the results."""
    folders = {}

    def run_once(words):
        out = None
        if "--out" in words:
            at = words.index("--out")
            out, words = words[at + 1], words[:at] + words[at + 2 :]
        if words[0] not in ("run", "size", "compare", "capacity") or "--dry-run" in words:
            invoke(words + (["--out", out] if out else []))
            return
        # The same options in another order are the same command.
        parts = sorted(shlex.join(words).split(" --"))
        key = (*parts, *(file.read_text() for file in Path().glob("agent.py")))
        if key not in folders:
            folder = tmp_path_factory.mktemp(words[0])
            invoke([*words, "--out", str(folder)])
            folders[key] = folder
        if out:
            shutil.copytree(folders[key], out)

    def invoke(words):
        done = CliRunner().invoke(app, words, catch_exceptions=False)
        assert done.exit_code == 0, f"ckptbench {shlex.join(words)}\n{done.output}"

    return run_once


@pytest.fixture(scope="module")
def stores(server, tmp_path_factory):
    postgres_url = write(new_database(server), [3])
    with psycopg.connect(postgres_url) as connection:
        connection.execute("create table conversations (id uuid)")
    return write(tmp_path_factory.mktemp("store") / "s.db", [6, 2]), postgres_url


@pytest.fixture
def follow(run_once, stores, storage_budget, tmp_path, monkeypatch, no_reports, no_pilot):
    """Does what a page says, in a stand-in for a clone, and counts the steps."""
    clone = tmp_path / "clone"
    shutil.copytree(ROOT / "examples", clone / "examples", ignore=shutil.ignore_patterns("results"))
    monkeypatch.chdir(clone)
    for block in (block for page in PAGES for block in blocks(page, "(?:python|toml)")):
        if named := NAMED_FILE.match(block):
            Path(named[1]).write_text(block)
    sqlite_file, postgres_url = stores
    shutil.copy(sqlite_file, "checkpoints.db")
    Path("chat.jsonl").write_text('{"role": "user", "content": "Hello"}')
    Path("questions.txt").write_text("Where is my order?\nThank you.\n")
    Path("agent.py").write_text(OFFLINE_CHAT)
    monkeypatch.setenv("DATABASE_URL", postgres_url)
    monkeypatch.setenv("THREAD_ID", thread_id(0))

    def type_in(line):
        program, *words = map(os.path.expandvars, shlex.split(line, comments=True))
        if program == "ckptbench":
            run_once(shrunk(words))
        elif program == "make":
            subprocess.run(["make", "--dry-run", *words], cwd=ROOT, check=True, capture_output=True)
        elif program == "cd":
            monkeypatch.chdir(*words)
        elif program == "pytest":
            runpy.run_path(*words)["test_storage"](storage_budget)
        elif program == "python":
            monkeypatch.setattr(sys, "argv", [*words, FEW_THREADS])
            runpy.run_path(words[0], run_name="__main__")
        else:
            subprocess.run(["bash", "-ec", line], check=True)

    def follow(page):
        lines = shell_lines(page)
        examples = [block for block in blocks(page, "python") if not NAMED_FILE.match(block)]
        for line in lines:
            type_in(line)
        for example in examples:
            exec(example, {})
        return len(lines) + len(examples)

    return follow


WALK_THROUGHS = ("first-app.md", "full-database.md")
SLOW_PAGES = ("capacity.md", "comparing.md", "measuring.md", "sizing.md")


@pytest.mark.parametrize("name", SLOW_PAGES)
def test_a_slow_pages_commands_have_valid_options(name):
    """`make sweeps` runs them."""
    typed = [shlex.split(line, comments=True) for line in shell_lines(ROOT / "docs" / name)]
    commands = [words[1:] for words in typed if words[0] == "ckptbench"]
    assert commands
    for command, *words in commands:
        get_command(app).commands[command].make_context(command, words)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=pytest.mark.sweep if page.name in SLOW_PAGES else ())
        for page in PAGES
        if page.name not in WALK_THROUGHS and blocks(page, "(?:sh|python)")
    ],
)
def test_a_pages_commands_and_examples_run(follow, page):
    assert follow(page)


def test_the_first_apps_edit_stores_less_and_keeps_the_state(follow):
    follow(ROOT / "docs" / "first-app.md")
    assert "DeltaChannel" in Path("agent.py").read_text()
    verdicts = ckptbench.load("results/change").table.set_index("metric")["verdict"]
    assert verdicts["logical_bytes"] == "better"
    assert "state" not in verdicts


def test_the_full_database_shrinks_to_what_was_forecast(follow):
    follow(ROOT / "docs" / "full-database.md")
    (forecast,) = ckptbench.load("results/cleanup").what_if["logical_bytes"]
    left = ckptbench.load("results/cleaned").threads
    assert left["logical_bytes"].sum() == forecast
    assert not left["broken"].any()
    assert Path("shop.db").stat().st_size < Path("backup.db").stat().st_size / 2


def console_command(name):
    """The other lines of a `console` block install a package or start a server."""
    (block,) = blocks(ROOT / "docs" / name, "console")
    (line,) = re.findall(r"^\$ ckptbench (.*)", block, re.MULTILINE)
    return shrunk(shlex.split(line))


def test_the_valkey_example_measures_the_servers_memory(
    run_once, tmp_path, monkeypatch, no_reports
):
    if not shutil.which("valkey-server"):
        missing("valkey-server")
    monkeypatch.chdir(ROOT)
    run_once([*console_command("databases.md"), "--out", str(tmp_path / "out")])
    (row,) = ckptbench.load(tmp_path / "out").summary.itertuples()
    assert row.backend.endswith("valkey_saver.py:scratch")
    assert row.disk_bytes > row.logical_bytes > 0


@pytest.mark.sweep
def test_the_cluster_example_measures_each_release(run_once, tmp_path, monkeypatch, no_reports):
    words = console_command("cluster.md")
    monkeypatch.chdir(shutil.copytree(ROOT / "examples" / "support_agent", tmp_path / "app"))
    with LoopbackCluster(tmp_path, hidden=tmp_path / "app") as cluster:
        cluster.add_workers(1)
        words[words.index("--scheduler") + 1] = cluster.address
        run_once([*words, "--out", "out"])
    summary = ckptbench.load("out").summary
    assert sorted(summary["release"]) == words[words.index("--release") + 1].split(",")
    assert set(summary["status"]) == {"ok"}


def test_the_wheel_has_every_file_of_the_package_and_runs_outside_the_checkout(tmp_path):
    """test_lowest_versions.py installs the package with nothing but what it declares."""
    build = ["build", "--quiet", "--out-dir", tmp_path, "--python", sys.executable, ROOT]
    subprocess.check_call([find_uv_bin(), *build])
    (file,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(file) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
        wheel.extractall(tmp_path / "site")
    assert packed == {
        str(Path(folder, name).relative_to(ROOT / "bench"))
        for folder, _, names in os.walk(ROOT / "bench" / "ckptbench", followlinks=True)
        for name in names
        if not name.endswith(".pyc")
    }

    def python(*words):
        env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        return subprocess.check_output([sys.executable, *words], cwd=tmp_path, env=env, text=True)

    assert python("-c", "import ckptbench; print(ckptbench.__file__)").startswith(str(tmp_path))
    assert "timetravel" in python("-m", "ckptbench", "list")
