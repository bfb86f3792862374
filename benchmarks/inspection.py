"""`inspect` on large stores, and its what-ifs against really making the change."""

import itertools
import tempfile
import time
from pathlib import Path

from large_stores import multiply, store_of
from stores import new_database, open_saver, totals, write
from timing import CKPTBENCH, chosen, timed

import ckptbench
from ckptbench.backends.postgres.cluster import find_binaries, private_cluster
from ckptbench.support.units import format_bytes

NUMBERS = itertools.count()
WHAT_IF = "--what-if=delta:100,exit,prune,retention:30d"


def fresh(backend):
    return new_database(server) if backend == "postgres" else Path(folder, f"{next(NUMBERS)}.db")


def against_list():
    store = multiply(write(fresh("sqlite"), [100, 40, 10, 5, 3]), 74)
    ours = min(timed(CKPTBENCH, "inspect", store, "--quiet")[0] for _ in range(2))
    with open_saver(store) as saver:
        start = time.perf_counter()
        count = sum(1 for _ in saver.list(None))
        walk = time.perf_counter() - start
    print(
        f"{format_bytes(totals(store)[3])}, {count:,} checkpoints: saver.list {walk:.1f} s, "
        f"inspect {ours:.1f} s: {walk / ours:.1f}x"
    )
    store.unlink()


def million():
    for backend, checkpoints in itertools.product(("sqlite", "postgres"), (100_000, 1_000_000)):
        store = store_of(fresh(backend), checkpoints)
        for options in ([], [WHAT_IF], ["--sample=2%"]):
            seconds, peak = timed(CKPTBENCH, "inspect", store, "--quiet", *options)
            print(
                f"{backend}, {checkpoints:,} checkpoints {' '.join(options)}: "
                f"{seconds:.1f} s, {format_bytes(peak)} a process"
            )


def what_ifs():
    lengths = [1 + 120 // n for n in range(2, 42)]
    for backend, scenario in itertools.product(
        ("sqlite", "postgres"), ("chat", "tools", "fanout", "coding")
    ):
        out = Path(folder, str(next(NUMBERS)))
        found = ckptbench.inspect(
            write(fresh(backend), lengths, scenario), what_if="delta:100,exit", out=out, quiet=True
        )
        for row, change in zip(
            found.what_if.itertuples(),
            ({"reducer": "delta:100"}, {"durability": "exit"}),
            strict=True,
        ):
            *_, logical, disk = totals(write(fresh(backend), lengths, scenario, **change))
            print(
                f"{backend} {scenario} {row.change}: logical "
                f"{row.logical_bytes / logical - 1:+.1%}, disk {row.disk_bytes / disk - 1:+.1%}"
            )


with tempfile.TemporaryDirectory() as folder, private_cluster(find_binaries()) as server:
    chosen(list=against_list, million=million, what_ifs=what_ifs)
