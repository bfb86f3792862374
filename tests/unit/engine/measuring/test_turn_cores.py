import pytest

from ckptbench.engine.measuring.schedule import Window
from ckptbench.engine.measuring.turn_cores import TurnCores

EARLY, LATE = Window(10, (6, 8), 3), Window(15, (8, 12), 3)


@pytest.mark.parametrize(("cores", "fits"), [(0.2, False), (0.7, True), (1, True), (1.8, False)])
def test_a_turn_that_waits_or_uses_several_cores_stays_alone(cores, fits):
    turns = TurnCores()
    assert not turns.fit_one_core([EARLY])
    turns.note_alone([EARLY], cores)
    assert turns.fit_one_core([EARLY]) == fits
    assert not turns.fit_one_core([EARLY, LATE])


@pytest.mark.parametrize(("cores", "disturbed"), [(0.75, False), (0.45, True)])
def test_a_turn_that_waited_far_more_than_alone_is_busy_and_the_next_is_alone(cores, disturbed):
    turns = TurnCores()
    turns.note_alone([EARLY], 0.9)
    assert turns.note_beside([EARLY], cores) == disturbed
    assert turns.fit_one_core([EARLY]) != disturbed
