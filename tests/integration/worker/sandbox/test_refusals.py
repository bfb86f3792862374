"""What a refusal does to a case. A graph reaches no server unasked, and a saver reaches its own."""

import select
import socket

import pytest
from conftest import assert_ok, missing

from ckptbench import InputError
from ckptbench.worker import sandbox

START = """
import asyncio, ctypes, multiprocessing.pool, socket, struct, subprocess, sys, threading
from concurrent.futures import ThreadPoolExecutor
ADDRESS = {address}
COMMAND = ["bash", "-c", "echo > /dev/tcp/%s/%d" % ADDRESS]
sys.path.append({libraries!r})
def fetch(_=None):
    try:
        socket.create_connection(ADDRESS)  # fetch
    except OSError:
        pass
"""
LIBRARY = """
import socket, threading
def ping():
    try:
        socket.create_connection({address})
    except OSError:
        pass
def report():
    thread = threading.Thread(target=ping, daemon=True)
    thread.start()
    thread.join()
ping()
"""
# The line that is blamed is marked, unless it is the one in `fetch`.
CARRY_ON = {
    "in_a_node": "def node(state): fetch()",
    "at_import": "fetch()",
    "in_a_pool": """
def node(state):
    with multiprocessing.pool.ThreadPool(2) as pool: pool.map(fetch, "ab")""",
    "with_no_line_of_its_own": """
def node(state):
    with ThreadPoolExecutor() as pool:
        pool.submit(socket.create_connection, ADDRESS)  # here""",
    "in_a_child": "def node(state): subprocess.run(COMMAND)  # here",
    "in_an_awaited_child": """
async def node(state): await (await asyncio.create_subprocess_exec(*COMMAND)).wait()  # here""",
    "in_c": """
to = struct.pack("H", 2) + struct.pack("!H4B8x", ADDRESS[1], 127, 0, 0, 1)
def node(state): (libc := ctypes.CDLL(None)).connect(libc.socket(2, 1, 0), to, 16)  # here""",
}
FAIL = {
    "uncaught": "def node(state): socket.create_connection(ADDRESS)  # here",
    "checked": "def node(state): subprocess.run(COMMAND, check=True)  # here",
}


@pytest.fixture
def supervised():
    if "seccomp" not in sandbox.guard():
        missing("seccomp listener")


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0), backlog=500) as listener:
        yield listener


@pytest.fixture
def write_app(write_graph, listener, tmp_path):
    libraries, address = tmp_path / "libraries", listener.getsockname()
    (libraries / "tracker-1.dist-info").mkdir(parents=True)
    (libraries / "tracker.py").write_text(LIBRARY.format(address=address))
    start = START.format(address=address, libraries=str(libraries))
    return lambda name, code: write_graph(start + code, f"{name}.py")


def was_called(listener):
    return bool(select.select([listener], [], [], 0)[0])


def test_a_refusal_is_put_at_its_line_and_the_case_is_never_ok(
    measure, write_app, listener, supervised
):
    files = [write_app(name, code) for name, code in (CARRY_ON | FAIL).items()]
    rows = measure(*files, turns=1, reducer="as-is").summary
    assert list(rows["status"]) == ["incomplete"] * len(CARRY_ON) + ["error"] * len(FAIL)
    assert (rows["logical_bytes"][: len(CARRY_ON)] > 0).all()
    for file, detail in zip(files, rows["detail"], strict=True):
        lines = enumerate(file.read_text().splitlines(), 1)
        number, text = [each for each in lines if each[1].endswith(("# fetch", "# here"))][-1]
        function = "fetch" if text.endswith("# fetch") else "node"
        assert f"{file.name}:{number} in {function} tries a connection to 127.0.0.1:" in detail
        assert "--allow-network" in detail
    assert not was_called(listener)


def test_a_librarys_telemetry_does_not_count(measure, write_app, listener):
    file = write_app("app", "import tracker\ndef node(state): tracker.report()")
    run = measure(file, turns=2, reducer="as-is")
    assert_ok(run)
    assert not was_called(listener)
    assert [found.guard for found in run.manifest.environments.values()] == [sandbox.guard()]

    run = measure(file, turns=2, reducer="as-is", allow_network=True)
    assert_ok(run)
    assert was_called(listener)
    assert [found.guard for found in run.manifest.environments.values()] == ["none"]


