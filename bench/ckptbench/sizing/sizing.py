"""The results of `size`."""

from functools import cached_property

import pandas as pd

from ckptbench.report.page import Page
from ckptbench.results.cells import read_frame
from ckptbench.results.result import Result
from ckptbench.results.tables import FAILED, AdviceRow, RetentionRow, SizingRow
from ckptbench.sizing.page import sizing_page


class Sizing(Result):
    @cached_property
    def table(self) -> pd.DataFrame:
        """sizing.csv: one row for each case."""
        return read_frame(self.folder, "sizing", SizingRow)

    @cached_property
    def advice(self) -> pd.DataFrame:
        """What to use, for each scenario and backend."""
        return read_frame(self.folder, "advice", AdviceRow)

    @cached_property
    def retention(self) -> pd.DataFrame:
        """Each way to delete, as measured. Empty unless it was asked for."""
        return read_frame(self.folder, "retention", RetentionRow)

    @property
    def failed(self) -> bool:
        return bool(self.table["status"].isin(FAILED).any())

    def page(self) -> Page:
        return sizing_page(self)
