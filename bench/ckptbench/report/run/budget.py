"""Hold a run against a storage budget, and name the channel to blame."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ckptbench.analysis.cases import channel_names, unreached
from ckptbench.report.naming import METRICS, names, percent
from ckptbench.report.run import caveats
from ckptbench.report.run.result import Run
from ckptbench.support.units import format_bytes, parse_bytes, plural, split_list


@dataclass(frozen=True)
class Budget:
    """A budget is the most that a thread may take, by each measure that was given a limit."""

    limits: dict[str, float]
    """By column of summary.csv."""

    @classmethod
    def of(cls, logical: int | str | None, disk: int | str | None, ratio: float | None) -> "Budget":
        given = {"logical_bytes": logical, "disk_bytes": disk, "doubling_ratio": ratio}
        return cls(
            {
                k: parse_bytes(v, k) if isinstance(v, str) else v
                for k, v in given.items()
                if v is not None
            }
        )


def breaches(run: Run, budget: Budget) -> Iterator[str]:
    rows = run.summary.assign(case=names(run.summary, always=["scenario", "reducer", "backend"]))
    for row in rows.groupby("case_id", sort=False).tail(1).to_dict("records"):
        where = f"{row['case']} at {plural(row['turns'], 'turn')}"
        if row["status"] != "ok":
            yield f"{where}: {row['status']}: {row['detail']}"
            continue
        for metric, limit in budget.limits.items():
            show = METRICS[metric].show
            if pd.isna(row[metric]):
                yield f"{where}: there is no {metric} to hold against the budget"
            elif row[metric] > limit:
                own = run.channels[run.channels["case_id"] == row["case_id"]]
                blame = _blame(own, metric == "doubling_ratio")
                yield (
                    f"{where}: {metric} is {show(row[metric])}, over the budget of "
                    f"{show(limit)}. {blame}"
                )


def gaps(run: Run, allowed: bool | str | Collection[str]) -> Iterator[str]:
    """A budget holds only for what ran. `allowed` is all that did not, or the names of some."""
    missing = unreached(run.with_cases(run.coverage))
    if allowed is not True:
        missing = missing[~missing["name"].isin(split_list(allowed or None))]
        for finding in caveats.never_ran(missing):
            yield f"{finding.text} To accept it, pass allow_unreached=True, or a list of names."


def _blame(channels: pd.DataFrame, for_growth: bool) -> str:
    sizes = (
        channels.groupby([channel_names(channels), "turns"])["logical_bytes"]
        .sum()
        .unstack(fill_value=0)
    )
    first, last = sizes.iloc[:, 0], sizes.iloc[:, -1]
    # For growth, the culprit is what gained most beyond its share of a linear rise.
    name: Any = (
        last - first * int(sizes.columns[-1]) / int(sizes.columns[0]) if for_growth else last
    ).idxmax()
    return (
        f"Blame `{name}`: {format_bytes(last[name])}, {percent(last[name] / last.sum())} of the "
        f"logical bytes, up from {format_bytes(first[name])} at "
        f"{plural(int(sizes.columns[0]), 'turn')}."
    )
