"""Users' graphs and savers under load: what goes wrong is counted or reported, never hidden."""

import pytest

import ckptbench

QUICK = {"rate": 12, "duration": "1s", "lengths": 4, "quiet": True, "no_remedy": True}
FORGETFUL = """
from langgraph.checkpoint.memory import InMemorySaver

class Forgetful(InMemorySaver):
    def get_tuple(self, config):
        found = super().get_tuple(config)
        if found and len(found.checkpoint["channel_values"].get("log", [])) > 2:
            del found.checkpoint["channel_values"]["log"][0]
        return found

def saver():
    return Forgetful()
"""


@pytest.fixture(autouse=True)
def brief(no_reports, monkeypatch):
    monkeypatch.setattr("ckptbench.analysis.capacity.arrivals._WARM_UP_SECONDS", 0.1)


@pytest.mark.sweep
def test_an_async_graph_on_two_processes_has_its_errors_counted(write_graph, tmp_path):
    app = write_graph(
        """
        import asyncio, sqlite3

        async def node(state):
            await asyncio.sleep(0.2)
            if len(state["log"]) == 3:
                raise sqlite3.OperationalError("database is locked")
            assert len(state["log"]) < 4
            return {"log": ["line"]}
        """
    )
    result = ckptbench.capacity(app, backend="sqlite", processes=2, out=tmp_path / "r", **QUICK)
    [row], turns = result.table.itertuples(), result.turns
    assert (row.status, row.api, row.connections, row.turns) == ("ok", "async", 2, 12)
    failed = turns["error"].str.contains("database is locked")
    assert failed.any() and list(failed) == list(turns["thread_turns"] == 3)
    assert row.errors >= failed.sum() and row.outcome != "served"
    assert turns["turn_ms"].min() >= 200
    assert "database is locked" in " ".join(result.findings["evidence"])


@pytest.mark.sweep
def test_the_model_takes_its_time_and_exit_commits_once(tmp_path):
    options = {"backend": "sqlite", "durability": "exit", "model_time": "250ms"}
    result = ckptbench.capacity("chat", out=tmp_path, **options, **QUICK)
    [row], turns = result.table.itertuples(), result.turns
    assert (row.commits_per_turn, row.errors, row.model_ms) == (1, 0, 250)
    assert (turns["turn_ms"] - turns["restore_ms"]).min() >= 250
    assert turns["thread_turns"].max() <= 3 and row.verified_threads >= 2


def test_a_saver_that_loses_writes_gets_no_capacity(write_graph, tmp_path):
    (factory := tmp_path / "forgetful.py").write_text(FORGETFUL)
    result = ckptbench.capacity(
        write_graph(), backend=f"{factory}:saver", out=tmp_path / "r", **QUICK
    )
    assert result.failed and set(result.table["status"]) == {"wrong_state"}
    assert "capacity" not in set(result.findings["kind"])
