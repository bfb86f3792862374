"""The sampling error, the choice of threads, extrapolation and snapshots, against known values."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from ckptbench.analysis.forecast import extrapolation
from ckptbench.analysis.forecast.allocation import allocate
from ckptbench.analysis.forecast.snapshots import cadence
from ckptbench.analysis.forecast.store import trend
from ckptbench.analysis.forecast.variation import error_from_spread, sampling_error
from ckptbench.engine.planning.lengths import read_lengths
from ckptbench.model.growth import level_from


def test_with_equal_lengths_the_error_is_students():
    added = np.random.default_rng(0).uniform(1, 9, (12, 5))
    totals = added.sum(axis=1)
    interval = stats.ttest_1samp(totals, 0).confidence_interval()
    error = sampling_error(added, np.ones((12, 5), bool), np.ones(5))
    assert error == pytest.approx(interval.high / totals.mean() - 1)
    assert error_from_spread(0.3, np.full(5, 100.0), np.full(5, 0.2)) == pytest.approx(0.0588, 0.01)


@pytest.mark.parametrize(("between", "within"), [(0.5, 0), (0, 1.2), (0.3, 0.8)])
def test_the_range_of_allocated_threads_holds_the_truth_nine_times_in_ten(between, within):
    random, weights = np.random.default_rng(1), read_lengths("median=6,p99=100,max=150").reaching
    turns = np.arange(1, 151)
    lengths = np.array([150, *allocate(weights * turns, np.ones(150), np.ones(150), 1500)])
    reached, held = turns <= lengths[:, None], 0
    truth = weights @ turns * np.exp((between**2 + within**2) / 2)
    for _ in range(300):
        sizes = random.lognormal(0, within, reached.shape)
        added = np.cumsum(sizes * random.lognormal(0, between, (len(lengths), 1)), axis=1) * reached
        estimate = weights @ (added.sum(axis=0) / reached.sum(axis=0))
        held += abs(np.log(estimate / truth)) <= sampling_error(added, reached, weights)
    assert held >= 270


@given(st.integers(2, 300), st.integers(0, 5000))
def test_further_threads_cost_no_more_than_the_effort(longest, effort):
    turns = np.arange(1.0, longest + 1)
    costs = 1 + turns / 60
    further = allocate(turns / turns**2, costs, np.ones(longest), effort)
    assert sum(costs[:n].sum() for n in further) <= effort + 1e-6
    assert all(1 <= n <= longest for n in further)


def test_many_short_threads_and_a_few_long_ones_are_grown():
    weights, turns = read_lengths("median=6,p99=150,max=500").reaching, np.arange(1.0, 501)
    further = allocate(weights * turns, 1 + turns / 100, np.ones(500), 10_000)
    assert 1 <= sum(n > 300 for n in further) < sum(n < 100 for n in further) / 3
    assert sum(n + n**2 / 200 for n in further) > 8000


@given(st.integers(0, 999), st.integers(1, 999), st.integers(0, 9999), st.integers(3, 60))
def test_a_line_is_extended_exactly_whatever_the_first_turn_holds(start, slope, upload, turns):
    line = start + slope * np.arange(600.0)
    added = np.array([line[:turns]])
    added[0, 0] += upload
    size = extrapolation.going_on(7 + 3 * np.arange(float(turns)), 600)
    later = extrapolation.following(added, size, extrapolation.telling_turns(size[:turns]))
    assert later[0] == pytest.approx(line[turns:], rel=1e-6)


def test_growth_has_not_stopped_where_it_only_follows_one_large_write():
    sizes = np.arange(40.0) * 100 + np.where(np.arange(40) >= 3, 1e6, 0)
    assert level_from(sizes.tolist()) is None
    assert level_from(np.minimum(sizes, sizes[20]).tolist()) == 20


def test_a_size_goes_on_as_a_power_or_stays_level():
    turns = np.arange(400.0)
    assert extrapolation.going_on(turns[:40] ** 2, 400) == pytest.approx(turns**2)
    trimmed = np.minimum(turns, 30)
    assert extrapolation.going_on(trimmed[:40], 400) == pytest.approx(trimmed)


@given(st.integers(1, 9), st.integers(1, 300), st.booleans())
def test_snapshots_fall_where_a_counter_would_put_them(updates, frequency, at_exit):
    expected, count = [], 0
    for _ in range(200):
        count += updates
        expected.append(min(count // frequency, 1) if at_exit else count // frequency)
        count = 0 if at_exit and count >= frequency else count % frequency
    found = cadence(np.full(10, updates), np.full(10, 9), frequency, at_exit, 200)
    assert list(found.snapshots) == expected
    assert found.unsnapshotted[0, -1] == count


def test_a_stores_trend_is_found_through_its_weekends():
    days = pd.date_range("2026-03-02", periods=60)
    level = np.where(days.day_of_week < 5, 1000, 200)
    rising = level * 1.08 ** (np.arange(60) / (365 / 12))
    assert trend(pd.DataFrame({"day": days, "threads": rising})) == pytest.approx(0.08, abs=0.002)
    assert trend(pd.DataFrame({"day": days, "threads": level})) is None
