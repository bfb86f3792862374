"""The share of threads that pass a limit, where threads differ."""

from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from ckptbench.analysis.forecast.history import growth_frame
from ckptbench.analysis.forecast.lengths import Lengths
from ckptbench.analysis.forecast.rare_inputs import set_apart
from ckptbench.analysis.forecast.row_limit import row_limit_of
from ckptbench.analysis.forecast.thread_model import ThreadModel
from ckptbench.results.size_tables import LargeInputRow
from ckptbench.results.tables import CASE_COLUMNS, GrowthRow, SummaryRow

CASE = SummaryRow(**dict.fromkeys(CASE_COLUMNS, ""), turns=0, status="ok")


def model(*threads, large=(), table="checkpoints"):
    """Each thread is its largest row by turn. Its state grows by 10 bytes a turn."""
    rows = [
        GrowthRow(
            "c", thread, turn, table, "", "log", 1, size, None, None, 1, 0, 1, 10 * turn, size
        )
        for thread, sizes in enumerate(threads)
        for turn, size in enumerate(sizes, 1)
    ]
    history, rare = set_apart(growth_frame(rows), large)
    return ThreadModel(CASE, history, 1, rare=rare)


def test_a_thread_that_ended_early_counts_only_while_it_ran():
    threads = [40, 80, 120, 160], [30, 60, 90, 120], [20, 40, 60, 80], [20, 40]
    found = row_limit_of(model(*threads), 100, Lengths.of(Counter([2, 3, 4, 4])))
    assert (found.turn, found.basis) == (3, "measured")
    assert found.percent_of_threads == pytest.approx(100 * (0 + 1 / 3 + 2 / 3 + 2 / 3) / 4)


def test_writes_of_random_sizes_are_not_forecast_to_grow():
    draws = [Random(seed).choices(range(100, 5000), k=25) for seed in range(20)]
    found = {row_limit_of(model(sizes, table="writes"), 6000, None).basis for sizes in draws}
    assert found == {"never"}


def test_a_large_write_counts_though_only_the_lead_grew_its_thread():
    small = [10] * 12
    lead = model(small, small, small, [10, 500, *small[2:]], table="writes")
    follower = replace(model(small, table="writes"), lead=lead)
    found = row_limit_of(follower, 100, Lengths.of(Counter([12])))
    assert (found.turn, found.basis, found.largest_row_bytes) == (2, "measured", 500)
    assert found.percent_of_threads == pytest.approx(25)


def test_a_few_turns_give_no_forecast():
    found = row_limit_of(model([10, 20, 30]), 100, Lengths.of(Counter([20])))
    assert (found.turn, found.basis, found.percent_of_threads) == (None, "unknown", None)


@pytest.mark.parametrize(("stays", "passing_turns"), [(True, 20), (False, 10)])
def test_rare_inputs_count_by_how_often_they_come(stays, passing_turns):
    """Each turn has 900 bytes in one thread of 1,000, which is too much from turn 11 on."""
    ordinary = [10 * turn for turn in range(1, 21)]
    after = [
        size + 900 * (turn == 3 or (stays and turn > 3)) for turn, size in enumerate(ordinary, 1)
    ]
    large = [LargeInputRow("c", turn, 900, None, 1000) for turn in range(1, 21)]
    large.append(LargeInputRow("c", 3, 900, 1, None))
    found = row_limit_of(model(ordinary, after, large=large), 1005, Lengths.of(Counter([20])))
    assert found.percent_of_threads == pytest.approx(100 * (1 - 0.999**passing_turns), rel=0.01)
