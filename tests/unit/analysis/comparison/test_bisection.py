"""The search for the first release with a change."""

import math

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from ckptbench.analysis.comparison.bisection import moved, search
from ckptbench.results.verdict_tables import BisectRow


@given(st.integers(2, 60), st.integers(1, 70))
def test_bisection_finds_the_boundary_in_logarithmic_steps(count, boundary):
    rows = search(
        list(map(str, range(count))),
        lambda r: BisectRow(r, "new" if int(r) >= boundary else "old", ""),
    )
    assert [row.release for row in rows if row.side == "new"][:1] == [str(boundary)] * (
        boundary < count
    )
    assert len(rows) <= 2 + math.ceil(math.log2(count))


def test_a_metric_has_moved_if_it_surely_passed_its_own_limit_either_way():
    rows = [
        ("logical_bytes", 1.04, "worse"),
        ("logical_bytes", 1.06, "worse"),
        ("logical_bytes", 0.5, "better"),
        ("logical_bytes", 3.0, "unsure"),
        ("disk_bytes", 9.0, "worse"),
    ]
    frame = pd.DataFrame(rows, columns=["metric", "ratio", "verdict"]).assign(detail="")
    assert list(moved(frame, {"logical_bytes": 0.05})["ratio"]) == [0.5, 1.06]
