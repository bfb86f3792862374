"""Where a delta channel's snapshots fall, in turns or at a frequency that was not measured."""

from typing import NamedTuple

import numpy as np

from ckptbench.analysis.forecast.lengths import Floats
from ckptbench.model.storage_rules import SUPERSTEP_BOUND, saved_at_exit, snapshot_due

_MOST_PHASES = 8
_SIMULATED_TURNS = 1000
"""From the first snapshot after these, all that came before repeats."""


class Cadence(NamedTuple):
    """A cadence is the expected course of one delta channel, turn by turn."""

    snapshots: Floats
    unsnapshotted: Floats
    """[conversation, turn]: the updates that a restore of the head replays."""


def cadence(
    updates: Floats,
    steps: Floats,
    frequency: int,
    at_exit: bool,
    turns: int,
    bound: int = SUPERSTEP_BOUND,
    most_phases: int = _MOST_PHASES,
) -> Cadence:
    """Later turns repeat one thread's measured `updates` and `steps`, entered at several turns."""
    repeated = np.arange(1, len(updates)) if len(updates) > 1 else np.zeros(1, int)
    phases = most_phases if updates[repeated].std() else 1
    taken, left = np.zeros((phases, turns)), np.zeros((phases, turns))
    for phase in range(phases):
        later = np.resize(np.roll(repeated, phase * len(repeated) // phases), turns - 1)
        order = np.concatenate([[0], later])
        updated = stepped = 0
        for turn, (writes, length) in enumerate(zip(updates[order], steps[order], strict=True)):
            length = int(max(length, writes, 1))
            for step in range(length):
                updated, stepped = updated + (1 if step < writes else 0), stepped + 1
                is_saved = not at_exit or saved_at_exit("", step == length - 1, stopped=False)
                if is_saved and snapshot_due(updated, stepped, frequency, bound):
                    taken[phase, turn] += 1
                    updated = stepped = 0
            left[phase, turn] = updated
            if turn >= _SIMULATED_TURNS and taken[phase, turn]:
                for course in (taken, left):
                    course[phase] = np.resize(course[phase, : turn + 1], turns)
                break
    return Cadence(taken.mean(axis=0), left)
