"""The lengths that a store's threads end with, against threads whose whole lives are known."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from ckptbench.analysis.forecast.inspected import Inspected
from ckptbench.analysis.forecast.unfinished import lifetimes_of

NOW = pd.Timestamp("2026-06-01", tz="UTC")


def store(ages, lengths, gaps, copied=0):
    """The n-th turn adds n bytes. It was copied so many days before it was inspected."""
    turns = np.minimum(lengths, ages // gaps + 1).astype(int)
    first, last = (
        NOW - pd.to_timedelta(days + copied, "D") for days in (ages, ages - (turns - 1) * gaps)
    )
    threads = pd.DataFrame(
        {"turns": turns, "whole": 1, "first": first.astype(str), "last": last.astype(str)}
    )
    numbers = np.arange(1, turns.max() + 1)
    table = pd.DataFrame(
        {
            "turn": numbers,
            "logical_bytes": numbers,
            "threads": [(turns >= n).sum() for n in numbers],
        }
    )
    return Inspected(SimpleNamespace(started=NOW), None, table, table, threads, None, None)


@pytest.mark.parametrize("copied", [0, 40])
def test_threads_of_many_lengths_and_paces_get_the_bytes_that_they_will_end_with(copied):
    random = np.random.default_rng(0)
    lengths, gaps = random.integers(1, 31, 6000), random.uniform(0.01, 0.6, 6000)
    found = store(random.uniform(0, 30, 6000), lengths, gaps, copied)
    lifetimes, truth = lifetimes_of(found), np.mean(lengths * (lengths + 1) / 2)
    assert lifetimes.lengths.mean(np.arange(1, 31)) == pytest.approx(truth, rel=0.02)
    assert found.reaching @ found.logical / 6000 < 0.9 * truth
    # A thread holds 1 + ... + n bytes for one gap after each turn but its last.
    held = np.mean(gaps * (lengths**3 - lengths) / 6)
    assert lifetimes.days_in_use == pytest.approx(held / truth, rel=0.05) and not lifetimes.go_on


def test_a_store_that_is_younger_than_its_threads_get_says_so():
    assert lifetimes_of(store(np.linspace(0, 15, 200), 20, 1.0)).go_on


def test_one_thread_that_is_older_than_all_others_does_not_speak_for_them():
    ages, lengths = np.append(np.linspace(0, 30, 3000), 365), np.append(np.full(3000, 3), 365)
    lifetimes = lifetimes_of(store(ages, lengths, np.append(np.full(3000, 0.01), 1)))
    assert lifetimes.lengths.reaching.sum() == pytest.approx(3 + 365 / 3000, rel=0.01)
