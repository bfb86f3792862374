"""The figures of summary.csv, for known curves and timings."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckptbench.engine.measuring.summary import doubling_ratio, with_timings
from ckptbench.results.tables import CASE_COLUMNS, SampleRow, SummaryRow


@given(st.integers(1, 999), st.integers(1, 999), st.sampled_from([1, 2]))
def test_the_doubling_ratio_of_a_power_law_ignores_the_gap(first, gap, power):
    second = first + gap
    assert doubling_ratio(first, first**power, second, second**power) == pytest.approx(2**power)


def test_a_few_timed_turns_give_a_median_and_no_p95():
    """Every tenth turn takes a second, and none of those happens to be timed."""
    timed = (52, 61, 68, 77, 85, 93, 99)
    samples = [SampleRow("c", 100, at, 0, "turn", 5 if at % 10 else 1000, None) for at in timed]
    blank = SummaryRow(**dict.fromkeys(CASE_COLUMNS, ""), turns=100, status="ok")
    row = with_timings(blank, samples)
    assert (row.turn_p50_ms, row.turn_samples) == (5, 7)
    assert (row.turn_p95_ms, row.turn_p95_low_ms, row.turn_p95_high_ms) == (None, None, None)
