"""What the benchmark scripts share."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

INPUTS = Path(__file__).parents[1] / "tests" / "inputs"
CKPTBENCH = Path(sys.executable).with_name("ckptbench")


def timed(*command):
    """The seconds and peak bytes of a command, run in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return seconds, usage.ru_maxrss * 1024


def chosen(**parts):
    """Run the parts named on the command line, or all."""
    for name in sys.argv[1:] or parts:
        parts[name]()
