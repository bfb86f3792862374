"""Checks down and releases across, for the report and for docs/reference/checks.md."""

import itertools
from dataclasses import dataclass

import pandas as pd

_GRAVEST_FIRST = ("fail", "timeout", "incomplete", "differs", "unsupported", "pass")


@dataclass(frozen=True)
class Matrix:
    """A matrix has a row for each check, and a column for each span of releases that agree."""

    statuses: pd.DataFrame
    """Where backends disagree, a cell has each one's status in turn, as in `pass / fail`."""
    gravest: pd.DataFrame
    """The gravest status in each cell."""

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Matrix":
        """From the rows of checks.csv, with a column `name` for each one's release, in order."""
        order = {name: index for index, name in enumerate(rows["backend"].unique())}
        by_backend = rows.sort_values("backend", key=lambda own: own.map(order), kind="stable")
        found = by_backend.groupby(["check", "name"])["status"]
        statuses, gravest = (
            found.agg(summary).unstack(fill_value="").loc[rows["check"].unique()]
            for summary in (_each, _gravest)
        )
        spans = itertools.groupby(rows["name"].unique(), lambda name: list(statuses[name]))
        titles = {
            first: f"{first} to {others[-1]}" if others else first
            for first, *others in (span for _, span in spans)
        }
        return cls(*(cells[list(titles)].rename(columns=titles) for cells in (statuses, gravest)))

    @property
    def differs(self) -> "pd.Series[bool]":
        """For each check, whether its result depends on the release."""
        return self.statuses.nunique(axis="columns") > 1


def _each(statuses: "pd.Series[str]") -> str:
    return statuses.iloc[0] if statuses.nunique() == 1 else " / ".join(statuses)


def _gravest(statuses: "pd.Series[str]") -> str:
    return min(statuses, key=_GRAVEST_FIRST.index)
