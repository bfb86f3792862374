"""Which inputs are large and rare, and what they add, against sums that are known."""

import numpy as np
import pytest

from ckptbench.analysis.forecast import rare_inputs
from ckptbench.analysis.forecast.history import LOGICAL, growth_frame
from ckptbench.engine.planning.lengths import read_lengths
from ckptbench.results.size_tables import LargeInputRow
from ckptbench.results.tables import GrowthRow

LENGTHS = read_lengths("median=6,p99=60,max=100")


def test_what_every_thread_sends_is_not_rare():
    first_is_large = [[10**6] + [100] * 499 for _ in range(50)]
    assert rare_inputs.size_limits(first_is_large, 500) is None
    assert rare_inputs.size_limits([[100 * turn + 1 for turn in range(500)]] * 50, 500) is None
    first_is_large[7][30] = 2 * 10**6
    limits = rare_inputs.size_limits(first_is_large, 500)
    assert rare_inputs.large_among(first_is_large, limits) == [(7, 31, 2 * 10**6)]


@pytest.mark.parametrize("kept_for", [1, 10, 100])
def test_the_range_holds_what_uploads_add_nine_times_in_ten(kept_for):
    """Each turn stores its input, and those of the turns before that are kept."""
    random, planned, held = (
        np.random.default_rng(0),
        rare_inputs.lengths_to_scan(LENGTHS, 30_000),
        0,
    )
    copies = np.minimum(np.arange(1, 101), kept_for)
    ordinary, truth = np.tile(100.0 * copies, (4, 1)), LENGTHS.mean(copies * (10**6 - 100) / 500)
    for _ in range(20):
        every = np.where(random.random((len(planned), 100)) < 1 / 500, 10**6, 100)
        scanned = [sizes[:turns].tolist() for sizes, turns in zip(every, planned, strict=True)]
        limits = rare_inputs.size_limits(scanned, 100)
        followed = rare_inputs.threads_to_follow(scanned, limits, 100)
        run = [[100] * 100, *(every[thread, :turns].tolist() for thread, turns in followed.items())]
        rows = [
            GrowthRow("c", thread, turn, "", "", "", 1, size, size, size, 0, 0, 0, None)
            for thread, sizes in enumerate(run)
            for turn, size in enumerate(np.convolve(sizes, np.ones(kept_for))[: len(sizes)], 1)
        ]
        large = [
            LargeInputRow("c", each.turn, each.bytes, each.thread, None)
            for each in rare_inputs.large_among(run, limits)
        ]
        large += rare_inputs.scanned_rows("c", scanned, limits)
        _, rare = rare_inputs.set_apart(growth_frame(rows), large)
        found = LENGTHS.mean(rare.added(ordinary, None, goes_on=True)[LOGICAL])
        error = rare.error(ordinary, LOGICAL, LENGTHS.reaching)
        assert error < 0.5 * truth
        held += abs(found - truth) <= error
    assert held >= 18


def test_uploads_go_on_at_their_mean_rate_in_threads_longer_than_those_scanned():
    rows = [
        GrowthRow("c", thread, turn, "", "", "", 1, size, size, size, 0, 0, 0, None)
        for thread, sizes in enumerate([[10] * 4, [1010, 10, 10, 10]])
        for turn, size in enumerate(sizes, 1)
    ]
    large = [LargeInputRow("c", 1, 1000, 1, None), LargeInputRow("c", 2, 1000, None, 50)]
    _, rare = rare_inputs.set_apart(growth_frame(rows), large)
    added = rare.added(np.full((4, 6), 10.0), None, goes_on=True)[LOGICAL]
    assert list(added) == pytest.approx([0, 20, 0, 0, 5, 5])
