"""`--python` measures in an environment of the user's."""

import pytest
from conftest import assert_ok
from shared_bytecode import users_environment


@pytest.mark.sweep
def test_a_langgraph_json_runs_on_the_oldest_savers_with_a_new_aiosqlite(
    measure, write_graph, tmp_path
):
    packages = ("langgraph==1.0.0", "langgraph-checkpoint-sqlite==2.0.11", "aiosqlite==0.22.1")
    users_environment(tmp_path / "env", *packages)
    write_graph(after="def make(config): return graph")
    (tmp_path / "langgraph.json").write_text('{"graphs": {"app": "./agent.py:make"}}')
    options = {"turns": 2, "reducer": "as-is", "backend": "sqlite,memory"}
    run = measure(tmp_path, python=tmp_path / "env", **options)
    assert_ok(run)
    assert list(run.summary["checkpoints"]) == [6, 6]
