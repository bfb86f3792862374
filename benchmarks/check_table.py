"""Run every check on every release from 1.2.0 on, for docs/checks.md and for `size`'s advice.

With a results folder as its argument, it only writes the two tables from that.
"""

import sys
from pathlib import Path

from checks_page import checks_page

import ckptbench
from ckptbench.engine.environments import index

ROOT = Path(__file__).parents[1]


def main():
    if sys.argv[1:]:
        rows = ckptbench.load(sys.argv[1]).checks
    else:
        rows = ckptbench.check(
            release=index.releases("1.2.0", index.newest("langgraph").version)
        ).checks
    (ROOT / "docs" / "checks.md").write_text(checks_page(rows))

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
