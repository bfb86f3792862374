"""The results of `inspect`."""

from functools import cached_property
from typing import Any

import pandas as pd

from ckptbench.inspecting.page import inspection_page
from ckptbench.inspecting.tables import TABLES
from ckptbench.report.page import Page
from ckptbench.results.cells import read_frame
from ckptbench.results.result import Result


def _table(name: str) -> "cached_property[pd.DataFrame]":
    return cached_property(lambda self: read_frame(self.folder, name, TABLES[name]))


class Inspection(Result):
    """Each attribute is the CSV of that name."""

    tables = _table("tables")
    channels = _table("channels")
    threads = _table("threads")
    lengths = _table("lengths")
    turns = _table("turns")
    days = _table("days")
    causes = _table("causes")
    what_if = _table("what_if")
    rows = _table("rows")

    @cached_property
    def facts(self) -> Any:
        """store.csv's one row. What is not known is None."""
        frame = read_frame(self.folder, "store", TABLES["store"])
        return next(frame.astype(object).where(frame.notna(), None).itertuples(index=False))

    def page(self) -> Page:
        return inspection_page(self)
