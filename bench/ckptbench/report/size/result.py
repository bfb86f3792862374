"""The results of `size`."""

from ckptbench.report.result import Result, csv_table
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

    course = csv_table("course", CourseRow)
    """The size of each case's files, day by day. Older folders have no rows."""

    @property
    def failed(self) -> bool:
        return bool(self.table["status"].isin(FAILED).any())
