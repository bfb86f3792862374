from concurrent.futures import ThreadPoolExecutor

import pytest

from ckptbench.engine.measuring.pairing import Pairing


@pytest.mark.parametrize(
    ("first", "second", "unpaired"),
    [
        ([0, 1, 2], [0, 1, 2], []),
        ([0, 1, 0, 1, 2], [0, 1, 0, 1, 2], []),
        ([0, 1, 0, 1, 2], [0, 1, 2], [(0, 0), (0, 1)]),
        ([0], [0, 1, 2], [(1, 1), (1, 2)]),
    ],
)
def test_sides_meet_again_after_one_starts_over(first, second, unpaired):
    pairing, log = Pairing(2), []

    def case(side, positions):
        for position in positions:
            with pairing.meeting(side, position) as meeting:
                log.append((side, position, meeting.met))
        pairing.leave()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(case, (0, 1), (first, second), timeout=10))
    assert [(side, position) for side, position, paired in log if not paired] == unpaired
    paired = [(side, position) for side, position, paired in log if paired]
    assert paired[::2] == [(position % 2, position) for _, position in paired[1::2]]
