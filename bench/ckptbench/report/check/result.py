"""The results of `check`."""

from ckptbench.report.result import Result, csv_table
from ckptbench.results.verdict_tables import BAD, CheckRow


class Checks(Result):
    """Checks are a results folder that holds verdicts on correctness."""

    checks = csv_table("checks", CheckRow)
    """One row for each check, release and backend."""

    @property
    def failed(self) -> bool:
        return bool(self.checks["status"].isin(BAD).any())
