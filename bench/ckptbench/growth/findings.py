"""A run's outcome in words."""

from typing import Any

import pandas as pd

from ckptbench.report.naming import names, times, usual
from ckptbench.units import format_bytes, format_ms, plural

# Doubling ratios of 2 and 4, with the room that fixed costs and short runs take.
_LINEAR_BELOW, _QUADRATIC_FROM = 2.1, 3.6


def growth_words(row: Any) -> str:
    ratio = row.doubling_ratio
    if row.snapshots == 0:
        shape = "no snapshot yet, so longer threads grow faster"
    elif ratio >= _QUADRATIC_FROM:
        shape = "quadratic"
    elif ratio >= _LINEAR_BELOW:
        shape = "between linear and quadratic"
    else:
        shape = "near linear so far, but snapshots add up" if row.snapshots > 0 else "linear"
    if pd.isna(ratio):
        return shape if row.snapshots == 0 else ""
    return f"{times(ratio)} per doubling: {shape}"


def finding(rows: pd.DataFrame) -> str:
    """For one scenario's `ok` rows: its first reducer beside the one that stores least."""
    rows = rows.assign(setting=names(rows, without=["reducer"], always=["scenario", "backend"]))
    rows = usual(usual(usual(rows, "backend", "postgres"), "durability", "async"), "setting", "")
    rows = rows[rows["turns"] == rows.groupby("reducer")["turns"].max().min()]
    size = "disk_bytes" if rows["disk_bytes"].notna().all() else "logical_bytes"
    first: Any = next(rows.itertuples())
    least: Any = next(rows.sort_values(size).itertuples())

    def stores(row: Any) -> str:
        words = growth_words(row)
        return format_bytes(getattr(row, size)) + (f" ({words})" if words else "")

    where = "disk" if size == "disk_bytes" else "payload"
    sentence = (
        f"{first.setting}, {plural(first.turns, 'turn')}, {where} per thread: "
        f"{first.reducer} takes {stores(first)}"
    )
    if least.reducer == first.reducer:
        others = ", the least of these reducers," * (len(rows) > 1)
        return f"{sentence}{others} and restores in {format_ms(first.restore_p95_ms)} at p95."
    return (
        f"{sentence}; {least.reducer} takes {stores(least)}, "
        f"{times(getattr(first, size) / getattr(least, size))} less, and restores in "
        f"{format_ms(least.restore_p95_ms)} against {format_ms(first.restore_p95_ms)} at p95."
    )
