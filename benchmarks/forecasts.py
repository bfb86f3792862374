"""Forecasts against fleets that are really written, and advice against apps that follow it."""

import csv
import os
import shutil
import subprocess
import tempfile
from collections import Counter
from contextlib import chdir
from pathlib import Path

from timing import CKPTBENCH, INPUTS, chosen, timed

import ckptbench
from ckptbench.engine.planning.lengths import read_lengths
from ckptbench.support.units import format_bytes

THREADS, LENGTHS = 120, "median=8,p99=120,max=120"
SHAPES = ("late_window", "late_jump", "cubic", "wordy_users", "long_tail", "uploads")
GRAPHS = {
    "late_trim": (INPUTS / "faults" / "late_trim.py", None),
    "summarizing": (INPUTS / "growth" / "summarizing.py", None),
    **{shape: (INPUTS / "growth" / "shapes.py", {"shape": shape}) for shape in SHAPES},
}
LOAD = {"threads_per_day": "1M", "retention": "30d", "quiet": True}


def fleet(name, folder):
    """The forecast is for exactly the lengths that are then written, on other seeds."""
    app, parameters = GRAPHS[name]
    with (folder / "lengths.csv").open("w", newline="") as file:
        counts = Counter(read_lengths(LENGTHS).sample(THREADS))
        csv.writer(file).writerows([("turns", "threads"), *counts.items()])
    sized = ckptbench.size(
        app, set=parameters, reducer="as-is,delta:100", lengths=folder / "lengths.csv",
        threads_per_day=THREADS, retention="1d", measure_for=os.environ.get("MEASURE_FOR", "25s"),
        verify=True, verify_threads=THREADS, out=folder / name, quiet=True,
    )  # fmt: skip
    for row in sized.table.itertuples():
        written = row.verify_disk_bytes
        if row.doubt:
            print(f"{name:12} {row.reducer:10} {row.backend:9} error {row.verify_error:+6.1%}")
            continue
        held = row.disk_bytes_low <= written <= row.disk_bytes_high
        print(
            f"{name:12} {row.reducer:10} {row.backend:9} {row.threads_run:4.0f} threads  written "
            f"{format_bytes(written):8} error {row.disk_bytes / written - 1:+6.1%}  range "
            f"{row.disk_bytes_low / row.disk_bytes - 1:+4.0%} to "
            f"{row.disk_bytes_high / row.disk_bytes - 1:+4.0%}  {'held' if held else 'MISSED'}",
            flush=True,
        )
        yield held


def fleets():
    """GRAPHS picks some, as in GRAPHS=cubic,uploads."""
    names = os.environ["GRAPHS"].split(",") if "GRAPHS" in os.environ else GRAPHS
    with tempfile.TemporaryDirectory() as folder:
        held = [each for name in names for each in fleet(name, Path(folder))]
    print(f"The range held what was written in {sum(held)} of {len(held)} forecasts.")


def edits():
    """APP names an app's folder, which is copied, edited as advised, and measured again.

    The copy's own code must be what its environment imports. PYTHON names that environment.
    """
    app = os.environ.get("APP")
    load = LOAD | {"lengths": os.environ.get("LENGTHS", 12), "backend": "sqlite"}
    load |= {"python": os.environ.get("PYTHON"), "turns": load["lengths"], "threads": 3}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        if app:
            shutil.copytree(app, ".", ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True)
        else:
            shutil.copy(INPUTS / "growth" / "nested_agents.py", ".")
        source = "langgraph.json" if app else "nested_agents.py"
        (advice,) = ckptbench.size(source, **load, out="before").advice.itertuples()
        print(advice.text, advice.caveats, advice.code, sep="\n")
        subprocess.run(["patch", "-p0", "-i", f"before/{advice.patch}"], check=True)
        (row,) = ckptbench.size(source, **load, reducer="as-is", out="after").table.itertuples()
    print(f"{row.status}: it stores {row.disk_bytes / advice.patch_bytes - 1:+.2%} of the promise")


def speed():
    load = [
        "--threads-per-day",
        "20k",
        "--lengths",
        "median=6,p99=150,max=500",
        "--retention",
        "30d",
    ]
    seconds, _ = timed(CKPTBENCH, "size", "chat", *load, "--quiet")
    print(f"size chat, with max=500: {seconds:.0f} s")


chosen(fleets=fleets, edits=edits, speed=speed)
