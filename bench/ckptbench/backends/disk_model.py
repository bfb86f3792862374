"""What rows take on disk as part of a large store: headers, page slack and indexes included.

A lone thread's own files are rounded up to whole pages in each table and index, and its
indexes fill in one ascending run. Neither holds among many threads, so forecasts use this.
"""

import bisect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ckptbench.model.rows import Row

Sizes = NDArray[np.int64]
Costs = NDArray[np.float64]

_SLACK_SAMPLE = 4000


class Written(NamedTuple):
    """Written is what some new threads put into a store."""

    disk_bytes: float
    stored_bytes: float
    rows: float
    turns: float
    wal_bytes: float | None
    """What writing them logged, if that was measured."""


class Logged(NamedTuple):
    """Logged is the WAL of some threads' whole life."""

    usual: float
    high: float
    assumption: str
    """A sentence on the server's settings that the figures rest on."""


class WritingOrder(NamedTuple):
    """A writing order is what a model assumes of which rows lie side by side."""

    assumption: str
    """A sentence."""
    at_most: float
    """The times as much disk that another order may take."""


WalModel = Callable[[Written, bool, Mapping[str, str]], Logged]
"""From what was written, whether it is later deleted, and the server's settings."""


@dataclass(frozen=True)
class DiskModel:
    """A disk model says what a backend's rows take, and how its files behave over time."""

    table_bytes: Callable[[Sizes, Sizes, Sizes], Costs]
    """For each row of one table, from its stored bytes, its other columns and its index key."""
    marginal: float
    """Disk bytes for each further stored byte of a large value."""
    empty_bytes: int
    """What a store takes beside its rows."""
    dead_share: float = 0.0
    """The share of a table that deleted rows reach before their space is reused."""
    wal: WalModel | None = None
    """None unless it keeps a log that grows with all that is written."""
    logged: float = 0.0
    """Bytes of that log for each further disk byte of a large value."""
    logged_by_commit: int = 0
    order: WritingOrder | None = None
    """None unless rows are compressed together, so that what one takes depends on the others."""


def page_bytes(model: DiskModel | None, rows: Sequence[Row]) -> Costs:
    """For each row, given in the order written. Zeros for a backend that has no pages."""
    costs = np.zeros(len(rows))
    if model:
        stored = np.array([row.stored or 0 for row in rows], np.int64)
        keys = np.array([row.key_bytes for row in rows], np.int64)
        indexed = np.array([row.index_bytes for row in rows], np.int64)
        tables = [row.table for row in rows]
        for table in set(tables):
            own = np.array([each == table for each in tables])
            costs[own] = model.table_bytes(stored[own], keys[own], indexed[own])
    return costs


def page_slack(sizes: Sizes, page: int, header: int, reuse: bool) -> float:
    """Page bytes for each byte of these items. With `reuse`, earlier pages' gaps are filled."""
    items = sizes[:_SLACK_SAMPLE].tolist()
    gaps: list[int] = []
    free = pages = 0
    for size in items:
        if size > free:
            if reuse:
                bisect.insort(gaps, free)
            fits = bisect.bisect_left(gaps, size)
            free, pages = (
                (gaps.pop(fits), pages) if fits < len(gaps) else (page - header, pages + 1)
            )
        free -= size
    return float((pages * page - free) / sum(items)) if items else 1.0
