"""The search for the first release with a change."""

import math

from hypothesis import given
from hypothesis import strategies as st

from ckptbench.analysis.comparison.bisection import search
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
