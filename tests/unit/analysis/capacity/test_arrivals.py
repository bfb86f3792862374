"""The load that is offered is the one that was asked for."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ckptbench.analysis.capacity.arrivals import Pace, Schedule, live_thread, new_lengths
from ckptbench.engine.planning.lengths import read_lengths


@given(st.floats(0.01, 300), st.integers(1, 5), st.sampled_from([None, 0.1, 7]))
def test_the_measured_turns_come_at_exactly_the_rate(rate, processes, asked):
    schedule = Schedule(rate, 0.3, Pace(asked, 15, 3).seconds(rate), 3)
    offers = schedule.offers(0, processes, 0)
    due = [at for o in offers for at in o.due if o.measured_from <= at < o.measured_to]
    assert len(due) / schedule.seconds == pytest.approx(rate)
    assert np.ptp([len(offer.due) for offer in offers]) <= 1


@pytest.mark.parametrize("spec", ["1", "40", "median=6,p99=150,max=500"])
def test_live_threads_are_as_long_as_those_that_productions_turns_meet(spec):
    lengths = read_lengths(spec)
    met = np.array([(played, n) for n in new_lengths(lengths, 0) for played in range(n)])
    live = np.array([live_thread(lengths, number) for number in range(400)])
    assert (live[:, 0] < live[:, 1]).all()
    assert live.mean(axis=0) == pytest.approx(met.mean(axis=0), rel=0.08)
