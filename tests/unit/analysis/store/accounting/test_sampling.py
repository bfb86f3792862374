"""The sample of threads that is accounted for."""

import random

import pytest

from ckptbench.analysis.store.accounting.sampling import Candidate, drawn


@pytest.mark.parametrize("seed", range(20))
def test_a_sample_is_small_and_its_weights_give_the_stores_bytes(seed):
    rng = random.Random(seed)
    lengths = [int(rng.lognormvariate(2, 1.2)) + 1 for _ in range(rng.choice([5, 500, 5000]))]
    threads = [
        Candidate(str(n), length, 1000 * length**2, rng.choice([1, 20]))
        for n, length in enumerate(lengths)
    ]
    sample = drawn(threads)
    total = sum(each.weight * each.logical_bytes for each in threads)
    assert sum(each.weight * each.logical_bytes for each in sample) == pytest.approx(total)
    assert len(sample) <= 10 or sum(each.checkpoints for each in sample) <= 4000
    assert len({each.thread for each in sample}) == len(sample)
