"""The results of `run`."""

from functools import cached_property
from pathlib import Path

import pandas as pd

from ckptbench.analysis.comparison.sides import Side
from ckptbench.engine.measuring.contention import busy_machine
from ckptbench.model.finding import Finding
from ckptbench.model.profile import Profile
from ckptbench.report.result import Result
from ckptbench.report.run import caveats
from ckptbench.report.run.runaways import runaway_findings
from ckptbench.results.cells import read_frame
from ckptbench.results.profile_file import read_profile
from ckptbench.results.tables import FAILED, TABLES
from ckptbench.support.errors import InputError


class Run(Result):
    """A run is a results folder that holds measured cases."""

    @classmethod
    def open(cls, folder: Path) -> "Run":
        run = cls(folder)
        if not run.manifest.cases:
            raise InputError(
                f"{folder} was written by `{run.manifest.verb}`, and holds no measured cases"
            )
        return run

    def _table(self, name: str) -> pd.DataFrame:
        """In the order of the grid, whichever case ended first."""
        frame = read_frame(self.folder, name, TABLES[name])
        order = {case: index for index, case in enumerate(self.manifest.cases)}
        return frame.sort_values(
            [column for column in ("case_id", "turns", "turn") if column in frame],
            key=lambda column: column.map(order) if column.name == "case_id" else column,
            kind="stable",
            ignore_index=True,
        )

    def sides(self) -> list[Side]:
        """Its cases by environment, to be compared."""
        file, rows = self.folder / "profile.toml", self.summary
        profile = read_profile(file) if file.exists() else Profile()
        return [
            Side(
                manifest=self.manifest,
                interpreter=interpreter,
                profile=profile,
                rows=rows[rows["environment"] == label],
                all_samples=self.samples,
                all_channels=self.channels,
            )
            for label, interpreter in self.manifest.environments.items()
        ]

    def only_side(self) -> Side:
        if (count := len(self.manifest.environments)) != 1:
            raise InputError(f"{self.folder} holds {count} releases; compare folders of one each")
        return self.sides()[0]

    def with_cases(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A table with each row's scenario, parameters and environment."""
        cases = self.summary[["case_id", "scenario", "params", "environment"]]
        return frame.merge(cases.drop_duplicates("case_id"), on="case_id")

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row for each case and turn count."""
        return self._table("summary")

    @cached_property
    def samples(self) -> pd.DataFrame:
        """Every timing."""
        return self._table("samples")

    @cached_property
    def channels(self) -> pd.DataFrame:
        """Bytes by table, namespace and channel, at each turn count."""
        return self._table("channels")

    @cached_property
    def growth(self) -> pd.DataFrame:
        """What each turn added."""
        return self._table("growth")

    @cached_property
    def coverage(self) -> pd.DataFrame:
        """How often each node and tool ran."""
        return self._table("coverage")

    @cached_property
    def skipped(self) -> pd.DataFrame:
        """The work that was cut short in each `incomplete` case."""
        return self._table("skipped")

    @cached_property
    def nodes(self) -> pd.DataFrame:
        """The bytes of each node's writes, by channel. `exit` durability stores no writes."""
        return self._table("nodes")

    @cached_property
    def sizes(self) -> pd.DataFrame:
        """The bytes that stand-ins invented, by kind of size."""
        return self._table("sizes")

    @cached_property
    def caveats(self) -> list[Finding]:
        """What must be read before any figure that rests on this run."""
        coverage = self.with_cases(self.coverage)
        return [
            *caveats.cut_short(self.with_cases(self.skipped)),
            *(Finding("substituted", "", text) for text in self.manifest.substitutions),
            *caveats.never_ran(caveats.unreached(coverage)),
            *caveats.assumed_sizes(self.with_cases(self.sizes)),
            *caveats.stood_in(coverage),
            *busy_machine(self.summary),
            *caveats.changed_values(self.with_cases(self.channels)),
            *runaway_findings(self.summary, self.growth),
        ]

    @property
    def failed(self) -> bool:
        return bool(self.summary["status"].isin(FAILED).any())
