"""The sizes of a scenario's inputs, which cost far less to make than to run."""

import pickle
import time
from collections.abc import Sequence

from ckptbench.model.case import Workload
from ckptbench.worker import loader
from ckptbench.worker.call_runner import CallRunner
from ckptbench.worker.isolation import isolate


def scan(workload: Workload, threads: Sequence[tuple[int, int]], seconds: float) -> list[list[int]]:
    """For each seed and number of turns, as far as time allows. Nothing if inputs cannot vary."""
    scenario = loader.load(workload, CallRunner(), isolate(workload))
    sizes: list[list[int]] = []
    if scenario.own_input is None and workload.profile.user_bytes is None:
        return sizes
    end = time.monotonic() + seconds
    for seed, turns in threads:
        sizes.append([])
        for turn in range(turns):
            sizes[-1].append(len(pickle.dumps(scenario.turn_input(turn, seed))))
            if time.monotonic() > end:
                return sizes
    return sizes
