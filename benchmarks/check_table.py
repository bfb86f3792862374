"""Run every check on every release from 1.2.0 on, for docs/reference/checks.md and for `size`.

With two results folders as its arguments, the second MongoDB's, it only writes their tables.
With the argument `existing-threads`, it only runs `upgrade` and `rollback`, and writes theirs.
"""

import itertools
import sys
from pathlib import Path

import pandas as pd
from checks_page import EXISTING_THREADS, checks_page, existing_threads_section

import ckptbench
from ckptbench.engine.checking.existing_threads import check_existing_threads
from ckptbench.engine.context import RunContext
from ckptbench.engine.environments import index
from ckptbench.engine.executor import LocalExecutor
from ckptbench.engine.options import GridOptions
from ckptbench.engine.planning.grid import plan

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "reference" / "checks.md"
PAUSING_APP = ROOT / "tests" / "inputs" / "pausing.py"


def main():
    arguments = sys.argv[1:]
    checks, _, threads = PAGE.read_text().partition(EXISTING_THREADS)
    if arguments != ["existing-threads"]:
        rows, mongodb = (ckptbench.load(f).checks for f in arguments) if arguments else check()
        checks = checks_page(rows, mongodb) + "\n"
        write_known_faults(pd.concat([rows, mongodb], ignore_index=True))
    if arguments in ([], ["existing-threads"]):
        threads = existing_threads_section(*rehearse_neighbours())
    PAGE.write_text(checks + EXISTING_THREADS + threads)


def every_release():
    return index.releases("1.2.0", index.newest("langgraph").version)


def check():
    releases = every_release()
    return (
        ckptbench.check(release=releases).checks,
        ckptbench.check(release=releases[-1], backend="mongodb").checks,
    )


def rehearse_neighbours():
    """The releases, and the rows that `compare` gives for each and the one before it."""
    releases = every_release()
    grid = {"reducer": "plain,delta", "durability": "async,exit", "backend": "sqlite,postgres"}
    options = GridOptions.of(grid | {"turns": 4})
    with RunContext(options) as context:
        cases = plan([str(PAUSING_APP)], options, context, pair=releases).cases
        cases = [case for case in cases if case.reducer.is_delta or case.durability == "async"]
        own = [[case for case in cases if case.environment == release] for release in releases]
        twins = [two for pair in itertools.pairwise(own) for two in zip(*pair, strict=True)]
        rows = check_existing_threads(twins, (), options.timeout, LocalExecutor(context))
    for row in rows:
        print(row.release, row.check, row.backend, row.status, row.detail)
    return releases, pd.DataFrame(rows)


def write_known_faults(rows):
    # A fault that the plain reducer shows too is no reason to avoid delta.
    delta = rows["check"].str.startswith("delta_") | rows["detail"].str.contains("delta")
    faults = rows["check"].where(delta & rows["status"].isin(["fail", "timeout"]), "")
    known = faults.groupby([rows["release"], rows["backend"]], sort=False).agg(
        lambda names: " ".join(filter(None, names))
    )
    known.rename("delta_faults").to_csv(
        ROOT / "bench" / "ckptbench" / "results" / "known_faults.csv"
    )


main()
