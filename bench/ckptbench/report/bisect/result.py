"""The results of `bisect`."""

from ckptbench.report.result import Result, csv_table
from ckptbench.results.verdict_tables import BisectRow


class Boundary(Result):
    """A boundary is a results folder that says at which release something changed."""

    table = csv_table("bisect", BisectRow)
    """The releases that were tried, oldest first."""

    @property
    def first_new(self) -> str | None:
        """None if the two ends are alike."""
        return next(iter(self.table[self.table["side"] == "new"]["release"]), None)
