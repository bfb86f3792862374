"""The results of `capacity`."""

from ckptbench.report.result import Result, csv_table
from ckptbench.results.capacity_tables import CapacityRow, OfferedTurnRow, RemedyRow
from ckptbench.results.tables import FAILED


class Capacity(Result):
    """A capacity result is what each setup did at each offered rate."""

    table = csv_table("capacity", CapacityRow)
    """capacity.csv: one row for each setup and rate."""

    remedies = csv_table("remedies", RemedyRow)
    """Each change that was tried against a limit."""

    turns = csv_table("turns", OfferedTurnRow)
    """Every measured turn."""

    @property
    def failed(self) -> bool:
        return bool(self.table["status"].isin(FAILED).any())
