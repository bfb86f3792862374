"""Large inputs that are too rare to be met by chance, against what LangGraph really stores."""

import runpy
import sqlite3

import pandas as pd
import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from stores import totals

import ckptbench
from ckptbench.analysis.forecast import allocation
from ckptbench.engine.sizing import scanning

TURNS, EVERY = 12, 400
LOAD = {"threads_per_day": 1, "retention": "1d", "lengths": TURNS, "quiet": True}
LOAD |= {"backend": "sqlite", "reducer": "as-is", "durability": "exit"}
UPLOADS = """
class State(TypedDict):
    log: Annotated[list, {reducer}]

def node(state):
    return {{"log": ["reply"]}}

def turn_input(turn, seed):
    return {{"log": ["x" * (200_000 if {when} else 100)]}}
"""
# Each turn has an upload in one thread of 400, which for seed 0 is the third.
BY_SEED = f"(seed + 37 * turn - 74) % {EVERY} == 0"


@pytest.fixture(autouse=True)
def small_scans(tmp_path, monkeypatch, no_reports, no_pilot):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(allocation, "_LEAST_TURNS", 30)
    monkeypatch.setattr(scanning, "_FIRST_INPUTS", 10_000)
    monkeypatch.setattr(scanning, "_ENOUGH_LARGE", 1000)


def true_mean(file, folder):
    """Of all 400 kinds of thread: 12 have an upload, and the others are all alike."""
    app = runpy.run_path(file)

    def stored(seed):
        connection = sqlite3.connect(store := folder / f"{seed}.db", check_same_thread=False)
        connection.execute("pragma synchronous = off")
        graph = app["graph"].compile(checkpointer=SqliteSaver(connection))
        for turn in range(TURNS):
            config = {"configurable": {"thread_id": "t"}}
            graph.invoke(app["turn_input"](turn, seed), config, durability="exit")
        connection.close()
        return totals(store)[2]

    with_upload = [stored((74 - 37 * turn) % EVERY) for turn in range(TURNS)]
    return (sum(with_upload) + (EVERY - TURNS) * stored(1)) / EVERY


@pytest.mark.parametrize(
    ("reducer", "seed"),
    [
        ("operator.add", 1),
        pytest.param("lambda old, new: (old + new)[-6:]", 0, marks=pytest.mark.sweep),
    ],
    ids=["kept, and never met by chance", "trimmed away, and met by the first thread"],
)
def test_a_rare_upload_counts_by_its_rate(write_graph, tmp_path, reducer, seed):
    file = write_graph(UPLOADS.format(reducer=reducer, when=BY_SEED))
    sized = ckptbench.size(file, **LOAD, seed=seed)
    (row,), truth = sized.table.itertuples(), true_mean(file, tmp_path)
    assert row.logical_bytes == pytest.approx(truth, rel=0.03)
    assert 0.85 * truth < row.logical_bytes_low < truth < row.logical_bytes_high < 1.15 * truth
    load = {name: LOAD[name] for name in ("threads_per_day", "retention", "lengths")}
    assert (
        ckptbench.size(sized.folder / "run", **load).table["logical_bytes"][0] == row.logical_bytes
    )


@pytest.mark.sweep
def test_uploads_that_no_seed_repeats_get_no_range(write_graph):
    code = UPLOADS.format(reducer="operator.add", when=f"next(CALLS) % {EVERY} == {EVERY - 1}")
    sized = ckptbench.size(write_graph(f"{code}CALLS = iter(range(10**9))"), **LOAD)
    assert pd.isna(sized.table["disk_bytes_high"][0])
    assert "must depend on its turn and seed alone" in sized.markdown()
