"""A user's graph runs unedited, and a fault in it points at the user's file."""

import json
import sqlite3

import pytest
from conftest import assert_ok

from ckptbench import InputError


def test_every_way_to_name_a_graph(measure, write_graph, tmp_path, monkeypatch, no_pilot):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sibling.py").write_text("LINE = 'x'")
    write_graph("from sibling import LINE", after="other = graph.compile()")
    write_graph("from . import LINE", "pkg/inner.py", after="def make(config):\n  return graph")
    (tmp_path / "pkg" / "__init__.py").write_text("LINE = 'x'")
    (tmp_path / "langgraph.json").write_text(
        json.dumps({"graphs": {"a": "./agent.py:other", "b": {"path": "./pkg/inner.py:make"}}})
    )
    names = [
        "agent.py",
        "agent.py:other",
        "pkg/inner.py",
        "pkg.inner:graph",
        "langgraph.json:a",
        "b",
    ]
    run = measure(*names, turns=3, reducer="as-is")
    assert_ok(run)
    assert len(run.summary) == 6
    # A server adds metadata to each checkpoint.
    assert (run.summary["logical_bytes"] - run.summary["metadata_bytes"]).nunique() == 1
    whole = measure("langgraph.json", turns=3, reducer="as-is").summary
    assert list(whole["logical_bytes"]) == list(run.summary["logical_bytes"][-2:])


def test_a_compiled_checkpointer_and_store_are_never_written_to(measure, write_graph, tmp_path):
    file = write_graph(
        f"""
        import sqlite3, threading
        from langgraph.checkpoint.sqlite import SqliteSaver
        from langgraph.store.sqlite import SqliteStore
        from langgraph.config import get_store
        theirs = sqlite3.connect({str(tmp_path / "theirs.db")!r}, check_same_thread=False)
        side = StateGraph(State).add_node(node).add_edge(START, "node").compile(SqliteSaver(theirs))
        def node(state):
            get_store().put(("users",), "name", {{"a": 1}})
            config = {{"configurable": {{"thread_id": "side"}}}}
            call = threading.Thread(target=side.invoke, args=({{"log": []}}, config))
            call.start(), call.join()
            return {{"log": ["x"]}}
        """,
        after="graph = graph.compile(SqliteSaver(theirs), store=SqliteStore(theirs))",
    )
    run = measure(file, turns=3, reducer="as-is")
    assert_ok(run)
    assert run.summary["checkpoints"][0] == 18
    assert (
        not sqlite3.connect(tmp_path / "theirs.db")
        .execute("select * from sqlite_master")
        .fetchall()
    )


@pytest.mark.parametrize(
    ("code", "after", "message"),
    [
        ("", "mine = graph; del graph", r"agent.py defines no `graph`.*agent.py:mine"),
        ("import nowhere", "", r"agent.py:\d+: ModuleNotFoundError.*--python"),
        ("def (", "", r"agent.py:\d+: SyntaxError"),
        ("raise SystemExit(3)", "", r"agent.py:\d+: SystemExit"),
        ("", "graph = 3", r"agent.py: `graph` is a int"),
    ],
)
def test_a_file_that_does_not_load_is_refused(measure, write_graph, code, after, message):
    with pytest.raises(InputError, match=message):
        measure(write_graph(code, after=after))


def test_a_graphs_own_serde_env_and_node_names_are_respected(measure, write_graph, tmp_path):
    after = """
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
        graph = graph.compile(InMemorySaver(serde=EncryptedSerializer.from_pycryptodome_aes()))
    """
    write_graph("config = context = node", after=after)
    (tmp_path / ".env").write_text(f"LANGGRAPH_AES_KEY={'k' * 16}")
    (tmp_path / "langgraph.json").write_text('{"graphs": {"a": "agent.py:graph"}, "env": ".env"}')
    run = measure(tmp_path, turns=2, reducer="as-is")
    assert_ok(run)
    assert run.summary["serde"][0] == "aes"


def test_a_siblings_code_is_part_of_the_workload_and_a_login_is_not(measure, write_graph, tmp_path):
    file = write_graph("import sibling", after="def scenario(url=''): return graph")
    runs = []
    for text in ("SIZE = 1", "SIZE = 22"):
        (tmp_path / "sibling.py").write_text(text)
        runs.append(measure(file, turns=1, reducer="as-is", set="url=db://me:s3cret@host"))
    assert runs[0].manifest.scenarios != runs[1].manifest.scenarios
    assert not [f for f in runs[0].folder.iterdir() if "s3cret" in f.read_text()]
