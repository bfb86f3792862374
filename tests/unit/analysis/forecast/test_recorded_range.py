import math

import numpy as np

from ckptbench.analysis.forecast.lengths import Lengths
from ckptbench.analysis.forecast.variation import recording_error
from ckptbench.model.recording import RecordingFacts, Stored


def test_the_range_of_ten_recorded_turns_holds_a_fleet_of_sixty_turn_threads():
    """Against threads that copy their whole state at each step, as a plain reducer does."""
    random, lengths = np.random.default_rng(0), Lengths.of({60: 1})

    def turns(*shape):
        steps = 3 + 2 * random.poisson(1, shape)
        return steps * random.lognormal(6, 0.7, shape), steps

    def stored(written, steps):
        return (steps * (written.cumsum(axis=-1) - written / 2)).sum(axis=-1)

    truth, held, errors = stored(*turns(4000, 60)).mean(), [], []
    for written, steps in zip(*turns(400, 10), strict=True):
        sizes = (Stored(round(w), steps=s) for w, s in zip(written, steps, strict=True))
        errors.append(recording_error(RecordingFacts("", 1, tuple(sizes)), lengths))
        replayed = stored(np.tile(written, 6), np.tile(steps, 6))
        held.append(abs(math.log(replayed / truth)) <= errors[-1])
    assert 0.94 < np.mean(held) < 0.995
