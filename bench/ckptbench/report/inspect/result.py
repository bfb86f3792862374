"""The results of `inspect`."""

import math
from functools import cached_property
from typing import Any

import pandas as pd

from ckptbench.analysis.store.alarms import Alarm, parse_alarm
from ckptbench.backends import backend_named
from ckptbench.report.result import Result, csv_table
from ckptbench.results.cells import as_frame, read_frame
from ckptbench.results.inspect_tables import TABLES, TurnRow
from ckptbench.results.sheet import find_table
from ckptbench.results.store_growth import growth_rows
from ckptbench.results.tables import GrowthRow
from ckptbench.support.units import parse_bytes, split_list

_NEAR = 0.5


class Inspection(Result):
    """An inspection is a results folder of `inspect`. Each attribute is the CSV of that name."""

    tables = csv_table("tables", TABLES["tables"])
    channels = csv_table("channels", TABLES["channels"])
    lengths = csv_table("lengths", TABLES["lengths"])
    turns = csv_table("turns", TABLES["turns"])
    days = csv_table("days", TABLES["days"])
    causes = csv_table("causes", TABLES["causes"])
    classes = csv_table("classes", TABLES["classes"])
    what_if = csv_table("what_if", TABLES["what_if"])
    rows = csv_table("rows", TABLES["rows"])
    groups = csv_table("groups", TABLES["groups"])
    cleanup = csv_table("cleanup", TABLES["cleanup"])

    @property
    def failed(self) -> bool:
        return bool(self.alarms)

    @property
    def alarms(self) -> list[Alarm]:
        """Those of `--fail-on` that are raised."""
        asked = split_list(self.manifest.settings.get("fail_on"))
        alarms = (parse_alarm(text, "--fail-on") for text in asked)
        return [a for a in alarms if a.is_raised(self.facts.broken_threads, self.facts.disk_bytes)]

    @cached_property
    def deletions(self) -> pd.DataFrame:
        """Earlier folders have these rows among their causes."""
        if find_table(self.folder, "deletions"):
            return read_frame(self.folder, "deletions", TABLES["deletions"])
        return self.causes[self.causes["kind"].isin(["history", "links", "idle", "orphans"])]

    @cached_property
    def threads(self) -> pd.DataFrame:
        """Folders of format 1 lack `broken` and `whole`, which follow from their other columns."""
        frame = read_frame(self.folder, "threads", TABLES["threads"])
        return frame.assign(
            broken=frame["broken"].mask(frame["broken_channels"] != "", 1),
            whole=frame["whole"].mask(frame["turns"].isna(), 0),
        )

    @property
    def row_limit(self) -> int | None:
        """That of `--row-limit`, or the database's own if that is lower."""
        typed = self.manifest.settings.get("row_limit")
        return backend_named(self.facts.backend).row_limit(
            parse_bytes(typed, "--row-limit") if typed else None
        )

    @cached_property
    def near_row_limit(self) -> pd.DataFrame:
        """The threads whose largest row or next snapshot is past half the limit, nearest first."""
        sizes = self.threads[["largest_row_bytes", "next_snapshot_bytes"]].max(axis="columns")
        threads = self.threads.assign(share_of_limit=sizes / (self.row_limit or math.inf))
        near = threads[threads["share_of_limit"] > _NEAR]
        return near.sort_values("share_of_limit", ascending=False, ignore_index=True)

    @cached_property
    def growth(self) -> pd.DataFrame:
        """Earlier folders lack it, and it follows from their turns.csv."""
        if find_table(self.folder, "growth"):
            return read_frame(self.folder, "growth", GrowthRow)
        turns = (TurnRow(*row) for row in self.turns.itertuples(index=False))
        return as_frame(growth_rows(turns, self.facts), GrowthRow)

    @cached_property
    def facts(self) -> Any:
        """store.csv's one row. What is not known is None."""
        frame = read_frame(self.folder, "store", TABLES["store"])
        return next(frame.astype(object).where(frame.notna(), None).itertuples(index=False))
