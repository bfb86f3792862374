"""Whole runs of apps that rely on a server, or on a store of their own."""

import json
from importlib.metadata import version

import pytest
from conftest import INPUTS, assert_ok

FILLED_STORE = INPUTS / "faults" / "filled_store.py"


@pytest.mark.sweep
def test_a_compiled_in_store_is_read(measure, tmp_path):
    # The same graph with its documents written into the node, so that no store is involved.
    inline = tmp_path / "inline.py"
    inline.write_text(
        FILLED_STORE.read_text()
        .replace('h.value["text"]', "Text()(i, 3000)")
        .replace('for h in store.search(("kb",))', "for i in range(3)")
    )
    run = measure(FILLED_STORE, inline, turns=25, reducer="as-is")
    assert_ok(run)
    stored, expected = run.summary["logical_bytes"]
    assert stored == pytest.approx(expected, rel=0.001)
    assert stored == pytest.approx(10.57e6, rel=0.005)


def test_each_graph_of_a_langgraph_json_is_measured(measure, write_graph, tmp_path):
    write_graph(
        "del turn_input\nLINE = open('line.txt').read()",
        "app/agent.py",
        after="""
        from langgraph.func import entrypoint
        @entrypoint()
        def notes(topic: str, *, previous):
            return [*(previous or []), topic]
        """,
    )
    (tmp_path / "app/line.txt").write_text("x")
    graphs = {"log": "./agent.py:graph", "notes": "./agent.py:notes"}
    (tmp_path / "app/langgraph.json").write_text(json.dumps({"graphs": graphs, "env": ".env"}))
    run = measure(tmp_path / "app", turns=2, reducer="as-is")
    assert_ok(run)
    assert dict(zip(run.summary["scenario"], run.summary["checkpoints"], strict=True)) == {
        "log": 6,
        "notes": 4,
    }


def deploy(folder, **sections):
    content = {"graphs": {"agent": "./agent.py:graph"}} | sections
    (folder / "langgraph.json").write_text(json.dumps(content))
    return folder


def test_a_servers_metadata_api_and_pickling_are_used(measure, write_graph, tmp_path):
    # From a checkpoint of `langgraph dev`, with langgraph-api 0.16.7.
    added = {
        "graph_id": "agent",
        "assistant_id": "fe096781-5601-53d2-b2f6-0d3403f7e9ca",
        "user_id": "",
        "created_by": "system",
        "run_id": "01a2e1ec-ac11-7119-b9b5-4db1486b014b",
        "thread_id": "01a2e1ec-a9dc-742a-b317-dc4f31508ddf",
        "run_attempt": 1,
        "langgraph_version": version("langgraph"),
        "langgraph_api_version": "0.16.7",
        "langgraph_plan": "enterprise",
        "langgraph_host": "self-hosted",
        "langgraph_api_url": "http://127.0.0.1:2024",
    }
    plain = write_graph(name="plain.py")
    write_graph("""
        from fractions import Fraction
        from langchain_core.runnables import RunnableLambda
        async def only_pickle_stores(state):
            return {"log": [Fraction(1, 3)]}
        node = RunnableLambda(lambda state: 1 / 0, afunc=only_pickle_stores)
    """)
    run = measure(plain, deploy(tmp_path), turns=3, reducer="as-is")
    assert_ok(run)
    alone, served = run.summary.itertuples()
    assert (served.api, served.serde, served.checkpoints) == ("async", "pickle", 9)
    assert served.metadata_bytes - alone.metadata_bytes == 9 * len(json.dumps(added))


ENCRYPTION = """
import asyncio
from langgraph_sdk import Encryption
encryption = Encryption()

@encryption.encrypt.blob
async def encrypt(context, blob):
    await asyncio.sleep(0)
    return bytes(100) + blob[::-1]

@encryption.decrypt.blob
async def decrypt(context, blob):
    return blob[100:][::-1]
"""


def test_the_blob_handlers_of_encryption_are_used(measure, write_graph, tmp_path):
    write_graph()
    (tmp_path / "secret.py").write_text(ENCRYPTION)
    app = deploy(tmp_path, encryption={"path": "./secret.py:encryption"})
    run = measure(app, turns=2, reducer="as-is", serde="pickle,own")
    assert_ok(run)
    clear, own = run.summary.itertuples()
    added = own.logical_bytes - clear.logical_bytes
    assert added == pytest.approx(100 * (own.checkpoints + own.writes), rel=0.01)

    (tmp_path / "secret.py").write_text("import os\nos.environ['KEY_OF_PRODUCTION']")
    [row] = measure(app, turns=1, reducer="as-is").summary.itertuples()
    assert (row.status, row.serde) == ("error", "own")
    assert "KEY_OF_PRODUCTION" in row.detail and "--serde aes" in row.detail
