"""Figures that follow from the rows of a run's cases."""

import pandas as pd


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
