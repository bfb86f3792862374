"""Where a thread is timed."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckptbench.engine.measuring.schedule import Sampling, window


@given(st.integers(1, 100_000), st.integers(0, 9))
def test_a_window_covers_the_second_half_with_60_restores(turns, seed):
    timed = window(turns, seed, Sampling())
    assert list(timed.positions) == sorted(set(timed.positions))
    assert turns / 2 < timed.positions[0] and timed.positions[-1] <= turns
    assert len(timed.positions) * timed.restores_each >= 60
    assert max(np.diff([turns // 2, *timed.positions, turns])) <= 2 * (turns / 40 + 1)


@pytest.mark.parametrize(
    ("turns", "ms", "samples"),
    [(200, 0.4, 60), (200, 6, 60), (200, 7, 40), (200, 13, 20), (200, 900, 20), (1, 900, 20)],
)
def test_slow_restores_are_repeated_less_and_keep_every_position(turns, ms, samples):
    timed = window(turns, 0, Sampling())
    assert len(timed.positions) * timed.restores_for(ms) == samples
