"""The rows of compare.csv."""

from dataclasses import dataclass

from ckptbench.results.tables import CaseColumns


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
