"""The rule by which `run` and `size` both choose a snapshot frequency."""

import pytest

from ckptbench.analysis.frequency import lowest_good_frequency


@pytest.mark.parametrize(
    ("size_at_100", "today", "chosen"),
    [(106, 200, 100), (112, 200, 1000), (180, 1700, 100), (190, 1700, 1000), (90, 200, 100)],
)
def test_the_lowest_frequency_that_stores_nearly_the_least_is_taken(size_at_100, today, chosen):
    assert lowest_good_frequency({1000: (100, 1000), 100: (size_at_100, 100)}, today) == chosen
