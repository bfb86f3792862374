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
            with pairing.meeting(side, position, False) as meeting:
                log.append((side, position, meeting.met))
        pairing.leave()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(case, (0, 1), (first, second), timeout=10))
    assert [(side, position) for side, position, paired in log if not paired] == unpaired
    paired = [(side, position) for side, position, paired in log if paired]
    assert paired[::2] == [(position % 2, position) for _, position in paired[1::2]]


def test_both_sides_are_timed_alone_if_one_must_be():
    pairing = Pairing(2)

    def case(side, needs):
        found = []
        for position, needs_machine in enumerate(needs):
            with pairing.meeting(side, position, needs_machine) as meeting:
                found.append(meeting.needs_machine)
        return found

    with ThreadPoolExecutor(2) as pool:
        needs = ([False, True, False, True], [False, False, True, True])
        assert list(pool.map(case, (0, 1), needs, timeout=10)) == [[False, True, True, True]] * 2
