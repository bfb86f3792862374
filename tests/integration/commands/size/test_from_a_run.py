"""`size` on a folder of `run`: extrapolation, timings, deletion and advice."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import ckptbench

LOAD = {"threads_per_day": 20_000, "lengths": "median=6,p99=60,max=60", "retention": "30d"}
LOAD |= {"quiet": True}
ONE_A_DAY = LOAD | {"threads_per_day": 1}
"""Too few for any change to be advised, and so tried."""


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch, no_reports, no_pilot, no_rehearsal):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def chat(measure):
    return measure("chat", turns=24, reducer="plain,delta:60", backend="sqlite,postgres")


@pytest.fixture(scope="module")
def small(measure):
    return measure("chat", turns="6,12,24", reducer="plain,delta:10")


def edited(run, folder, **edits):
    """A copy of a run's folder, with some of its tables changed."""
    shutil.copytree(run.folder, folder)
    for name, edit in edits.items():
        edit(pd.read_csv(folder / f"{name}.csv")).to_csv(folder / f"{name}.csv", index=False)
    return folder


def test_ten_times_the_measured_length_is_foretold_within_3_percent(measure):
    """`make sweeps` tries more scenarios, on longer threads."""
    assert_ten_times_is_foretold(measure, "chat", 12, reducer="plain,delta:50")


def assert_ten_times_is_foretold(measure, scenario, turns, **grid):
    short, long = (measure(scenario, turns=n, set="size=200", **grid) for n in (turns, 10 * turns))
    assert short.summary["snapshots"].max() == 0 < long.summary["snapshots"].max()
    sized = ckptbench.size(short, threads_per_day=1, retention="1d", lengths=10 * turns)
    truth = list(long.summary["logical_bytes"])
    assert list(sized.table["logical_bytes"]) == pytest.approx(truth, rel=0.03)


@pytest.mark.parametrize(
    "code",
    [
        """
        class State(TypedDict):
            log: Annotated[list, lambda old, new: (old + new)[-12:]]
        def node(state): return {"log": ["x" * 2000]}
        """,
        "def node(state): return {'log': ['x' * 50 * len(state['log'])]}",
    ],
    ids=["trimmed", "cubic"],
)
def test_growth_goes_on_as_it_does(measure, write_graph, code):
    short, long = (measure(write_graph(code), turns=n, reducer="plain") for n in (30, 75))
    sized = ckptbench.size(short, threads_per_day=1, retention="1d", lengths=75)
    truth = long.summary["logical_bytes"][0]
    assert sized.table["logical_bytes"][0] == pytest.approx(truth, rel=0.03)


@pytest.mark.sweep
@pytest.mark.postgres
def test_a_real_fleet_takes_what_was_foretold(chat):
    load = {**ONE_A_DAY, "lengths": "median=6,p99=40,max=40"}
    rows = ckptbench.size(chat, **load, verify=True, verify_threads=16).table
    assert rows["verify_error"].abs().max() < 0.05
    assert set(rows["verify_in_range"]) == {"yes"}
    assert rows["growth"].str.startswith("quadratic").all()  # Also where no snapshot was seen.


@pytest.mark.postgres
def test_each_way_to_delete_is_measured_and_pruning_uses_a_safe_one(chat, monkeypatch):
    monkeypatch.setattr("ckptbench.analysis.forecast.pruning._THREADS", 8)
    load = {**ONE_A_DAY, "lengths": "median=4,p99=12,max=12"}
    sized, whole = ckptbench.size(chat, **load, prune_after="3d"), ckptbench.size(chat, **load)
    cases = sized.table[["case_id", "reducer", "backend"]]
    rows = sized.retention.merge(cases).set_index(["method", "reducer", "backend"]).sort_index()
    freed = rows["reusable_bytes"] / rows["disk_bytes"]
    assert (freed["delete_thread"] == 1).all()
    assert freed["keep_newest_sql", "plain", "postgres"] < 0.5 < freed["prune", "plain", "postgres"]
    assert list(rows.loc["keep_newest_sql", "threads_restoring"]) == [0, 0, 8, 8]
    assert list(rows.loc["prune", "status"]) == ["ok", "unsupported"] * 2
    methods = ["keep_newest_sql,", "prune,", "no", "prune,"]
    assert list(sized.table["detail"].str.split().str[2]) == methods
    left = 1 - freed["prune", "plain", "postgres"]
    shares = sized.table["disk_bytes"] / whole.table["disk_bytes"]
    assert list(shares[1:3]) == pytest.approx([0.1 + 0.9 * left, 1], rel=0.06)


