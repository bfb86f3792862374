"""`check` on an app's own reducers."""

import pytest

import ckptbench


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch, no_reports):
    monkeypatch.chdir(tmp_path)


def test_a_sum_passes_and_a_batch_mean_fails(write_graph):
    file = write_graph("""
        import random
        from langgraph.channels.delta import DeltaChannel
        class State(TypedDict):
            total: Annotated[float, DeltaChannel(lambda state, writes: state + sum(writes))]
            mean: Annotated[float, DeltaChannel(lambda state, writes: sum(writes) / len(writes))]
            tenths: Annotated[float, DeltaChannel(lambda state, writes: state + sum(writes))]
            single: Annotated[float, DeltaChannel(lambda state, writes: float(*writes))]
            dice: Annotated[float, lambda old, new: random.random()]
        def node(state):
            return {"total": 2, "mean": state["total"], "dice": 0, "tenths": 0.1, "single": 1}
        def turn_input(turn, seed):
            return {"total": turn}
    """)
    rows = ckptbench.check(file).checks.set_index("check")
    assert set(rows.query("status != 'pass'").index) == {
        "batching:agent.py:mean", "deterministic:agent.py:dice", "batching:agent.py:dice",
        "batching:agent.py:single", "writes_only:agent.py:dice",
    }  # fmt: skip
    assert (
        "[0.0, 3.0] give 3.0 step by step, but 1.5 as one batch"
        in rows.loc["batching:agent.py:mean", "detail"]
    )
