"""Name what held a setup back, from the evidence in its row."""

from collections.abc import Mapping
from typing import Any

from packaging.version import Version

from ckptbench.backends import backend_named
from ckptbench.results.capacity_tables import CapacityRow

NONE, UNKNOWN = "none", "unknown"
LOCK, POOL, DATABASE, ONE_WRITER, CPU = "saver_lock", "pool", "database", "one_writer", "cpu"
FULL = 0.85
"""Python runs on one core at a time, and loses the rest of it in handing over between threads."""
MOST = 0.5
STALLED = 0.25
"""ckptbench's threads share no rows, so this much blocking can only come from outside."""
_CLEAR_GAIN = 1.15
"""Two runs of one setup differ by less than this."""


def limit_of(row: CapacityRow, has_one_writer: bool) -> str:
    """The CPU is judged first, since a thread that waits for it keeps its lock or connection."""
    if row.outcome == "served":
        return NONE
    cpu, lock, pool = row.cpu_share or 0, row.lock_share or 0, row.pool_share or 0
    in_database = (row.database_share or 0) > MOST
    if (row.blocked_share or 0) > STALLED:
        return DATABASE
    if cpu > FULL:
        return CPU
    if (row.machine_share or 0) > FULL and not row.busy:
        return DATABASE if in_database and cpu < MOST else CPU
    if max(lock, pool) > max(cpu, MOST):
        if lock > pool or lock > FULL:  # A lock that is always held keeps a pool of one in use.
            return ONE_WRITER if has_one_writer else LOCK
        return DATABASE if in_database else POOL
    if cpu > MOST:
        return CPU
    return DATABASE if (row.saver_share or 0) > MOST else UNKNOWN


def saver_that_lifts_lock(row: Mapping[Any, Any]) -> str | None:
    """The version to upgrade to, if the row's saver is limited by a lock that later ones drop."""
    first = backend_named(row["backend"]).unlocked_pool_from
    is_older = row["saver_version"] and Version(row["saver_version"]) < Version(first)
    return first if row["limit"] == LOCK and is_older else None


def helps(before: Mapping[Any, Any], after: Mapping[Any, Any]) -> bool:
    """Whether a change lifted the limit. Both are rows of capacity.csv, at one rate."""
    if after["errors"]:
        return False
    if after["turns_per_second"] > _CLEAR_GAIN * before["turns_per_second"]:
        return True
    quicker = after["restore_p95_ms"] * _CLEAR_GAIN < before["restore_p95_ms"]
    return bool(after["outcome"] == "served" and (quicker or before["outcome"] != "slow"))
