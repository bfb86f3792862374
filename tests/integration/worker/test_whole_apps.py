"""Small apps go through `run` as they are, and nothing reaches the test's port or files."""

import csv
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psycopg
import pytest
from conftest import INPUTS, assert_ok, missing
from langgraph.store.postgres import PostgresStore
from langgraph.store.sqlite import SqliteStore

from ckptbench.worker import sandbox

NOBODY = 65534


@pytest.fixture
def port(monkeypatch):
    """That of a server at which nothing may arrive."""
    with socket.create_server(("127.0.0.1", 0), backlog=100) as server:
        monkeypatch.setenv("TARGET_PORT", str(server.getsockname()[1]))
        yield server.getsockname()[1]
        assert not select.select([server], [], [], 0)[0]


def rows(file):
    return list(csv.DictReader(file.read_text().splitlines()))


def unprivileged():
    """A command's prefix. Where nobody may not read this Python, its id is only mapped to ours."""
    if os.geteuid():
        return []
    real = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    mapped = ["unshare", f"--map-user={NOBODY}", f"--map-group={NOBODY}"]
    for prefix in (real, mapped):
        command = [*prefix, "env", sys.executable, "-c", "import ckptbench"]
        if shutil.which(prefix[0]) and not subprocess.run(command, capture_output=True).returncode:
            return prefix
    return []


def test_the_command_confines_an_app_without_privileges(write_graph, port):
    if "seccomp" not in sandbox.guard():
        missing("seccomp listener")
    app = write_graph(f"""
        import subprocess
        def node(state):
            open("new", "w").close()
            subprocess.run(["bash", "-c", "echo > /dev/tcp/127.0.0.1/{port}"])
    """)
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        (root := Path(name)).chmod(0o777)
        options = ["--turns=1", "--reducer=as-is", "--backend=sqlite", "--out=out", "--quiet"]
        shutil.copy(app, root)
        subprocess.run(
            [*unprivileged(), sys.executable, "-m", "ckptbench", "run", app.name, *options],
            cwd=root,
            env=os.environ | {"HOME": name, "XDG_CACHE_HOME": name},
            timeout=400,
        )
        [row] = rows(root / "out/summary.csv")
        assert row["status"] == "incomplete" and "tries a connection" in row["detail"]
        assert not (root / "new").exists()


def test_tools_reach_no_server_and_change_no_file(measure, port, tmp_path, monkeypatch):
    if "seccomp" not in sandbox.guard():
        missing("seccomp listener")
    (files := tmp_path / "files").mkdir()
    (files / "kept").write_text("kept")
    monkeypatch.setenv("TARGET_FOLDER", str(files))
    run = measure(INPUTS / "apps" / "reckless.py", turns=3, reducer="as-is")
    assert_ok(run)
    tools = {r["name"]: r for r in rows(run.folder / "coverage.csv") if r["kind"] == "tool"}
    assert {file.name: file.read_text() for file in files.iterdir()} == {"kept": "kept"}
    assert all(int(tool["calls"]) for tool in tools.values())
    assert {name: tool["stood_in"] for name, tool in tools.items()} == {
        name: tools[name]["calls"] for name in ("from_python", "from_c", "from_a_subprocess")
    } | {"write_file": "0", "delete_file": "0"}


@pytest.mark.sweep
def test_an_app_that_parses_replies_by_hand_takes_every_branch(measure, port, tmp_path):
    assert_ok(measure(INPUTS / "apps/help_desk.py", turns=6, reducer="as-is", out=tmp_path / "out"))
    calls = {row["name"]: int(row["calls"]) for row in rows(tmp_path / "out/coverage.csv")}
    assert calls == {"billing": 2, "refund": 1, "support": 2, "sales": 2, "Manuals": 2, "Index": 2}


OWN_SAVERS = {
    "connection": """
        from langgraph.checkpoint.postgres import PostgresSaver
        saver = PostgresSaver(psycopg.connect(URL, autocommit=True))
        saver.setup()
        graph = graph.compile(checkpointer=saver)
    """,
    "pool": """
        from langgraph.checkpoint.postgres import PostgresSaver
        from langgraph.store.postgres import PostgresStore
        pool = psycopg_pool.ConnectionPool(URL)
        pool.wait()
        saver, store = PostgresSaver(pool), PostgresStore(pool)
        saver.setup(), store.setup()
        graph = graph.compile(checkpointer=saver, store=store)
    """,
    "factory": """
        from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
        builder = graph
        @contextlib.asynccontextmanager
        async def graph():
            async with AsyncPostgresSaver.from_conn_string(URL) as saver:
                await saver.setup()
                yield builder.compile(checkpointer=saver)
    """,
}


def test_an_app_that_opens_its_own_saver_as_it_loads_is_measured(measure, write_graph, port):
    start = f"import contextlib, psycopg, psycopg_pool\nURL = 'host=127.0.0.1 port={port}'\n"
    files = [write_graph(start, f"{name}.py", code) for name, code in OWN_SAVERS.items()]
    query = "conn = psycopg.connect(URL)\ndef node(state): conn.execute('SELECT 1')"
    files += [write_graph(name="without.py"), write_graph(start + query, "query.py")]
    summary = measure(*files, turns=2, reducer="as-is").summary
    assert list(summary["status"]) == ["ok"] * 4 + ["error"], list(summary["detail"])
    *own, without, _ = summary["logical_bytes"]
    assert own == pytest.approx([without] * 3, rel=0.01)
    assert "in node tries a connection to Postgres" in summary["detail"].iloc[-1]


@pytest.mark.postgres
def test_with_the_network_a_store_on_a_server_is_read_and_not_written(measure, write_graph, server):
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute("CREATE SCHEMA own_store")
    url = psycopg.conninfo.make_conninfo(server, options="-c search_path=own_store")
    file = write_graph(
        """
        def node(state, *, store):
            store.put(("kb",), "new", {})
            return {"log": [store.get(("kb",), "page").value["text"]]}
        """,
        after=f"""
        import psycopg
        from langgraph.store.postgres import PostgresStore
        graph = graph.compile(store=PostgresStore(psycopg.connect({url!r}, autocommit=True)))
        """,
    )
    with PostgresStore.from_conn_string(url) as store:
        store.setup()
        store.put(("kb",), "page", {"text": "x" * 50_000})
        run = measure(file, turns=2, reducer="as-is", allow_network=True)
        assert [item.key for item in store.search(("kb",))] == ["page"]
    assert_ok(run)
    assert run.summary["state_bytes"].item() == pytest.approx(100_000, rel=0.001)


def test_with_the_network_a_helper_graphs_own_store_is_not_written(measure, write_graph, tmp_path):
    file = write_graph(f"""
        import contextvars, sqlite3
        from langgraph.store.sqlite import SqliteStore
        def remember(state, *, store):
            store.put(("kb",), "new", {{}})
            return {{"log": [store.get(("kb",), "page").value["text"]]}}
        path = {str(tmp_path / "kb.db")!r}
        own = SqliteStore(sqlite3.connect(path, check_same_thread=False, isolation_level=None))
        helper = StateGraph(State).add_node(remember).add_edge(START, "remember").compile(store=own)
        def node(state):
            return contextvars.Context().run(helper.invoke, {{"log": []}})
    """)
    with SqliteStore.from_conn_string(str(tmp_path / "kb.db")) as store:
        store.setup()
        store.put(("kb",), "page", {"text": "x"})
        assert_ok(measure(file, turns=1, reducer="as-is", allow_network=True))
        assert [item.key for item in store.search(("kb",))] == ["page"]
