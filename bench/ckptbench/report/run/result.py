"""The results of `run`."""

from functools import cached_property
from pathlib import Path

import pandas as pd

from ckptbench.analysis.cases import unreached
from ckptbench.analysis.comparison.sides import Side
from ckptbench.model.finding import Finding, substituted
from ckptbench.model.profile import Profile
from ckptbench.report.result import Result
from ckptbench.report.run import caveats
from ckptbench.results.cells import read_frame
from ckptbench.results.profile_file import read_profile
from ckptbench.results.tables import FAILED, TABLES
from ckptbench.support.errors import InputError


def _grid_table(name: str) -> "cached_property[pd.DataFrame]":
    """As `csv_table`, in the order of the grid, whichever case ended first."""

    def read(run: Result) -> pd.DataFrame:
        frame = read_frame(run.folder, name, TABLES[name])
        order = {case: index for index, case in enumerate(run.manifest.cases)}
        return frame.sort_values(
            [column for column in ("case_id", "turns", "turn") if column in frame],
            key=lambda column: column.map(order) if column.name == "case_id" else column,
            kind="stable",
            ignore_index=True,
        )

    return cached_property(read)


class Run(Result):
    """A run is a results folder that holds measured cases."""

    summary = _grid_table("summary")
    """One row for each case and turn count."""
    samples = _grid_table("samples")
    """Every timing."""
    channels = _grid_table("channels")
    """Bytes by table, namespace and channel, at each turn count."""
    growth = _grid_table("growth")
    """What each turn added."""
    coverage = _grid_table("coverage")
    """How often each node and tool ran."""
    skipped = _grid_table("skipped")
    """The work that was cut short in each `incomplete` case."""
    nodes = _grid_table("nodes")
    """The bytes of each node's writes, by channel. `exit` durability stores no writes."""
    classes = _grid_table("classes")
    """Each byte of a case's longest threads in one class, by channel and node."""
    causes = _grid_table("causes")
    """What those classes show, with the largest saving first."""
    sizes = _grid_table("sizes")
    """The bytes that stand-ins invented, by kind of size."""

    @classmethod
    def open(cls, folder: Path) -> "Run":
        run = cls(folder)
        if not run.manifest.cases:
            raise InputError(
                f"{folder} was written by `{run.manifest.verb}`, and holds no measured cases"
            )
        return run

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
    def caveats(self) -> list[Finding]:
        """What must be read before any figure that rests on this run."""
        coverage = self.with_cases(self.coverage)
        return [
            *caveats.cut_short(self.with_cases(self.skipped)),
            *substituted(self.manifest.substitutions),
            *caveats.never_ran(unreached(coverage)),
            *caveats.assumed_sizes(self.with_cases(self.sizes)),
            *caveats.stood_in(coverage),
            *caveats.factories(self.summary),
            *caveats.busy_machine(self.summary),
            *caveats.changed_values(self.with_cases(self.channels)),
            *caveats.runaways(self.summary, self.growth),
        ]

    @property
    def failed(self) -> bool:
        return bool(self.summary["status"].isin(FAILED).any())
