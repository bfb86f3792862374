"""Runs with a learnt profile, against the store that it was learnt from.

Agents with real clients and a sub-agent talk to a loopback provider whose sizes have long tails.
"""

import contextlib
import functools
import tempfile
from pathlib import Path

from sized_provider import produce
from stores import new_database, totals
from timing import chosen

import ckptbench
from ckptbench.backends.postgres.cluster import find_binaries, private_cluster
from ckptbench.support.units import format_bytes

THREADS, TURNS = 30, 5
APP = Path(__file__).parents[1] / "tests" / "inputs" / "apps" / "delegating.py"


def measure(graph, backend):
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        store = folder / "store.db"
        if backend == "postgres":
            store = new_database(stack.enter_context(private_cluster(find_binaries())))
        produce(APP, graph, store, [TURNS] * THREADS)
        *_, logical, disk = totals(store)
        audit = ckptbench.inspect(store, out=folder / "audit", quiet=True).folder
        print(
            f"{graph} on {backend}: {format_bytes(logical)} logical, {format_bytes(disk)} on disk"
        )
        for label, profile in (("learnt", audit / "profile.toml"), ("assumed", None)):
            row = ckptbench.run(
                f"{APP}:{graph}",
                profile=profile,
                threads=THREADS,
                turns=TURNS,
                backend=backend,
                reducer="as-is",
                out=folder / label,
                quiet=True,
            ).summary.iloc[0]
            print(
                f"  {label} sizes: {row.status}, "
                f"logical {THREADS * row.logical_bytes / logical - 1:+.1%}, "
                f"disk {THREADS * row.disk_bytes / disk - 1:+.1%}"
            )


if __name__ == "__main__":
    chosen(
        **{
            f"{graph}-{backend}": functools.partial(measure, graph, backend)
            for graph in ("lead", "deep")
            for backend in ("sqlite", "postgres")
        }
    )
