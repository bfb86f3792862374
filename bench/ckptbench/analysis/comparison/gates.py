"""Hold a comparison against the limits of --fail-on."""

from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from ckptbench.analysis.comparison.metrics import (
    CHECKS,
    COMPARED,
    DIFFERS,
    OTHER_GUARD,
    STATE,
    Limits,
)
from ckptbench.results.verdict_tables import BAD


class Breaches(NamedTuple):
    """Breaches are the reasons for which a comparison fails its gate."""

    passed: list[str]
    """The limits that were passed, by name."""
    untested: list[str]
    """Those that could not be tested on every case of the old side."""
    other_state: bool


def breaches(
    rows: pd.DataFrame, checks: pd.DataFrame, limits: Limits, edited: Collection[str]
) -> Breaches:
    """`rows` are compare.csv's, and `edited` the scenarios whose code differs between the sides."""
    passed, untested = [], []
    lost = (rows["old_status"] == "ok") & (rows["new_status"] != "ok")
    lost |= (rows[["old_status", "new_status"]] == "incomplete").any(axis="columns")
    for metric, limit in limits.items():
        own = rows[rows["metric"] == metric]
        ratio = own["paired_ratio"].fillna(own["ratio"])
        if metric == CHECKS:
            if (checks["old"].isin(["pass", ""]) & checks["new"].isin(BAD)).any():
                passed.append(metric)
        elif lost.any() or (own.empty and metric in COMPARED) or OTHER_GUARD in set(own["detail"]):
            untested.append(metric)
        elif ((own["verdict"] == "worse") & ~(ratio <= 1 + limit)).any():
            passed.append(metric)
    unlike = rows[rows["verdict"] == DIFFERS]
    if STATE not in limits:  # An edit may be meant to change the state. A release never is.
        same_release = unlike["old_release"] == unlike["new_release"]
        unlike = unlike[~(unlike["scenario"].isin(edited) & same_release)]
    return Breaches(passed, untested, bool(limits) and not unlike.empty)
