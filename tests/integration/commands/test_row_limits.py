"""The turn at which a row passes a limit, against what plain LangGraph really stores."""

import runpy

import pytest
import stores
from conftest import FORMAT_1, INPUTS, assert_ok, missing
from stores import execute, is_postgres, open_saver

import ckptbench

fresh, inspect = stores.fresh, stores.inspect
FILE = INPUTS / "growth" / "long_replies.py"
APP = runpy.run_path(FILE)
LIMIT, FREQUENCY, TURNS = 150_000, 40, 21
GRID = {"reducer": f"as-is,delta:{FREQUENCY}", "row_limit": "150kB"}
LOAD = {"threads_per_day": 100_000, "retention": "1y", "quiet": True}
pytestmark = pytest.mark.usefixtures("no_reports", "no_pilot")


def largest_rows(store, frequency, turns, thread="t"):
    """After each turn, by SQL."""
    query = "select max(length(checkpoint) + length(metadata)) from checkpoints"
    if is_postgres(store):
        query = "select max(length(blob)) from checkpoint_blobs"
    graph, sizes = APP["build"](9000, frequency).compile(), []
    with open_saver(store) as graph.checkpointer:
        for turn in range(turns):
            graph.invoke(APP["turn_input"](turn, 0), {"thread_id": thread}, durability="sync")
            sizes.append(execute(store, f"{query} where thread_id = '{thread}'")[0][0])
    return sizes


def first_over(sizes):
    return next(turn for turn, size in enumerate(sizes, 1) if size > LIMIT)


def said(result):
    (finding,) = result.findings.query("kind == 'row_limit'").itertuples()
    return finding.evidence


@pytest.fixture(scope="module")
def short(measure):
    return measure(FILE, turns=12, backend="sqlite", **GRID)


def test_the_turn_is_measured_or_else_forecast(measure, fresh, short):
    stores = [fresh(), fresh()]
    true = [largest_rows(s, k, TURNS) for s, k in zip(stores, (None, FREQUENCY), strict=True)]
    if is_postgres(stores[0]):
        short = measure(FILE, turns=12, backend="postgres", **GRID)
    else:
        long = measure(FILE, turns=TURNS, **GRID)
        largest = [sizes[-1] for sizes in true]
        assert list(long.summary["largest_row_bytes"]) == pytest.approx(largest, rel=0.001)
        assert list(long.row_limits["turn"]) == list(map(first_over, true))
        assert "150 kB at turn 16 with `as-is` (measured) and at turn 20 with" in said(long)
    assert list(short.row_limits["turn"]) == list(map(first_over, true))
    assert "at about turn 16 with `as-is` (a forecast from 12 turns)" in said(short)


def test_size_gives_the_share_of_threads_with_the_limit_of_its_run(short, tmp_path):
    (lengths := tmp_path / "lengths.csv").write_text("turns,threads\n15,90\n16,6\n19,1\n20,3\n")
    sized = ckptbench.size(short, lengths=lengths, **LOAD, out=tmp_path / "size")
    assert list(sized.row_limits["percent_of_threads"]) == [10, 3]
    assert "by 10% of threads with `as-is` and 3% of threads with `delta:40`" in said(sized)


def test_compare_gives_each_folders_turn(short, tmp_path):
    both = ckptbench.compare(short, short, row_limit="100kB", out=tmp_path)
    assert list(both.row_limits["turn"]) == [11, 20, 11, 20]


def test_a_folder_without_the_sizes_of_rows_opens_and_is_not_judged(tmp_path):
    old = FORMAT_1 / "run"
    assert ckptbench.load(old).summary["largest_row_bytes"].isna().all()
    with pytest.raises(ckptbench.InputError, match="measure it again"):
        ckptbench.size(old, lengths=4, row_limit="1kB", **LOAD, out=tmp_path / "size")


@pytest.mark.sweep
def test_check_fails_an_app_whose_rows_grow_and_passes_one_that_trims(write_graph, tmp_path):
    code = "class State(TypedDict):\n    log: Annotated[list, lambda a, b: (a + b)[-5:]]"
    apps = write_graph(name="grows.py"), write_graph(code, name="trims.py")
    checked = ckptbench.check(*apps, row_limit="9kB", backend="sqlite", out=tmp_path / "o")
    statuses = checked.checks.set_index("check")["status"]
    assert (statuses["row_limit:grows.py:"], statuses["row_limit:trims.py:"]) == ("fail", "pass")
    assert list(checked.row_limits["basis"]) == ["forecast", "never"]


def test_capacity_gives_the_share_of_its_threads(tmp_path, monkeypatch):
    monkeypatch.setattr("ckptbench.engine.load.trial.LoadTester.run", lambda *_: None)
    (lengths := tmp_path / "lengths.csv").write_text("turns,threads\n2,3\n3,1\n")
    options = {"backend": "sqlite", "lengths": lengths, "quiet": True, "out": tmp_path / "o"}
    (row,) = ckptbench.capacity(FILE, row_limit="25kB", **options).row_limits.itertuples()
    assert (row.turn, row.basis, row.percent_of_threads) == (3, "measured", 25)


def test_inspect_lists_a_delta_thread_before_its_snapshot_is_stored(fresh, inspect):
    store = fresh()
    plain = largest_rows(store, None, 4, "plain")[-1]
    largest_rows(store, None, 2, "short")
    largest_rows(store, 6, 5, "delta")  # Its snapshot is from turn 3.
    snapshot = largest_rows(fresh(), 10, 5)[-1]
    found = inspect(store, row_limit="50kB")
    near = found.near_row_limit.set_index("thread_id")
    assert list(near.index) == ["delta", "plain"]
    assert near["largest_row_bytes"]["plain"] == plain
    assert near["next_snapshot_bytes"]["delta"] == pytest.approx(snapshot, rel=0.01)
    assert "2 threads are past half of the limit of 50 kB on a row: `delta` (up to" in said(found)


def test_sqlite_restores_a_snapshot_that_is_larger_than_its_cache(measure):
    assert_ok(measure(FILE, set={"size": 1_500_000}, reducer="delta:10", turns=6))


def test_a_thread_that_mongodb_refuses_keeps_its_figures_and_names_its_turn(measure):
    """Two replies are past the limit together."""
    if not pytest.importorskip("ckptbench.backends.mongodb.servers").find_program():
        missing("mongod")
    options = {"backend": "mongodb", "reducer": "as-is", "durability": "exit"}
    run = measure(FILE, set={"size": 8_400_000}, turns=5, **options)
    rows = run.summary
    assert list(rows["turns"]) == [1, 2, 5]
    assert list(rows["status"]) == ["ok", "too_large", "too_large"] and run.failed
    assert rows["largest_row_bytes"][0] == pytest.approx(8_400_000, rel=0.001)
    assert rows["detail"][1].startswith("At turn 2, MongoDB refused a row past its limit of 16 MiB")
    assert "16 MiB at turn 2 with `as-is` (the database refused it)" in said(run)
