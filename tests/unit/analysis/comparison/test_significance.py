"""The statistics of a comparison, and how it tells whether two final states are the same."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ckptbench.analysis.comparison import significance
from ckptbench.analysis.comparison.significance import shift
from ckptbench.analysis.comparison.states import differences

OLD, NEW = np.array([1.0, 2.0, 1.5, 3.0, 1.2]), np.array([1.21, 2.38, 1.83, 3.55, 1.45])


def samples(rounds, paired):
    rows = [(n, turn, ms * turn, paired) for n, ms in enumerate(rounds) for turn in range(1, 7)]
    return pd.DataFrame(rows, columns=["round", "turn", "ms", "paired"])


def test_timings_taken_back_to_back_get_the_paired_test():
    found = shift(samples(OLD, 1), samples(NEW, 1), 0.5, True)
    assert found.paired
    assert found.p == pytest.approx(stats.ttest_rel(np.log(NEW), np.log(OLD)).pvalue)


@pytest.mark.parametrize("quantile", [0.5, 0.95])
@pytest.mark.parametrize("rounds_paired", [0, 4])
def test_other_timings_get_welchs(quantile, rounds_paired):
    old, new = (
        samples(side, 0).assign(paired=lambda rows: (rows["round"] < rounds_paired).astype(int))
        for side in (OLD, NEW)
    )
    found = shift(old, new, quantile, True)
    expected = stats.ttest_ind(np.log(NEW), np.log(OLD), equal_var=False)
    assert not found.paired and found.p == pytest.approx(expected.pvalue)
    assert np.log([found.low, found.high]) == pytest.approx(expected.confidence_interval())


def channel(digests, size):
    rows = [(f"c{n}", "", "log", size, digest.strip()) for n, digest in enumerate(digests)]
    columns = ["case_id", "namespace", "channel", "state_bytes", "state_digest"]
    return pd.DataFrame(rows, columns=columns)


@pytest.mark.parametrize(
    ("old", "new", "size", "sure"),
    [
        ("aa", "aa", 1200, []),  # The same content, stored in another form.
        ("aa", "bb", 1000, [True]),
        ("a", "b", 1000, [False]),  # One round cannot rule out a clock.
        ("ab", "cd", 1003, []),  # A clock.
        ("ab", "cd", 500, [True]),
        ("  ", "  ", 1000, []),  # A folder without digests.
        ("  ", "bb", 50, [True]),
    ],
)
def test_final_states(old, new, size, sure):
    assert [found.sure for found in differences(channel(old, 1000), channel(new, size))] == sure


def simulated(random, slowdown):
    """Verdicts on 32 rows, where each process has a speed of its own and each read is noisy."""
    places = pd.DataFrame({"round": np.repeat(range(5), 10), "turn": np.tile(range(10), 5)})
    places["paired"] = 1

    def samples(factor):
        return places.assign(
            ms=factor
            * np.exp(np.repeat(random.normal(0, 0.02, 5), 10) + random.normal(0, 0.05, 50))
        )

    shifts = [
        significance.shift(samples(1), samples(slowdown if n == 0 else 1), 0.5, True)
        for n in range(32)
    ]
    sure = significance.significant([shift.p for shift in shifts])
    return [
        significance.verdict(shift, passed, 0.1) for shift, passed in zip(shifts, sure, strict=True)
    ]


def test_noise_is_no_finding_and_a_slowdown_is():
    random = np.random.default_rng(0)
    for _ in range(5):
        first, *others = simulated(random, 1.25)
        assert first == "worse" and set(others) <= {"same", "unsure"}


def test_holm_stops_at_the_first_p_value_that_fails():
    assert significance.significant([0.03, 0.01, math.nan, 0.04]) == [False, True, False, False]
