"""Sums over threads. Those of several batches add up, and a sample's carry their variance."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from ckptbench.model.cleanup_policy import Reason
from ckptbench.model.rows import Row
from ckptbench.results.inspect_tables import ThreadRow
from ckptbench.support.errors import InputError

TODAY = ""
"""In place of a change: the store as it is."""
CleanupKind = Literal["history", "old turns", "links", "idle", "orphans"]
Trait = Literal[
    "any", "delta", "pruned", "broken", "paused", "at exit", "relinked", "subgraph memory"
]
_LARGEST_ROWS = 20
_MOST_UNREAD = 0.2
"""With more of a table unread, the totals and causes would describe some other store."""
_HALF_INTERVAL = 2.045
"""Standard errors in half of a 95% interval: Student's t for the smallest sample, of 30."""


class ChannelKey(NamedTuple):
    """A channel key names one channel's bytes in one table and one kind of namespace."""

    channel: str
    table: str
    namespace: str


def _amounts() -> Any:
    return field(default_factory=lambda: defaultdict(float))


@dataclass
class _Addable:
    def add(self, other: Any, weight: float = 1) -> None:
        for name, mine in vars(self).items():
            if isinstance(mine, _Addable):
                mine.add(getattr(other, name), weight)
            else:
                for key, amount in getattr(other, name).items():
                    mine[key] += weight * amount


@dataclass
class TurnSums(_Addable):
    """Turn sums say, by a turn's number, what it added and how many threads end with it."""

    ending: dict[int, float] = _amounts()
    logical: dict[int, float] = _amounts()
    stored: dict[int, float] = _amounts()
    rows: dict[int, float] = _amounts()


@dataclass
class Estimates(_Addable):
    """Estimates are the bytes, by change or by channel, for which a sample gives an interval."""

    logical: dict[str, float] = _amounts()
    disk: dict[str, float] = _amounts()
    channels: dict[ChannelKey, float] = _amounts()

    def squared_distance(self, other: "Estimates") -> "Estimates":
        distance = Estimates()
        distance.add(self)
        distance.add(other, -1)
        for amounts in vars(distance).values():
            amounts.update({key: amount**2 for key, amount in amounts.items()})
        return distance


@dataclass
class Sums(_Addable):
    """Sums are the amounts that add up over threads. Bytes are logical unless named otherwise."""

    bytes: Estimates = field(default_factory=Estimates)
    turns: TurnSums = field(default_factory=TurnSums)
    lone_turns: TurnSums = field(default_factory=TurnSums)
    """Of threads with one turn in one checkpoint, which either `exit` or a prune may have left."""
    rows: dict[str, float] = _amounts()
    """By table, as are the next three."""
    stored: dict[str, float] = _amounts()
    lost_rows: dict[str, float] = _amounts()
    damaged_rows: dict[str, float] = _amounts()
    threads: dict[Trait, float] = _amounts()
    freed: dict[CleanupKind, float] = _amounts()
    """What each of the usual cleanups would delete."""
    day_bytes: dict[int, float] = _amounts()
    day_threads: dict[int, float] = _amounts()
    group_bytes: dict[tuple[str, str], float] = _amounts()
    group_threads: dict[tuple[str, str], float] = _amounts()
    reduced: dict[str, float] = _amounts()
    """By channel, the threads in which it has a reducer."""
    untold: dict[tuple[str, str], float] = _amounts()
    """By change and reason, the bytes of threads whose rows cannot tell its effect."""
    spared: dict[tuple[str, Reason], float] = _amounts()
    """By change and reason, the threads that its cleanup would spare."""


@dataclass
class StoreTotals:
    """Store totals are all that was counted in some threads of a store."""

    sums: Sums = field(default_factory=Sums)
    variances: Estimates = field(default_factory=Estimates)
    sampled: bool = False
    threads: list[ThreadRow] = field(default_factory=list)
    weights: dict[str, float] = field(default_factory=dict)
    """In a sample, how many threads each of those stands for."""
    lone_threads: set[str] = field(default_factory=set)
    largest: list[Row] = field(default_factory=list)

    def add(self, other: "StoreTotals", weight: float = 1) -> None:
        self.sums.add(other.sums, weight)
        self.variances.add(other.variances)
        self.sampled |= other.sampled or weight > 1
        self.threads += other.threads
        self.weights |= other.weights
        if weight > 1:
            self.weights |= dict.fromkeys((row.thread_id for row in other.threads), weight)
        self.lone_threads |= other.lone_threads
        self.largest = largest([*self.largest, *other.largest])

    def take_changes(self, other: "StoreTotals") -> None:
        """The forecasts of changes that were sized apart, on a sample of its own."""
        self.sums.add(other.sums)
        self.variances.add(other.variances)

    def settle_lone_threads(self) -> None:
        """They count as pruned if the saver's `prune` has been here, and `exit` has not."""
        threads = self.sums.threads
        if not threads["relinked"] or threads["at exit"]:
            self.sums.turns.add(self.sums.lone_turns)
            return
        threads["pruned"] += sum(self.sums.lone_turns.ending.values())
        self.threads = [
            row._replace(turns=None, whole=0) if row.thread_id in self.lone_threads else row
            for row in self.threads
        ]

    def require_mostly_read(self) -> None:
        for table in sorted({*self.sums.lost_rows, *self.sums.damaged_rows}):
            lost = self.sums.lost_rows[table]
            unread, rows = lost + self.sums.damaged_rows[table], lost + self.sums.rows.get(table, 0)
            if unread > _MOST_UNREAD * rows:
                raise InputError(
                    f"{unread:,.0f} of the store's {rows:,.0f} {table} cannot be read, so its "
                    "figures would mislead. It is corrupt, or its saver has a format of its own"
                )

    def margin(self, variance: float) -> int | None:
        """Half of a 95% interval, or None where every thread was read."""
        return round(_HALF_INTERVAL * float(variance**0.5)) if self.sampled or variance else None


def largest(rows: Iterable[Row]) -> list[Row]:
    """Of rows as a reader gives them, which have stored bytes."""
    return heapq.nlargest(_LARGEST_ROWS, rows, key=attrgetter("stored"))
