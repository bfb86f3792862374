"""Write the results folder of a forecast."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from ckptbench.analysis.forecast.forecast import Forecast
from ckptbench.model.finding import Finding
from ckptbench.results.cells import write_rows
from ckptbench.results.size_tables import AdviceRow, CourseRow, SizingRow
from ckptbench.results.tables import RetentionRow


def save_tables(
    folder: Path,
    forecasts: Sequence[Forecast],
    caveats: Iterable[Finding],
    advice: Iterable[AdviceRow] = (),
    retention: Iterable[RetentionRow] = (),
) -> None:
    write_rows((each.row for each in forecasts), SizingRow, folder / "sizing.csv")
    write_rows((day for each in forecasts for day in each.course), CourseRow, folder / "course.csv")
    write_rows(caveats, Finding, folder / "caveats.csv")
    write_rows(advice, AdviceRow, folder / "advice.csv")
    write_rows(retention, RetentionRow, folder / "retention.csv")
