"""Draws against the distribution that they come from."""

import math
from collections import Counter
from statistics import NormalDist, mean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ckptbench.model.profile import Distribution
from ckptbench.worker.stand_ins import draws

SIZES = tuple(round(math.exp(NormalDist(7, 1.2).inv_cdf((n + 0.5) / 200))) for n in range(200))
LONG_TAIL = Distribution(SIZES, (1.0,) * len(SIZES))
RARELY_LARGE = Distribution((300, 200_000), (99, 1))
SEEDS = st.integers(0, 10**6)


def drawn(distribution, first_seed, threads, turns):
    seeds = range(first_seed, first_seed + threads)
    return [draws.size(distribution, seed, "key", n) for seed in seeds for n in range(turns)]


@given(SEEDS)
def test_an_app_that_cuts_results_keeps_what_it_would_of_the_real_sizes(seed):
    kept = [min(size, 8000) for size in drawn(RARELY_LARGE, seed, 1, 100)]
    assert mean(kept) == 0.99 * 300 + 0.01 * 8000


@settings(max_examples=20)
@given(SEEDS)
def test_threads_of_one_turn_share_out_a_rare_value(seed):
    assert drawn(RARELY_LARGE, seed, 1000, 1).count(200_000) == pytest.approx(10, abs=2)


@settings(max_examples=10)
@given(SEEDS)
def test_ten_short_threads_have_the_mean_of_a_long_tail(seed):
    assert mean(drawn(LONG_TAIL, seed, 10, 60)) == pytest.approx(mean(SIZES), rel=0.05)


@settings(max_examples=30)
@given(st.dictionaries(st.integers(0, 10**9), st.floats(0.001, 100), min_size=1, max_size=6), SEEDS)
def test_each_value_comes_as_often_as_its_weight_says(weights, seed):
    distribution = Distribution(*zip(*sorted(weights.items()), strict=True))
    counts = Counter(drawn(distribution, seed, 1, 200))
    assert counts.keys() <= weights.keys()
    assert draws.total(distribution, seed, "key", 200) == sum(counts.elements())
    for value, weight in weights.items():
        assert counts[value] == pytest.approx(
            200 * weight / sum(weights.values()), abs=len(weights)
        )
