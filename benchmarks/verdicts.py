"""How often `compare` cries wolf, and how often it catches a real slowdown."""

import tempfile
from pathlib import Path

from timing import chosen

import ckptbench

RELEASE = "1.2.18"
GRID = {"turns": 50, "no_checks": True, "quiet": True}
# The second release differs by one idle package, which this scenario takes as its cue.
SLOWED = """
import importlib.util, time
from langgraph.pregel import Pregel
from ckptbench.scenarios.chat import scenario

get_state, extra = Pregel.get_state, 0.25 if importlib.util.find_spec("six") else 0

def slowed(*args, **kwargs):
    start = time.perf_counter()
    state = get_state(*args, **kwargs)
    until = start + (time.perf_counter() - start) * (1 + extra)
    while time.perf_counter() < until:
        pass
    return state

Pregel.get_state = slowed
"""


def itself():
    false = []
    for _ in range(20):
        with tempfile.TemporaryDirectory() as out:
            result = ckptbench.compare(RELEASE, RELEASE, **GRID, out=out)
            false.append(len(result.changed))
    print(
        f"20 comparisons of {RELEASE} with itself, {len(result.table)} rows each: "
        f"{sum(false)} false verdicts"
    )


def slowdown():
    caught = []
    for _ in range(10):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "slowed.py").write_text(SLOWED)
            releases = RELEASE, f"{RELEASE}+six==1.16.0"
            rows = ckptbench.compare(
                *releases, f"{folder}/slowed.py", **GRID, out=f"{folder}/out"
            ).table
        caught.append(rows[rows["metric"] == "restore_p50_ms"]["verdict"] == "worse")
    print(
        f"a 25% slower restore: caught in {sum(map(any, caught))} of 10 comparisons, "
        f"and in {sum(map(sum, caught))} of their {sum(map(len, caught))} cases"
    )


chosen(itself=itself, slowdown=slowdown)
