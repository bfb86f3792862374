"""Stores written by plain LangGraph, and their totals by independent SQL."""

import contextlib
import importlib
import itertools
import sqlite3
import subprocess
import sys
import time
import uuid
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from psycopg.conninfo import make_conninfo

import ckptbench
from ckptbench.model.reducer import Reducer
from ckptbench.report.inspect.result import Inspection
from ckptbench.worker.swap import swap

sys.path.append(str(Path(__file__).parent / "inputs"))
import plain_loop


@pytest.fixture(params=["sqlite", "postgres"])
def fresh(request, tmp_path):
    """Makes empty stores."""
    if request.param == "postgres":
        server = request.getfixturevalue("server")
        return lambda: new_database(server)
    numbers = itertools.count()
    return lambda: tmp_path / f"store-{next(numbers)}.db"


postgres_in_sweeps = pytest.mark.parametrize(
    "fresh", ["sqlite", pytest.param("postgres", marks=pytest.mark.sweep)], indirect=True
)
"""For a slow test of logic that both databases share."""


@pytest.fixture
def inspect(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Inspection, "write_report", lambda _: None)
    return lambda store, **options: ckptbench.inspect(store, quiet=True, **options)


def new_database(server):
    name = f"app_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"create database {name}")
        admin.execute(f"alter database {name} set synchronous_commit = off")
    return make_conninfo(server, dbname=name)


@contextlib.contextmanager
def open_saver(target):
    kind = PostgresSaver if "host=" in str(target) else SqliteSaver
    with kind.from_conn_string(str(target)) as saver:
        saver.setup()
        if kind is SqliteSaver:
            saver.conn.execute("pragma synchronous = off")
        yield saver


def thread_id(seed):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, str(seed)))


def compiled(scenario, reducer):
    parts = importlib.import_module(f"ckptbench.scenarios.{scenario}").scenario()
    graph = parts["graph"].compile() if hasattr(parts["graph"], "compile") else parts["graph"]
    for each in (graph, *dict(graph.get_subgraphs()).values()):
        swap(each.channels, Reducer.parse(reducer))
    return graph, parts["turn_input"]


def states(target, seeds, scenario="chat", reducer="as-is"):
    """What each thread restores, at every checkpoint."""
    graph, _ = compiled(scenario, reducer)
    with open_saver(target) as graph.checkpointer:
        configs = [{"configurable": {"thread_id": thread_id(seed)}} for seed in seeds]
        return [[state.values for state in graph.get_state_history(c)] for c in configs]


def write(target, lengths, scenario="chat", reducer="as-is", durability="sync", serde=None):
    graph, turn_input = compiled(scenario, reducer)
    with open_saver(target) as saver:
        graph.checkpointer, saver.serde = saver, serde or saver.serde
        for turn in range(max(lengths)):
            for seed in (seed for seed, length in enumerate(lengths) if turn < length):
                config = {"configurable": {"thread_id": thread_id(seed)}}
                graph.invoke(turn_input(turn, seed), config, durability=durability)
    return target


def execute(target, *statements):
    """The last one's rows."""
    postgres = "host=" in str(target)
    connection = (
        psycopg.connect(target, autocommit=True)
        if postgres
        else sqlite3.connect(target, isolation_level=None)
    )
    with contextlib.closing(connection):
        for statement in statements:
            cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def is_postgres(target):
    return "host=" in str(target)


def tables_of(target):
    postgres = ("checkpoints", "checkpoint_writes", "checkpoint_blobs")
    return postgres if is_postgres(target) else ("checkpoints", "writes")


def run_script(target, script):
    """With the database's own shell, as the manual says. Any error fails."""
    command = ["sqlite3", str(target)]
    if is_postgres(target):
        command = ["psql", "-X", target, "-v", "ON_ERROR_STOP=1", "-f", "-"]
    done = subprocess.run(command, input=script, text=True, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@contextlib.contextmanager
def days_ago(days):
    """LangGraph's clocks, which stamp each checkpoint and its id, are set back."""
    ids = importlib.import_module("langgraph.checkpoint.base.id")
    clock = SimpleNamespace(time_ns=lambda: time.time_ns() - int(days * 86_400e9))
    dates = SimpleNamespace(now=lambda zone: datetime.fromtimestamp(clock.time_ns() / 1e9, zone))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ids, "time", clock)
        patch.setattr(ids, "_last_v6_timestamp", None)
        patch.setattr("langgraph.pregel._checkpoint.datetime", dates)
        patch.setattr("langgraph.pregel._loop.datetime", dates)
        yield


def copy_of(target, empty):
    """`empty` is from `fresh`."""
    with open_saver(empty):
        pass
    if not is_postgres(target):
        copies = [f"insert into {t} select * from old.{t}" for t in tables_of(target)]
        execute(empty, f"attach '{target}' as old", *copies)
        return empty
    with psycopg.connect(target) as old, psycopg.connect(empty) as new:
        for table in tables_of(target):
            with (
                old.cursor().copy(f"copy {table} to stdout") as rows,
                new.cursor().copy(f"copy {table} from stdin") as copied,
            ):
                for data in rows:
                    copied.write(data)
    return empty


def totals(target):
    """Checkpoints, writes, logical bytes and disk bytes."""
    if "host=" in str(target):
        return (
            *execute(target, plain_loop.POSTGRES_BYTES)[0],
            *execute(target, plain_loop.POSTGRES_DISK)[0],
        )
    disk = "select page_count * page_size from pragma_page_count, pragma_page_size"
    return (*execute(target, plain_loop.SQLITE_BYTES)[0], *execute(target, disk)[0])
