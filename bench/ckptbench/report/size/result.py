"""The results of `size`."""

from functools import cached_property

import pandas as pd

from ckptbench.report.result import Result, csv_table
from ckptbench.results.cells import as_frame, read_frame
from ckptbench.results.sheet import find_table
from ckptbench.results.size_tables import AdviceRow, CourseRow, SizingRow
from ckptbench.results.tables import FAILED, RetentionRow


class Sizing(Result):
    """A sizing is the results folder of `size`."""

    table = csv_table("sizing", SizingRow)
    """sizing.csv: one row for each case."""

    advice = csv_table("advice", AdviceRow)
    """What to use, for each scenario and backend."""

    retention = csv_table("retention", RetentionRow)
    """Each way to delete, as measured. Empty unless it was asked for."""

    @cached_property
    def course(self) -> pd.DataFrame:
        """The size of each case's files, day by day. Older folders have no rows."""
        if find_table(self.folder, "course"):
            return read_frame(self.folder, "course", CourseRow)
        return as_frame([], CourseRow)

    @property
    def failed(self) -> bool:
        return bool(self.table["status"].isin(FAILED).any())
