"""Name what held a setup back, from the evidence in its row."""

from collections.abc import Mapping
from typing import Any

from ckptbench.report.naming import percent
from ckptbench.results.capacity_tables import CapacityRow
from ckptbench.support.units import format_ms

NONE, UNKNOWN = "none", "unknown"
LOCK, POOL, DATABASE, ONE_WRITER, CPU = "saver_lock", "pool", "database", "one_writer", "cpu"
TITLES = {
    NONE: "",
    UNKNOWN: "not known",
    LOCK: "the saver's lock",
    POOL: "the pool",
    DATABASE: "the database",
    ONE_WRITER: "the one writer",
    CPU: "the generator's CPU",
}
_FULL = 0.85
"""Python runs on one core at a time, and loses the rest of it in handing over between threads."""
_MOST = 0.5
_STALLED = 0.25
"""ckptbench's threads share no rows, so this much blocking can only come from outside."""


def limit_of(row: CapacityRow, has_one_writer: bool) -> str:
    """The CPU is judged first, since a thread that waits for it keeps its lock or connection."""
    if row.outcome == "served":
        return NONE
    cpu, lock, pool = row.cpu_share or 0, row.lock_share or 0, row.pool_share or 0
    in_database = (row.database_share or 0) > _MOST
    if (row.blocked_share or 0) > _STALLED:
        return DATABASE
    if cpu > _FULL:
        return CPU
    if (row.machine_share or 0) > _FULL and not row.busy:
        return DATABASE if in_database and cpu < _MOST else CPU
    if max(lock, pool) > max(cpu, _MOST):
        if lock > pool or lock > _FULL:  # A lock that is always held keeps a pool of one in use.
            return ONE_WRITER if has_one_writer else LOCK
        return DATABASE if in_database else POOL
    if cpu > _MOST:
        return CPU
    return DATABASE if (row.saver_share or 0) > _MOST else UNKNOWN


def evidence(row: Mapping[Any, Any], database: str) -> str:
    """The sentences that name the limit of a row of capacity.csv. `database` is its title."""
    if row["limit"] == LOCK:
        unused = f", so its pool of {row['pool']} goes unused" if row["pool"] > 1 else ""
        return (
            f"The limit is the saver's lock, which admits one call at a time{unused}. It was held "
            f"{percent(row['lock_share'])} of the time, and a turn's calls waited "
            f"{format_ms(row['lock_wait_ms'])} for it."
        )
    if row["limit"] == ONE_WRITER:
        return (
            f"The limit is {database}'s one writer. A process was writing, reading or waiting for "
            f"the file {percent(row['lock_share'])} of the time."
        )
    if row["limit"] == POOL:
        return (
            f"The limit is the pool of {row['pool']}. It was {percent(row['pool_share'])} in use, "
            f"and a turn's calls waited {format_ms(row['pool_wait_ms'])} for a connection."
        )
    if row["limit"] == CPU:
        machine = row["machine_share"] > _FULL and not row["busy"]
        return (
            "The limit is the load generator's own CPU, so for the store this figure is a lower "
            f"bound. Its busiest process used {percent(row['cpu_share'])} of a core"
            + (f", and the machine {percent(row['machine_share'])} of all." if machine else ".")
        )
    if row["limit"] == DATABASE:
        return f"The limit is the database. {_in_database(row)}"
    return "No limit can be named, as neither the CPU, the saver's lock nor the pool was half used."


def _in_database(row: Mapping[Any, Any]) -> str:
    if row["blocked_share"] > _STALLED:
        return (
            "Statements stood still on its locks, or it did not answer, for "
            f"{percent(row['blocked_share'])} of their time."
        )
    if row["database_share"] > _MOST:
        return f"Calls spent {percent(row['database_share'])} of their time inside the server."
    return f"Turns spent {percent(row['saver_share'])} of their time in the saver's calls."
