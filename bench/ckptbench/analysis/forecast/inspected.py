"""The tables of `inspect` that a forecast rests on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ckptbench.analysis.forecast.lengths import Floats
from ckptbench.results.inspect_tables import StoreRow
from ckptbench.results.manifest import Manifest
from ckptbench.support.errors import InputError


@dataclass(frozen=True, eq=False)
class Inspected:
    """An inspected store is the tables of these names, for a store that has whole threads."""

    manifest: Manifest
    facts: StoreRow
    growth: pd.DataFrame
    turns: pd.DataFrame
    threads: pd.DataFrame
    tables: pd.DataFrame
    what_if: pd.DataFrame

    def __post_init__(self) -> None:
        if self.growth.empty or self.whole_threads.empty:
            raise InputError(
                "the store holds no thread with its whole history, so what a turn adds is "
                "unknown. If it is pruned, give `size` the graph, with --prune-after"
            )
        turns = list(range(1, len(self.turns) + 1))
        if any(sorted(table["turn"]) != turns for table in (self.growth, self.turns)):
            raise InputError("rows are missing from growth.csv or turns.csv, or are there twice")

    @cached_property
    def whole_threads(self) -> pd.DataFrame:
        threads = self.threads
        return threads[(threads["whole"] == 1) & threads["turns"].between(1, len(self.turns))]

    @property
    def pruned_threads(self) -> int:
        return int(((self.threads["whole"] == 0) | self.threads["turns"].isna()).sum())

    @property
    def reaching(self) -> Floats:
        """By turn, the whole threads that have got that far."""
        return self.turns.sort_values("turn")["threads"].to_numpy(np.float64)

    @property
    def logical(self) -> Floats:
        """By turn, what it added to the mean of them."""
        return self.growth.sort_values("turn")["logical_bytes"].to_numpy(np.float64)

    def days_since(self, column: str) -> "pd.Series[float]":
        """From each thread's `first` or `last` time until the store was read. NaN without one."""
        times = pd.to_datetime(self.threads[column].replace("", None), utc=True, format="mixed")
        return (pd.Timestamp(self.manifest.started) - times) / pd.Timedelta(days=1)

    @cached_property
    def idle_days(self) -> "pd.Series[float]":
        """A thread without a time counts as live."""
        return self.days_since("last").fillna(0.0)
