"""The results of `compare`."""

from collections.abc import Sequence
from functools import cached_property

import pandas as pd

from ckptbench.analysis.comparison.gates import breaches
from ckptbench.analysis.comparison.metrics import BUSY, CHECKS, CODE_CHANGED, read_limits
from ckptbench.analysis.comparison.sides import Side
from ckptbench.model.finding import Finding
from ckptbench.report.naming import listing
from ckptbench.report.result import Result, csv_table
from ckptbench.report.run.caveats import BUSY_MACHINE
from ckptbench.report.run.result import Run
from ckptbench.results.cells import as_frame, read_frame
from ckptbench.results.tables import FAILED
from ckptbench.results.verdict_tables import CheckRow, CompareRow
from ckptbench.support.units import plural


def with_busy_caveat(
    caveats: Sequence[Finding], runs: Sequence[Run], details: Sequence[str]
) -> list[Finding]:
    """In place of the runs' own caveat on a busy machine, one on what it means for the verdicts."""
    kept = [caveat for caveat in caveats if caveat.kind != BUSY_MACHINE]
    if not (disturbed := sum(int(run.samples["busy"].sum()) for run in runs)):
        return kept
    evidence = (
        f"Other processes disturbed {disturbed:,} of {sum(len(run.samples) for run in runs):,} "
        "timings, which were kept out of the verdicts."
    )
    if not (unjudged := details.count(BUSY)):
        return [*kept, Finding(BUSY_MACHINE, "", evidence)]
    evidence += f" That leaves too few to judge {plural(unjudged, 'row')}."
    return [*kept, Finding(BUSY_MACHINE, "", evidence, "Compare again on a quiet machine.")]


def note_on_timings(old: Side, new: Side) -> str:
    """For the sides of two folders."""
    if not old.machines(old.rows) & new.machines(new.rows):
        return "The runs are from different machines, so timings get no verdict."
    return (
        "Runs that were not interleaved show only large changes in time; compare releases for more."
    )


class Comparison(Result):
    """A comparison is a results folder that holds the verdicts on two sides."""

    table = csv_table("compare", CompareRow)
    """compare.csv: one row for each case, turn count and metric."""

    @property
    def changed(self) -> pd.DataFrame:
        return self.table[self.table["verdict"].isin(["better", "worse"])]

    @cached_property
    def caveats(self) -> list[Finding]:
        """Those of the runs that were compared, and what was kept out of the verdicts."""
        if not self.manifest.cases:
            return super().caveats
        run = Run(self.folder)
        return with_busy_caveat([*super().caveats, *run.caveats], [run], list(self.table["detail"]))

    @cached_property
    def checks(self) -> pd.DataFrame:
        """Each check and backend, with its `old` and `new` status. Empty if none ran.

        `upgrade` and `rollback` are of both sides at once, and have no `old` status.
        """
        ran = any(self.folder.glob("checks.csv*"))
        rows = read_frame(self.folder, "checks", CheckRow) if ran else as_frame([], CheckRow)
        old, new = (rows[rows["environment"] == label] for label in self.manifest.environments)
        both = old.merge(new, "right", ["check", "backend", "meaning"], suffixes=("_old", "_new"))
        both = both.assign(old=both["status_old"].fillna(""), new=both["status_new"])
        is_of_old = (both["new"] == "pass") & (both["old"] != "")
        both["detail"] = both["detail_new"].mask(is_of_old, both["detail_old"])
        return both[["check", "backend", "old", "new", "detail", "meaning"]]

    @cached_property
    def tripped(self) -> list[str]:
        """The --fail-on limits that were passed, or could not be tested."""
        limits = read_limits(self.manifest.settings.get("fail_on"))
        edited = [caveat.subject for caveat in self.caveats if caveat.kind == CODE_CHANGED]
        passed, untested, other_state = breaches(self.table, self.checks, limits, edited)
        found = [name if name == CHECKS else f"{name}:{limits[name] * 100:g}%" for name in passed]
        if untested:
            found.append(f"{listing(untested)}, which could not be compared for every case of OLD")
        if other_state:
            found.append("the final states differ")
        return found

    @property
    def failed(self) -> bool:
        statuses = self.table[["old_status", "new_status"]]
        return bool(self.tripped or statuses.isin(FAILED).to_numpy().any())

    def write_report(self) -> None:
        super().write_report()
        (self.folder / "compare.md").write_text(self.markdown(), encoding="utf-8")