def test_the_p95_is_over_all_requests_and_busy_timings_stay_out_of_advice(small, tmp_path):
    def by_turn(samples):
        return samples.assign(ms=1 + samples["turn"] / 2, busy=0)

    (tmp_path / "l.csv").write_text("turns,threads\n2,38\n24,1\n")
    load = LOAD | {"lengths": "l.csv", "threads_per_day": "1M"}
    quiet = edited(small, tmp_path / "a", samples=by_turn, summary=lambda s: s.assign(busy=0))
    sized = ckptbench.size(quiet, **load)
    # Of these 100 requests, the 5 slowest are the long thread's turns 20 to 24.
    assert list(sized.table["restore_p95_ms"]) == pytest.approx([10.5, 10.5], rel=0.03)
    assert sized.advice["reducer"][0] == "delta:10" and "p95 of 10.5 ms" in sized.advice["text"][0]
    busy = edited(small, tmp_path / "b", summary=lambda summary: summary.assign(busy=1))
    assert "p95" not in ckptbench.size(busy, **load).advice["text"][0]


def test_advice_needs_a_run_to_the_longest_length(small):
    (advice,) = ckptbench.size(small, **LOAD).advice.itertuples()
    assert advice.reducer == "plain" and "run to 24 of 60 turns" in advice.text
    assert pd.isna(advice.exit_bytes)
    few = ckptbench.size(small, **ONE_A_DAY)
    assert "would save only" in few.advice["text"][0]


def test_a_searched_frequency_is_confirmed_by_a_real_run(small):
    sized = ckptbench.size(small, **LOAD, restore_p95="50s")
    (advice,), confirmed = sized.advice.itertuples(), ckptbench.load(sized.folder / "confirm-1")
    assert confirmed.summary[["reducer", "turns"]].values.tolist() == [[advice.reducer, 60]]
    assert f"snapshot_frequency={advice.reducer.removeprefix('delta:')})" in advice.code
    assert (
        "beta" in advice.caveats and "after a Command as a thread's first input" in advice.caveats
    )
    assert ckptbench.size(small, **LOAD, restore_p95="1us").advice["reducer"][0] == "plain"


def test_a_case_that_restores_the_wrong_state_is_never_advised(measure, write_graph):
    file = write_graph("""
        import uuid
        class State(TypedDict):
            log: Annotated[list, lambda old, new: old + [uuid.uuid4().hex * 99 for _ in new]]
    """)
    sized = ckptbench.size(measure(file, turns=16), **LOAD)
    assert list(sized.table["status"]) == ["ok", "wrong_state", "wrong_state"]
    assert sized.advice["reducer"][0] == "as-is" and sized.failed


def test_it_says_when_there_is_no_channel_to_swap(measure, write_graph):
    file = write_graph("class State(TypedDict):\n    log: list")
    sized = ckptbench.size(measure(file, turns=4, reducer="as-is,delta:9"), **LOAD)
    assert "none to swap" in sized.advice["text"][0]


def test_it_advises_an_upgrade_on_a_release_without_delta(small, tmp_path):
    def unsupported(summary):
        ran = summary["reducer"] == "plain"
        status, api = np.where(ran, "ok", "unsupported"), np.where(ran, "async", "sync")
        return summary.assign(status=status, api=api)

    folder = edited(small, tmp_path / "old", summary=unsupported)
    manifest = json.loads((folder / "run.json").read_text())
    manifest["environments"]["current"]["default_snapshot_frequency"] = None
    (folder / "run.json").write_text(json.dumps(manifest))
    sized = ckptbench.size(folder, **LOAD)
    assert sized.advice["text"][0].startswith("Upgrade LangGraph") and "api=" not in repr(sized)
