"""What a cleanup costs, in three parts.

guard: the time that its trigger adds to a turn.
idle: a pass with nothing to delete, on a large store.
busy: on that store, the audit's time, and the script's time and longest transaction.
"""

import argparse
import contextlib
import os
import sqlite3
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

import psycopg
from cleanup_threads import chat, script_of, talk
from large_stores import store_of
from stores import execute, is_postgres, new_database, open_saver, run_script, totals
from timing import timed

import ckptbench
from ckptbench.backends.postgres.cluster import find_binaries, private_cluster
from ckptbench.support.units import format_bytes

POLL_SECONDS = 0.02
THIS = Path(__file__).parents[1]
GUARD_BLOCKS, TURNS = 40, 10


def on_sqlite(store, script):
    """Each statement is a transaction, so they are timed one by one."""
    longest, statement = 0, ""
    with contextlib.closing(sqlite3.connect(store, isolation_level=None)) as connection:
        for piece in script.split(";"):
            statement += f"{piece};"
            if sqlite3.complete_statement(statement):
                start = time.perf_counter()
                connection.execute(statement).fetchall()
                longest, statement = max(longest, time.perf_counter() - start), ""
    return longest


def on_postgres(store, script):
    """Each transaction locks an id of its own, which is watched. Good to one poll either way."""
    held = """select virtualxid from pg_locks join pg_stat_activity using (pid)
              where locktype = 'virtualxid' and application_name = 'psql'"""
    first_seen, longest = {}, 0
    runner = threading.Thread(target=run_script, args=(store, script))
    runner.start()
    with psycopg.connect(store, autocommit=True) as connection:
        while runner.is_alive():
            for (transaction,) in connection.execute(held):
                now = time.perf_counter()
                longest = max(longest, now - first_seen.setdefault(transaction, now))
            time.sleep(POLL_SECONDS)
    return longest


def inspect_with(checkout, store, *options):
    """Its seconds."""
    source = f"PYTHONPATH={Path(checkout).resolve() / 'bench'}"
    command = sys.executable, "-m", "ckptbench", "inspect", store, "--quiet", *options
    return timed("env", source, *command)[0]


def audit(store, checkout):
    before, seconds = os.times(), inspect_with(checkout, store)
    return f"{seconds:.1f} s ({os.times().children_user - before.children_user:.1f} s of user CPU)"


def cpu_seconds(store):
    """Of the shells that have ended, and of the server's sessions that have. It needs Linux."""
    seconds = os.times().children_user + os.times().children_system
    if is_postgres(store):
        [(pid,)] = execute(store, "select split_part(pg_read_file('postmaster.pid'), e'\\n', 1)")
        time.sleep(0.5)
        ticks = Path(f"/proc/{pid}/stat").read_text().split()[15:17]
        seconds += sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return seconds


def idle_pass(backend, store, options, out):
    """The store is new, and its longest threads have 20 turns."""
    for number, change in enumerate(options.idle):
        against = [options.against] if options.against and "keep" not in change else []
        for name, checkout in zip(("this", "other"), [THIS, *against], strict=False):
            folder = out / f"{name}-{number}"
            inspect_with(checkout, store, "--cleanup", change, "--sample", "1%", "--out", folder)
            cpu, start = cpu_seconds(store), time.perf_counter()
            assert "Deleted 0 rows." in run_script(store, (folder / "cleanup.sql").read_text())
            seconds = time.perf_counter() - start
            print(
                f"{backend}, {name} checkout: {change} finds nothing to delete in {seconds:.2f} s "
                f"({cpu_seconds(store) - cpu:.2f} s of CPU)",
                flush=True,
            )


def guard_cost(backend, plain, guarded, out):
    """Blocks of turns alternate between two stores. Commits do not wait for the disk."""
    seconds = {plain: [], guarded: []}
    with open_saver(plain) as first, open_saver(guarded) as second:
        run_script(
            guarded, script_of(ckptbench.inspect(guarded, cleanup="prune", out=out, quiet=True))
        )
        for block in range(GUARD_BLOCKS):
            for store, saver in ((plain, first), (guarded, second))[:: 1 if block % 2 else -1]:
                for _ in range(TURNS):
                    start = time.perf_counter()
                    talk(chat(saver), str(block), 1, durability="sync")
                    seconds[store].append(time.perf_counter() - start)
    without, with_guard = (1000 * statistics.median(each) for each in seconds.values())
    print(
        f"{backend}: a turn of three checkpoints takes {without:.2f} ms, and {with_guard:.2f} ms "
        "with the guard",
        flush=True,
    )


def measure(backend, store, options, out):
    label = f"{backend}, {totals(store)[0]:,} checkpoints"
    # Each goes first once, since the machine's speed drifts and the first reader warms the cache.
    for checkout in [options.against, THIS, THIS, options.against] if options.against else [THIS]:
        print(f"{label}: the audit of {checkout} takes {audit(store, checkout)}", flush=True)
    found = ckptbench.inspect(store, cleanup=options.cleanup, out=out, quiet=True)
    script, start = (out / "cleanup.sql").read_text(), time.perf_counter()
    longest = (on_postgres if is_postgres(store) else on_sqlite)(store, script)
    print(
        f"{label}: {options.cleanup} takes {time.perf_counter() - start:.1f} s, with a longest "
        f"transaction of {longest:.2f} s. It leaves {format_bytes(totals(store)[2])}, and "
        f"{format_bytes(found.what_if['logical_bytes'][0])} was forecast",
        flush=True,
    )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--part", nargs="+", default=["guard", "idle", "busy"])
parser.add_argument("--checkpoints", type=int, default=1_000_000)
parser.add_argument("--backend", nargs="+", default=["sqlite", "postgres"])
parser.add_argument("--cleanup", default="orphans+prune+retention:90d", help="For busy.")
parser.add_argument(
    "--idle",
    nargs="+",
    default=["prune:7d+retention:90d", "orphans+prune:7d+retention:90d", "keep:20"],
)
parser.add_argument("--against", help="Another checkout, whose audit and idle pass are timed too.")
options = parser.parse_args()
with tempfile.TemporaryDirectory() as name, private_cluster(find_binaries()) as server:
    for backend in options.backend:
        folder = Path(name, backend)
        folder.mkdir()
        plain, guarded, large = (
            new_database(server) if backend == "postgres" else folder / f"{n}.db" for n in range(3)
        )
        if "guard" in options.part:
            guard_cost(backend, plain, guarded, folder / "guard")
        if {"idle", "busy"} & {*options.part}:
            store_of(large, options.checkpoints)
            if is_postgres(large):
                execute(
                    large, "vacuum"
                )  # As autovacuum would have, so that indexes can answer alone.
        if "idle" in options.part:
            idle_pass(backend, large, options, folder)
        if "busy" in options.part:
            measure(backend, large, options, folder / "busy")
