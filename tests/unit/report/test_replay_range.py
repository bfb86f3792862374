"""The range that `run` gives for a replay, against threads drawn from a known distribution."""

import re

import numpy as np
import pandas as pd

from ckptbench.model.recording import RecordingFacts, Stored
from ckptbench.report.run.caveats import few_recorded

SUMMARY = pd.DataFrame({"turns": [6, 18, 50], "status": ["ok", "ok", "error"]})


def test_the_range_of_six_recorded_turns_holds_threads_of_eighteen():
    random = np.random.default_rng(0)
    steps = 3 + 2 * random.poisson(1, (2000, 18))
    written = steps * random.lognormal(6, 0.7, steps.shape)

    def stored(written, steps):
        return (steps * (written.cumsum(axis=-1) - written / 2)).sum(axis=-1)

    truth, held = stored(written, steps).mean(), []
    for sizes, counts in zip(written[:200, :6], steps[:200, :6], strict=True):
        turns = tuple(Stored(round(w), steps=s) for w, s in zip(sizes, counts, strict=True))
        (caveat,) = few_recorded(RecordingFacts("", 1, turns), SUMMARY)
        low, high = re.search(r"18 turns.* from ([\d.]+). to ([\d.]+)", caveat.evidence).groups()
        ratio = truth / stored(np.tile(sizes, 3), np.tile(counts, 3))
        held.append(float(low) <= ratio <= float(high))
    assert np.mean(held) >= 0.94


def test_no_range_is_given_without_a_recording_or_without_figures():
    assert not list(few_recorded(None, SUMMARY))
    assert not list(few_recorded(RecordingFacts("", 1, (Stored(),)), SUMMARY[2:]))
