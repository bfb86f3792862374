"""Most further threads are grown under the cheapest reducer alone."""

import pandas as pd
import pytest

import ckptbench
from ckptbench.analysis.forecast import allocation
from ckptbench.engine.sizing import scanning

WORDY = """
    from ckptbench import Text
    class State(TypedDict):
        log: Annotated[list, operator.add]
        seed: int
    def turn_input(turn, seed): return {"seed": seed}
    def node(state):
        assert state["seed"] != BROKEN
        return {"log": [Text()(len(state["log"]), 1000 * (1 + state["seed"] % 5) ** 2)]}
"""
FURTHER = [6] * 10 + [3] * 8
REDUCERS = "as-is,delta:4,delta:1000"


@pytest.fixture
def size(write_graph, tmp_path, monkeypatch, no_reports, no_pilot):
    monkeypatch.setattr(allocation, "_LEAST_TURNS", 100)
    monkeypatch.setattr(allocation, "allocate", lambda *given: FURTHER if given[-1] else [])
    monkeypatch.setattr(allocation, "_GOOD_ENOUGH", 10)
    monkeypatch.setattr(scanning, "_FIRST_INPUTS", 100)
    monkeypatch.setattr("ckptbench.commands.size.pipeline.measure_exit", lambda advice, *_: advice)

    def size(name, broken=None, **options):
        return ckptbench.size(
            write_graph(f"{WORDY}    BROKEN = {broken}"), reducer=REDUCERS, backend="sqlite",
            lengths=6, threads_per_day=1, retention="1d", out=tmp_path / name, quiet=True,
            **options,
        )  # fmt: skip

    return size


def own_threads(sized):
    further = pd.read_csv(sized.folder / "run" / "more_growth.csv")
    return sorted(further.groupby("case_id")["thread"].nunique())


def test_each_forecast_is_as_if_the_case_had_grown_every_thread(size):
    carried, whole = size("carried"), size("whole", row_limit="1GB")
    # Of the three shared threads, one ends before the first snapshot of `delta:4`.
    assert (own_threads(carried), own_threads(whole)) == ([2, 3, 18], [18, 18, 18])
    for column in ("logical_bytes", "disk_bytes", "rows", "threads_run", "turns_run"):
        assert list(carried.table[column]) == pytest.approx(list(whole.table[column]), rel=0.02)
    widths = [each.table["disk_bytes_high"] / each.table["disk_bytes"] for each in (carried, whole)]
    assert list(widths[0]) == pytest.approx(list(widths[1]), rel=0.05)


@pytest.mark.sweep
def test_a_fault_in_a_conversation_that_only_the_lead_grew_is_not_blamed_on_its_reducer(size):
    with pytest.raises(ckptbench.InputError, match=r"no case can be sized.*AssertionError"):
        size("broken", broken=9)
