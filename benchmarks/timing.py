"""What the benchmark scripts share."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

INPUTS = Path(__file__).parents[1] / "tests" / "inputs"
CKPTBENCH = Path(sys.executable).with_name("ckptbench")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    """Of the command and the processes that it waited for, which leaves out Postgres."""
    peak_bytes: int
    output: str


def cost_of(*command, variables=None):
    """A command is run in an empty folder."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        words, env = list(map(str, command)), os.environ | (variables or {})
        start = time.perf_counter()
        process = subprocess.Popen(words, cwd=folder, env=env, stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            sys.exit(f"failed: {' '.join(words)}")
        output.seek(0)
        return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024, output.read())


def timed(*command):
    """The seconds and peak bytes of a command."""
    cost = cost_of(*command)
    return cost.seconds, cost.peak_bytes


def chosen(**parts):
    """Run the parts named on the command line, or all."""
    for name in sys.argv[1:] or parts:
        parts[name]()
