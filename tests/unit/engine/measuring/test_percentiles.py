"""Each stated interval covers the truth, and none is stated without samples enough."""

import numpy as np
import pytest

from ckptbench.analysis.percentiles import percentiles

SHAPES = {
    "equal reads": lambda r, n: r.lognormal(0, 1, (n, 1)) + np.zeros((n, 3)),
    "alike reads": lambda r, n: r.normal(10, 1, (n, 1)) + r.normal(0, 0.05, (n, 3)),
    "independent reads": lambda r, n: r.lognormal(0, 1, (n, 3)),
    "one read": lambda r, n: r.pareto(1.5, (n, 1)),
    "sawtooth": lambda r, n: r.uniform(1, 9, (n, 1)) * r.lognormal(0, 0.2, (n, 3)),
    "rare stalls": lambda r, n: r.normal(3, 0.1, (n, 3)) + 50 * r.binomial(1, 0.06, (n, 1)),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("positions", [6, 13, 20, 100])
def test_every_stated_interval_covers_nine_times_in_ten(shape, positions):
    random = np.random.default_rng(0)
    truths = np.percentile(SHAPES[shape](random, 200_000), [50, 95])
    found = [percentiles(SHAPES[shape](random, positions)) for _ in range(300)]
    for truth, estimates in zip(truths, zip(*found, strict=True), strict=True):
        stated = [e for e in estimates if e.low is not None]
        assert all(e.low <= e.value <= e.high for e in stated)
        assert sum(e.low <= truth <= e.high for e in stated) >= 0.9 * len(stated)
    assert all(p50.low is not None for p50, _ in found)


@pytest.mark.parametrize(
    ("positions", "p50", "p95"),
    [
        (5, (None, None), (None, None)),
        (6, (1, 6), (None, None)),
        (20, (6, 15), (None, None)),
        (71, (27, 45), (None, None)),
        (100, (40, 61), (90, 100)),
    ],
)
def test_the_ends_are_the_ranks_of_the_binomial_tables(positions, p50, p95):
    found = percentiles([[rank] * 3 for rank in range(1, positions + 1)])
    assert [(e.low, e.high) for e in found] == [p50, p95]
    assert found[0].value == (positions + 1) / 2
