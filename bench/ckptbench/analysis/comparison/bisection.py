"""Find the first release that is no longer like an old one."""

from collections.abc import Callable, Sequence

import pandas as pd

from ckptbench.analysis.comparison.metrics import OTHER_STATE, Limits
from ckptbench.results.verdict_tables import BisectRow

Probe = Callable[[str], BisectRow]
"""Says whether a release is still like the first one."""


def search(releases: Sequence[str], probe: Probe) -> list[BisectRow]:
    """The releases that were tried, oldest first."""
    low, high = 0, len(releases) - 1
    tried = {low: probe(releases[low]), high: probe(releases[high])}
    while tried[high].side == "new" and high - low > 1:
        middle = (low + high) // 2
        tried[middle] = probe(releases[middle])
        low, high = (low, middle) if tried[middle].side == "new" else (middle, high)
    return [tried[position] for position in sorted(tried)]


def moved(rows: pd.DataFrame, limits: Limits) -> pd.DataFrame:
    """The rows of compare.csv that passed their limit, either way, the furthest first."""
    distance = (rows["ratio"] - 1).abs()
    changed = rows["verdict"].isin(["better", "worse"]) | (rows["detail"] == OTHER_STATE)
    past = distance[changed & (distance > rows["metric"].map(limits))]
    return rows.loc[past.sort_values(ascending=False, kind="stable").index]
