"""The rows of checks.csv, compare.csv and bisect.csv."""

from dataclasses import dataclass
from typing import NamedTuple

from ckptbench.results.tables import CaseColumns

BAD = ("fail", "timeout", "incomplete")
"""The statuses with which a check counts as failing."""
BY_DESIGN = "differs"
"""The status of a check in which delta departs from the plain reducer by design."""


class CheckRow(NamedTuple):
    """A check row is the verdict of one check on one release and backend."""

    check: str
    """The check's name."""
    backend: str
    """The database that it ran on."""
    release: str
    """The version of langgraph."""
    status: str
    """`pass`, `fail`, `differs` (by design), `unsupported`, `timeout` or `incomplete`. For
    `upgrade` and `rollback` it is the gravest of the backend's cases."""
    detail: str
    """What went wrong."""
    environment: str
    """The release as it was typed. For `upgrade` and `rollback` it is NEW."""
    meaning: str
    """What passing means for an app."""
    savers_fault: int = 0
    """From `check`, 1 if it fails on a saver that does not come with LangGraph, and does not fail
    on LangGraph's own."""


@dataclass(frozen=True, kw_only=True)
class CompareRow(CaseColumns):
    """A compare row is one metric of one case and turn count, on both sides."""

    turns: int
    """The turn count."""
    old_release: str
    """The version of langgraph in OLD."""
    new_release: str
    """That in NEW."""
    metric: str
    """A column of summary.csv. It is `status` for a case without figures on both sides, and `state`
    for one whose final states differ."""
    old: float | None
    """The metric in OLD."""
    new: float | None
    """The metric in NEW."""
    ratio: float | None
    """`new` over `old`."""
    verdict: str
    """`better`, `worse`, `same` or `unsure`, or `differs` for a state."""
    paired_ratio: float | None
    """For a timing, the ratio that the verdict's test estimates from the rounds."""
    paired_low: float | None
    """The low end of its 95% interval."""
    paired_high: float | None
    old_status: str
    """The case's status in OLD."""
    new_status: str
    """Its status in NEW."""
    detail: str
    """What differs, or why there is no verdict."""


class BisectRow(NamedTuple):
    """A bisect row is one release that was tried."""

    release: str
    """The version of langgraph."""
    side: str
    """`old` if it is like the first release, else `new`."""
    detail: str
    """What was found on it."""
    meaning: str = ""
    """What the checks that were bisected mean for an app."""
    failure: str = ""
    """How the first of them that fails does so."""
