"""Figures that follow from the rows of a run's cases."""

import pandas as pd

from ckptbench.model.growth import Runaway, runaway
from ckptbench.model.rows import qualified

_LEAST_SHARE = 0.05
"""Of the whole state. A smaller value that grows quickly is not yet worth a finding."""


def channel_names(frame: pd.DataFrame) -> "pd.Series[str]":
    """A subgraph's channels as `subgraph/channel`."""
    return frame["channel"].where(
        frame["namespace"] == "", frame["namespace"] + "/" + frame["channel"]
    )


def unreached(coverage: pd.DataFrame) -> pd.DataFrame:
    """The nodes and tools that no case of their workload ran. `coverage` has the case columns."""
    keys = ["scenario", "params", "environment", "kind", "name"]
    calls = coverage.groupby(keys, sort=False)["calls"].max().reset_index()
    return calls[calls["calls"] == 0].drop_duplicates(["scenario", "kind", "name"])


def bytes_by_turn(growth: pd.DataFrame, case: pd.DataFrame) -> "pd.Series[float]":
    """A thread's logical bytes after each turn. `case` is one case's rows of summary.csv."""
    own = growth[growth["case_id"] == case["case_id"].iloc[0]]
    added = own.groupby("turn")["logical_bytes"].sum()
    every_turn = range(1, int(case["turns"].max()) + 1)
    total = added.reindex(every_turn, fill_value=0).cumsum() / case["threads"].iloc[0]
    return pd.Series(total[total > 0], dtype=float)


def doubling_by_turn(total: "pd.Series[float]") -> "pd.Series[float]":
    """At each even turn, the bytes over those at half as many turns."""
    halves = total.set_axis(total.index * 2)
    return (total / halves).dropna()


def fastest_runaway(growth: pd.DataFrame) -> Runaway | None:
    """From one case's rows of growth.csv."""
    sized = growth[growth["state_bytes"].notna()]
    series = {
        qualified(str(namespace), str(channel)): rows.groupby("turn")["state_bytes"].max()
        for (namespace, channel), rows in sized.groupby(["namespace", "channel"])
    }
    least = _LEAST_SHARE * sum(own.iloc[-1] for own in series.values())
    found = [
        runaway(name, dict(zip(own.index, own, strict=True)))
        for name, own in series.items()
        if own.iloc[-1] >= least
    ]
    return max(filter(None, found), key=lambda each: each.exponent, default=None)
