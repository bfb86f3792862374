"""The results of `run`."""

from functools import cached_property
from pathlib import Path

import pandas as pd

from ckptbench.errors import InputError
from ckptbench.growth.page import run_page
from ckptbench.report.page import Page
from ckptbench.results.cells import read_frame
from ckptbench.results.result import Result
from ckptbench.results.tables import FAILED, TABLES


class Run(Result):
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
            "case_id", key=lambda ids: ids.map(order), kind="stable", ignore_index=True
        )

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

    @property
    def failed(self) -> bool:
        return bool(self.summary["status"].isin(FAILED).any())

    def page(self) -> Page:
        return run_page(self)
