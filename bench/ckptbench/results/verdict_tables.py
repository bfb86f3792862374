"""The rows of checks.csv, compare.csv and bisect.csv. See docs/comparing.md."""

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
    backend: str
    release: str
    status: str
    detail: str
    environment: str
    meaning: str


@dataclass(frozen=True, kw_only=True)
class CompareRow(CaseColumns):
    """A compare row is one metric of one case and turn count, on both sides."""

    turns: int
    old_release: str
    new_release: str
    metric: str
    old: float | None
    new: float | None
    ratio: float | None
    verdict: str
    paired_ratio: float | None
    paired_low: float | None
    paired_high: float | None
    old_status: str
    new_status: str
    detail: str


class BisectRow(NamedTuple):
    """A bisect row is one release that was tried."""

    release: str
    side: str
    """`old` if it is like the first release, else `new`."""
    detail: str
    meaning: str = ""
    """What the checks that were bisected mean for an app."""
    failure: str = ""
    """How the first of them that fails does so."""
