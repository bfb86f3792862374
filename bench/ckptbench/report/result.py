"""What every kind of results folder can do."""

import pkgutil
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

import pandas as pd

from ckptbench.model.finding import Finding
from ckptbench.report import markdown, terminal
from ckptbench.report.page import Page
from ckptbench.report.row_limits import with_row_limits
from ckptbench.results.cells import as_frame, read_frame, write_rows
from ckptbench.results.manifest import read_manifest
from ckptbench.results.row_limit_table import RowLimitRow
from ckptbench.support.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def csv_table(name: str, record: type) -> "cached_property[pd.DataFrame]":
    """An attribute of a result that reads one of its CSVs when first used."""
    return cached_property(lambda result: read_frame(result.folder, name, record))


class Result:
    """A result is one results folder, opened. Each command has its own kind."""

    row_limits = csv_table("row_limits", RowLimitRow)
    """When each case passes the limit on a row. It is empty where no limit applied."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.manifest = read_manifest(folder)

    @classmethod
    def with_report(cls, folder: Path) -> Self:
        """For a folder whose tables have just been written."""
        result = cls(folder)
        result.write_report()
        return result

    def page(self) -> Page:
        """The findings, tables and plots, from which each form of the report is made."""
        return self._page

    @cached_property
    def _page(self) -> Page:
        package = type(self).__module__.rpartition(".")[0]
        page: Page = pkgutil.resolve_name(f"{package}.page:page")(self)
        return with_row_limits(page, self.row_limits, "row_limit" in self.manifest.settings)

    @cached_property
    def caveats(self) -> list[Finding]:
        """What must be read before any of its figures."""
        rows = read_frame(self.folder, "caveats", Finding)
        return [Finding(*row) for row in rows.itertuples(index=False)]

    @property
    def failed(self) -> bool:
        """Whether the command line exits with 1."""
        return False

    @property
    def plots(self) -> list[str]:
        return list(self.page().plots)

    def plot(self, name: str = "") -> "Figure":
        """The first of `plots` whose name starts so."""
        plots = self.page().plots
        for full_name in sorted(plots, key=lambda full_name: full_name != name):
            if full_name.startswith(name):
                return plots[full_name].draw()
        raise InputError(f"there is no plot {name!r}; there are: {', '.join(plots) or 'none'}")

    def write_report(self) -> None:
        from ckptbench.report.html import write_report  # matplotlib is slow to import.

        page = self.page()
        write_rows(self._findings(page), Finding, self.folder / "findings.csv")
        write_report(page, self.manifest, self.folder)

    @property
    def findings(self) -> pd.DataFrame:
        """All that the report says in words, as in findings.csv."""
        return as_frame(self._findings(self.page()), Finding)

    def _findings(self, page: Page) -> list[Finding]:
        lesser = [finding for section in page.sections for finding in section.findings]
        notes = [Finding("note", "", note) for note in page.notes]
        return [*page.caveats, *page.findings, *page.details, *lesser, *notes]

    def markdown(self) -> str:
        return markdown.markdown(self.page())

    def __repr__(self) -> str:
        return terminal.as_text(self.page())

    def _repr_html_(self) -> str:
        from ckptbench.report.html import fragment

        return fragment(self.page())