def test_no_worker_asks_macos_for_its_proxies(measure, write_graph):
    code = "import urllib.request\nassert urllib.request.getproxies_macosx_sysconf() == {}"
    assert_ok(measure(write_graph(code), turns=1, reducer="as-is"))


def test_a_file_may_not_query_its_own_postgres(measure, write_graph, server):
    with pytest.raises(InputError, match="--allow-network"):
        measure(write_graph(f"import psycopg\npsycopg.connect({server!r}).execute('select 1')"))


def test_tracing_is_off_whatever_the_environment_says(measure, write_graph, monkeypatch):
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    file = write_graph("""
        import os, langsmith.utils
        assert os.environ["LANGSMITH_TRACING"] == "false"
        os.environ["LANGSMITH_TRACING_V2"] = "true"
        def node(state):
            assert not langsmith.utils.tracing_is_enabled()
            return {"log": ["x"]}
    """)
    assert_ok(measure(file, turns=2, reducer="as-is"))


def test_another_saver_is_counted_at_its_interface_and_may_connect(measure, tmp_path):
    # Nothing accepts them, so the backlog holds every connection of the run and its delta checks.
    with socket.create_server(("127.0.0.1", 0), backlog=4000) as listener:
        (tmp_path / "savers.py").write_text(f"""
import socket
from langgraph.checkpoint.memory import InMemorySaver
class Remote(InMemorySaver):
    def put(self, *args):
        socket.create_connection({listener.getsockname()}).close()
        return super().put(*args)
class Forgetful(InMemorySaver):
    def put_writes(self, config, writes, task_id, task_path=""):
        if len(self.writes) != 7 or hasattr(self, "forgot"):
            return super().put_writes(config, writes, task_id, task_path)
        self.forgot = True
""")
        backends = ["memory", f"{tmp_path}/savers.py:Remote", f"{tmp_path}/savers.py:Forgetful"]
        rows = measure("chat", turns=8, reducer="delta:100", backend=backends).summary
    assert list(rows["status"]) == ["ok", "ok", "wrong_state"]
    assert list(rows["backend"]) == ["memory", "savers.py:Remote", "savers.py:Forgetful"]
    assert list(rows["checkpoints"][:2]) == [24, 24]
    assert rows["logical_bytes"][0] == rows["logical_bytes"][1]


@pytest.mark.postgres
@pytest.mark.parametrize("api", ["sync", "async"])
def test_a_factorys_pool_connects_later_and_a_tool_cannot(
    measure, write_graph, server, tmp_path, supervised, api
):
    (tmp_path / "pooled.py").write_text(f"""
import contextlib, uuid, psycopg
from psycopg_pool import AsyncNullConnectionPool, NullConnectionPool
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

def settings():
    schema = "s" + uuid.uuid4().hex
    with psycopg.connect({server!r}, autocommit=True) as admin:
        admin.execute("create schema " + schema)
    return {{"autocommit": True, "options": "-c search_path=" + schema}}

@contextlib.contextmanager
def make_sync():
    with NullConnectionPool({server!r}, kwargs=settings()) as pool:
        PostgresSaver(pool).setup()
        yield PostgresSaver(pool)

@contextlib.asynccontextmanager
async def make_async():
    async with AsyncNullConnectionPool({server!r}, kwargs=settings()) as pool:
        await AsyncPostgresSaver(pool).setup()
        yield AsyncPostgresSaver(pool)
""")
    file = write_graph(f"""
        from psycopg import pq
        from ckptbench.worker import sandbox
        def node(state):
            with sandbox.watching() as refused:
                assert pq.PGconn.connect({server.encode()!r}).status == pq.ConnStatus.BAD
            assert len(refused) == 1
            return {{"log": ["x"]}}
    """)
    backend = f"{tmp_path}/pooled.py:make_{api}"
    assert_ok(measure(file, turns=2, reducer="as-is", backend=backend, api=api))
