"""The cleanup script's time and longest transaction, and the audit's time, on a large store."""

import argparse
import contextlib
import os
import sqlite3
import sys
import tempfile
import threading
import time
from pathlib import Path

import psycopg
from large_stores import store_of
from stores import is_postgres, new_database, run_script, totals
from timing import timed

import ckptbench
from ckptbench.backends.postgres.cluster import find_binaries, private_cluster
from ckptbench.support.units import format_bytes

POLL_SECONDS = 0.02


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


def audit(store, checkout):
    source = f"PYTHONPATH={Path(checkout).resolve() / 'bench'}"
    before = os.times()
    seconds, _ = timed(
        "env", source, sys.executable, "-m", "ckptbench", "inspect", store, "--quiet"
    )
    return f"{seconds:.1f} s ({os.times().children_user - before.children_user:.1f} s of user CPU)"


def measure(backend, store, options, out):
    label = f"{backend}, {totals(store)[0]:,} checkpoints"
    # Each goes first once, since the machine's speed drifts and the first reader warms the cache.
    this = Path(__file__).parents[1]
    for checkout in [options.against, this, this, options.against] if options.against else [this]:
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
parser.add_argument("--checkpoints", type=int, default=1_000_000)
parser.add_argument("--backend", nargs="+", default=["sqlite", "postgres"])
parser.add_argument("--cleanup", default="orphans+prune+retention:90d")
parser.add_argument("--against", help="Another checkout, whose audit is timed too.")
options = parser.parse_args()
with tempfile.TemporaryDirectory() as folder, private_cluster(find_binaries()) as server:
    for backend in options.backend:
        empty = new_database(server) if backend == "postgres" else Path(folder, "store.db")
        measure(backend, store_of(empty, options.checkpoints), options, Path(folder, backend))
