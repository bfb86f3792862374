"""What each turn of each of a case's threads added, from its rows of growth.csv."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ckptbench.analysis.forecast.lengths import Floats
from ckptbench.results.tables import GrowthRow

METRICS = ["logical_bytes", "stored_bytes", "page_bytes", "rows"]
LOGICAL, STORED, DISK, ROWS = range(len(METRICS))
Place = tuple[str, str]
"""A namespace and a channel."""


def growth_frame(rows: Sequence[GrowthRow]) -> pd.DataFrame:
    optional = ["stored_bytes", "page_bytes", "state_bytes", "largest_row_bytes"]
    return pd.DataFrame(rows, columns=GrowthRow._fields).astype(dict.fromkeys(optional, float))


class Pool(NamedTuple):
    """A pool is the many threads of a store, of which its growth rows give the mean."""

    threads: Floats
    """By turn, those that were read."""
    spread: float
    """The standard deviation of their totals, as a share of the mean for their length."""


@dataclass(frozen=True, eq=False)
class History:
    """A history is one case's measured threads, which may differ in length."""

    growth: pd.DataFrame
    """Its threads are numbered from 0 with no gap."""
    lengths: "np.ndarray"
    pool: Pool | None = None
    numbers: tuple[int, ...] = ()
    """Of its threads in growth.csv. In every case of a run, a number is the same conversation."""

    @classmethod
    def of(cls, growth: pd.DataFrame) -> Self:
        growth = growth.sort_values(["thread", "turn"], kind="stable", ignore_index=True)
        growth["thread"], numbers = pd.factorize(growth["thread"])
        return cls(growth, growth.groupby("thread")["turn"].max().to_numpy(), None, tuple(numbers))

    @property
    def turns(self) -> int:
        return int(self.lengths.max())

    @property
    def threads(self) -> Floats:
        """By turn, how many threads its figures rest on."""
        return self.pool.threads if self.pool else self.reached.sum(axis=0)

    @cached_property
    def reached(self) -> "np.ndarray":
        """[thread, turn]: whether the thread got that far."""
        return np.arange(self.turns) < self.lengths[:, None]

    @cached_property
    def places(self) -> dict[Place, pd.DataFrame]:
        groups = self.growth.groupby(["namespace", "channel"])
        return {(str(namespace), str(channel)): rows for (namespace, channel), rows in groups}

    def by_turn(self, column: str, rows: pd.DataFrame) -> Floats:
        """[thread, turn]: a column's sums over some of the rows."""
        sums = np.zeros(self.reached.shape)
        np.add.at(sums, (rows["thread"], rows["turn"] - 1), rows[column].fillna(0))
        return sums

    def added(self, rows: pd.DataFrame) -> Floats:
        """[metric, thread, turn]."""
        return np.stack([self.by_turn(metric, rows) for metric in METRICS])

    def mean(self, values: Floats) -> Floats:
        """For each turn, over the threads that got that far."""
        return np.asarray(values.sum(axis=-2) / self.reached.sum(axis=0))

    def of_longest(self, values: Floats) -> Floats:
        """For each turn, the mean of the longest threads, which has no jump where others end."""
        return np.asarray(values[..., self.lengths == self.turns, :].mean(axis=-2))

    def rows_of(self, places: Collection[Place]) -> pd.DataFrame:
        known = [self.places[place] for place in places if place in self.places]
        return pd.concat([self.growth.head(0), *known])

    def whole_values(self, places: Collection[Place]) -> pd.DataFrame:
        """The rows that hold these channels' values, as against writes to them."""
        rows = self.rows_of(places)
        return rows[rows["table"] != "writes"]

    @cached_property
    def states(self) -> dict[Place, Floats]:
        """[turn]: the size of each channel's value in the longest threads."""
        found = {}
        for place, rows in self.places.items():
            longest = self.lengths[rows["thread"]] == self.turns
            sizes = rows[longest].groupby("turn")["state_bytes"].mean().dropna()
            if len(sizes):
                turns = np.arange(1, self.turns + 1)
                # Only some turns are sized. The few after the last go on at the mean pace.
                pace = (sizes.iloc[-1] - sizes.iloc[0]) / max(sizes.index[-1] - sizes.index[0], 1)
                later = pace * np.maximum(turns - sizes.index[-1], 0)
                found[place] = np.maximum(np.interp(turns, sizes.index, sizes) + later, 0)
        return found
