"""Run every check on every release from 1.2.0 on, for docs/checks.md and for `size`'s advice.

With two results folders as its arguments, the second MongoDB's, it only writes the two tables.
"""

import sys
from pathlib import Path

import pandas as pd
from checks_page import checks_page

import ckptbench
from ckptbench.engine.environments import index

ROOT = Path(__file__).parents[1]


def main():
    if sys.argv[1:]:
        rows, mongodb = (ckptbench.load(folder).checks for folder in sys.argv[1:])
    else:
        newest = index.newest("langgraph").version
        rows = ckptbench.check(release=index.releases("1.2.0", newest)).checks
        mongodb = ckptbench.check(release=newest, backend="mongodb").checks
    (ROOT / "docs" / "checks.md").write_text(checks_page(rows, mongodb))
    rows = pd.concat([rows, mongodb], ignore_index=True)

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
