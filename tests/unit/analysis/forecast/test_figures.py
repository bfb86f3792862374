"""A fleet's figures, against arithmetic and against a day-by-day count."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from ckptbench.analysis.forecast.course import Existing
from ckptbench.analysis.forecast.figures import Demand, figures
from ckptbench.analysis.forecast.lengths import Lengths
from ckptbench.analysis.forecast.thread_model import TurnBytes
from ckptbench.commands.size import SizeOptions
from ckptbench.results.size_tables import SizingRow
from ckptbench.results.tables import CASE_COLUMNS

# Each of a thread's 10 turns adds 2,000 logical bytes, 500 stored, 1,000 on disk, and 2 rows.
ADDED = np.repeat([[2000.0], [500], [1000], [2]], 10, axis=1)
DEMAND = Demand(TurnBytes(ADDED, ADDED / 2, ADDED * 3), 6, 0.1, commits_per_turn=5)


def row_and_course(backend="postgres", demand=DEMAND, lengths=None, **typed):
    load = {"threads_per_day": 100, "lengths": 10, "retention": "30d"} | typed
    fleet = SizeOptions.of(load).fleet()
    blank = SizingRow(**dict.fromkeys(CASE_COLUMNS, "") | {"backend": backend}, status="ok")
    return figures(blank, demand, replace(fleet, lengths=lengths or fleet.lengths))


def row(*args, **typed):
    return row_and_course(*args, **typed)[0]


def test_the_steady_state():
    found = row(price_per_gb=100, disk="12MB", peak=4)
    assert (found.disk_bytes, found.logical_bytes, found.rows) == (30e6, 60e6, 60_000)
    assert (found.growth_bytes_per_day, found.extrapolated_share) == (1e6, 0.4)
    assert found.disk_bytes_low == pytest.approx(15e6 / 1.1052 / 1.035, rel=1e-4)
    assert found.disk_bytes_high == pytest.approx(90e6 * 1.1052 * 1.035, rel=1e-4)
    assert (found.bloat_bytes, row("sqlite").bloat_bytes) == (1e6 + 6e6, 1e6)
    assert (found.total_bytes, found.monthly_cost) == (37e6, pytest.approx(3.7))
    assert found.disk_full_day == pytest.approx(12)
    assert row(disk="38MB").disk_full_day is None
    assert found.peak_turns_per_second == pytest.approx(4000 / 86_400)
    assert found.peak_commits_per_second == pytest.approx(20_000 / 86_400)


@pytest.mark.parametrize(("retention", "total"), [("12h", 1.1e6), ("1d", 2.2e6), ("2d", 3.4e6)])
def test_the_course_and_its_range_end_at_the_total_once_the_bloat_has_built_up(retention, total):
    found, course = row_and_course(retention=retention)
    assert found.total_bytes == course[-1].total_bytes == total
    high = total * found.disk_bytes_high / found.disk_bytes
    assert course[-1].total_bytes_high == pytest.approx(high, rel=1e-5)


def test_the_share_of_the_longest_threads():
    lengths = Lengths.of(Counter({1: 99, 10: 1}))
    assert row(lengths=lengths).longest_1_percent_share == pytest.approx(10 / 109)


def test_pruned_threads_count_as_what_is_left_of_them():
    found = row(demand=replace(DEMAND, pruned_share=0.1), prune_after="2d")
    assert found.disk_bytes == 2e6 + 28 * 0.1e6


@pytest.mark.parametrize(("retention", "kept"), [("30d", 30), ("forever", 10**6)])
def test_growing_traffic_is_the_sum_of_its_days(retention, kept):
    daily = 1e6 * 1.08 ** ((np.arange(730) + 0.5) / (365 / 12))
    found = row("sqlite", growth="8%/month", horizon="2y", retention=retention, disk="100MB")
    assert found.disk_bytes == pytest.approx(daily[-kept:].sum(), rel=1e-4)
    assert found.growth_bytes_per_day == pytest.approx(1e6 * 1.08**24)
    files = [daily[max(day - kept - 1, 0) : day].sum() for day in range(730)]
    assert found.disk_full_day == pytest.approx(np.searchsorted(files, 100e6), abs=1)


def test_threads_that_are_kept_forever_are_sized_for_a_year_and_never_deleted():
    found = row(retention="forever", disk="1GB")
    assert (found.disk_bytes, found.horizon_days, found.bloat_bytes) == (365e6, 365, 0)
    assert found.disk_full_day == pytest.approx(1000)
    assert found.wal_bytes_per_day < 0.7 * row().wal_bytes_per_day


def test_what_is_on_the_disk_counts_until_its_threads_expire():
    existing = Existing(50e6, 30e6, np.array([10e6, 10e6]), np.array([0.0, 25.0]))
    demand = replace(DEMAND, existing=existing)
    assert row("sqlite", demand, disk="58MB", retention="forever").disk_full_day == pytest.approx(8)
    # On day 5, 10 MB expire, and their space is used again.
    assert row("sqlite", demand, disk="58MB").disk_full_day == pytest.approx(18)
    assert row("sqlite", demand, disk="40MB").disk_full_day == 0


def test_the_high_wal_adds_seven_index_pages_a_turn():
    found = row()
    assert found.wal_bytes_per_day_high - found.wal_bytes_per_day == 1000 * 7 * 8192
    assert row("sqlite").wal_bytes_per_day is None


def test_a_saver_without_pages_is_sized_in_logical_bytes():
    added = ADDED * [[1], [0], [0], [1]]
    found = row("mine:saver", replace(DEMAND, turns=TurnBytes(added, added, added)))
    assert (found.disk_bytes, found.logical_bytes) == (None, 60e6)


def test_a_factorys_own_size_function_gives_its_disk():
    found = row("mine:saver", price_per_gb=100)
    assert (found.disk_bytes, found.total_bytes) == (30e6, 31e6)  # A day's threads await deletion.
    assert found.wal_bytes_per_day is found.peak_commits_per_second is None
