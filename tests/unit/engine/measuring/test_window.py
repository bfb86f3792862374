"""Where a thread is timed."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckptbench.engine.measuring.schedule import Sampling, window
from ckptbench.engine.rounds import SAMPLING


@given(st.integers(1, 100_000), st.integers(0, 9))
def test_a_window_covers_the_second_half_with_60_restores(turns, seed):
    timed = window(turns, seed, Sampling())
    assert list(timed.positions) == sorted(set(timed.positions))
    assert turns / 2 < timed.positions[0] and timed.positions[-1] <= turns
    assert len(timed.positions) * timed.restores_each >= 60
    assert max(np.diff([turns // 2, *timed.positions, turns])) <= 2 * (turns / 40 + 1)


@pytest.mark.parametrize(
    ("turns", "ms", "reads"),
    [
        (200, 0.4, [1, 2, 3]),
        (200, 4.9, [1, 2, 3]),
        (200, 5, [1]),
        (200, 19, [1]),
        (200, 900, [0]),
        (8, 900, [0, 1, 2, 3, 4]),
    ],
)
def test_a_quick_restore_is_warmed_up_and_a_slow_one_is_repeated_less(turns, ms, reads):
    assert list(range(100))[window(turns, 0, Sampling()).timed_reads(ms)] == reads


def test_both_sides_of_a_comparison_are_read_alike_whatever_their_speed():
    timed = window(200, 0, SAMPLING)
    assert timed.timed_reads(0.4) == timed.timed_reads(900) == slice(1, 3)
