"""`size` on a folder of `inspect`, against the store's own files."""

from pathlib import Path

import pandas as pd
import pytest
from conftest import FORMAT_1
from stores import compiled, days_ago, execute, open_saver, thread_id, totals, write

import ckptbench
from ckptbench import InputError
from ckptbench.engine.planning.lengths import read_counts

LENGTHS = [3, 5, 8, 12, 20, 20]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch, no_reports):
    monkeypatch.chdir(tmp_path)


def inspect(store, **options):
    return ckptbench.inspect(store, quiet=True, **options)


def size(found, **options):
    load = {"threads_per_day": len(LENGTHS), "retention": "1d"} | options
    return ckptbench.size(found, **load).table.iloc[0]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return write(tmp_path_factory.mktemp("store") / "s.db", LENGTHS)


def test_one_shot_threads_need_no_extrapolation(tmp_path):
    store = write(tmp_path / "s.db", [1] * 60)
    row = size(found := inspect(store), threads_per_day=60)
    assert row["logical_bytes"] == pytest.approx(totals(store)[2], rel=0.001)
    assert row["extrapolated_share"] == 0
    (mean,) = pd.read_csv(found.folder / "growth.csv").itertuples()
    assert (mean.turn, mean.rows) == (1, sum(totals(store)[:2]) / 60)
    assert mean.logical_bytes == pytest.approx(totals(store)[2] / 60, abs=1)
    with pytest.raises(InputError, match="growth of one of 9 is unknown"):
        size(found, lengths=9)


def test_an_earlier_folder_gives_the_forecast_that_its_release_gave():
    (then,) = ckptbench.load(FORMAT_1 / "size-of-inspect").table.itertuples()
    row = size(FORMAT_1 / "inspect", threads_per_day=2000, retention="30d")
    assert [row["disk_bytes"], row["logical_bytes"], row["rows"]] == pytest.approx(
        [then.disk_bytes, then.logical_bytes, then.rows], rel=1e-4
    )


def test_longer_threads_than_the_stores_are_extrapolated(store, tmp_path):
    row = size(inspect(store), threads_per_day=1, lengths=60)
    assert row["disk_bytes"] == pytest.approx(totals(write(tmp_path / "l.db", [60]))[3], rel=0.03)
    assert row["disk_bytes_low"] < 0.4 * row["disk_bytes"]
    assert row["peak_commits_per_second"] == pytest.approx(3 * 60 * 5 / 86_400, abs=1e-4)


def test_a_pruned_store_is_sized_from_its_whole_threads_or_refused(store, tmp_path):
    pruned = write(tmp_path / "p.db", LENGTHS)
    older = "checkpoint_id < (select max(checkpoint_id) from checkpoints where thread_id = '{0}')"
    for table in ("writes", "checkpoints"):
        where = f"thread_id = '{{0}}' and {older}".format(thread_id(5))
        execute(pruned, f"delete from {table} where {where}")
    with pytest.raises(InputError, match="1 of the 6 threads"):
        size(inspect(pruned))
    found, whole = (size(inspect(each), lengths=20) for each in (pruned, store))
    assert found["logical_bytes"] == pytest.approx(whole["logical_bytes"], rel=0.01)


def test_other_tables_count_towards_the_day_that_the_disk_fills(tmp_path):
    store = write(tmp_path / "s.db", LENGTHS)
    daily = totals(store)[3]
    execute(store, "create table store as select zeroblob(20000000)")
    row = size(inspect(store), retention="forever", disk="100MB")
    assert row["disk_full_day"] == pytest.approx((100e6 - totals(store)[3]) / daily, rel=0.03)
    # The other table stays when today's threads have expired. A day's deletes are on top.
    total = size(inspect(store), retention="10d")["total_bytes"]
    assert total == pytest.approx(20e6 + 11 * daily, rel=0.03)


def test_a_what_if_scales_new_threads_and_sets_the_retention(store, tmp_path):
    found = inspect(store, what_if="exit+retention:30d,prune,keep:2")
    at_exit = totals(write(tmp_path / "e.db", LENGTHS, durability="exit"))
    row = size(found, what_if="retention:720h + Exit", retention=None)
    assert row["logical_bytes"] == pytest.approx(30 * at_exit[2], rel=0.02)
    assert row["disk_bytes"] == pytest.approx(30 * at_exit[3], rel=0.05)
    for change in ("prune", "keep:2"):
        left = found.what_if.set_index("change")["disk_bytes"][change]
        row = size(found, what_if=change, retention="11d")
        assert row["disk_bytes"] == pytest.approx(totals(store)[3] + 10 * left, rel=0.07)
    (tmp_path / "spared.txt").write_text(thread_id(5))
    with pytest.raises(InputError, match="some threads only"):
        size(inspect(store, what_if="prune", except_="spared.txt"), what_if="prune")
    with pytest.raises(InputError, match="add delta:9 to its --what-if"):
        size(found, what_if="delta:9")
    with pytest.raises(InputError, match="differs"):
        size(found, what_if="exit+retention:30d")


def daily_threads(target, days, turns):
    """A thread starts each day, and gets one turn a day until it has so many."""
    graph, turn_input = compiled("chat", "as-is")
    with open_saver(target) as graph.checkpointer:
        for age in range(days):
            for turn in range(min(age + 1, turns)):
                with days_ago(age - turn):
                    graph.invoke(
                        turn_input(turn, age), {"configurable": {"thread_id": thread_id(age)}}
                    )
    return target


def test_threads_that_are_still_growing_are_sized_as_they_will_end(tmp_path):
    finished = totals(write(tmp_path / "f.db", [6] * 3))[2] / 3
    store = daily_threads(tmp_path / "s.db", days=11, turns=6)
    assert totals(store)[2] / 11 < 0.8 * finished
    row = size(found := inspect(store), threads_per_day=1, retention="forever", horizon="10d")
    assert row["logical_bytes"] == pytest.approx(10 * finished, rel=0.02)
    assert row["logical_bytes_low"] < 10 * finished < row["logical_bytes_high"]
    assert read_counts(Path(row["capacity_command"].split()[6])).keys() == {6}
    # Five threads are in use at any time, and 30 more are kept after their last turn.
    in_use = totals(store)[2] - 6 * finished
    row = size(found, threads_per_day=1, retention="30d")
    assert row["logical_bytes"] == pytest.approx(30 * finished + in_use, rel=0.02)


def test_a_store_whose_threads_have_not_yet_ended_gives_the_least(tmp_path):
    found = inspect(daily_threads(tmp_path / "s.db", days=5, turns=9))
    sized = ckptbench.size(found, retention="30d", disk="1TB")
    assert sized.table["disk_bytes_high"].isna().all()
    assert "at least" in sized.markdown() and "never" not in sized.markdown()
    assert size(found, lengths=5)["disk_bytes_high"] > 0
