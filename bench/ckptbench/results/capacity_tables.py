"""The rows of capacity.csv, remedies.csv and turns.csv. See docs/capacity.md."""

from dataclasses import dataclass
from typing import NamedTuple

from ckptbench.results.tables import CaseColumns
from ckptbench.support.errors import Status


@dataclass(frozen=True, kw_only=True)
class CapacityRow(CaseColumns):
    """A capacity row is one setup at one offered rate."""

    pool: int
    processes: int
    rate: float | None = None
    turns_per_second: float | None = None
    turn_p50_ms: float | None = None
    turn_p95_ms: float | None = None
    restore_p50_ms: float | None = None
    restore_p95_ms: float | None = None
    commits_per_turn: float | None = None
    wal_bytes_per_second: float | None = None
    connections: int | None = None
    limit: str = ""
    outcome: str = ""
    """`served`, `behind`, `slow` or `errors`."""
    status: Status = "ok"
    detail: str = ""
    turns: int | None = None
    errors: int | None = None
    given_up: int | None = None
    verified_threads: int | None = None
    thread_turns_p50: float | None = None
    model_ms: float | None = None
    seconds: float | None = None
    cpu_share: float | None = None
    machine_share: float | None = None
    lock_share: float | None = None
    lock_wait_ms: float | None = None
    pool_share: float | None = None
    pool_wait_ms: float | None = None
    saver_share: float | None = None
    database_share: float | None = None
    blocked_share: float | None = None
    busy: int = 0
    setup: int = 1
    """Numbers the setups, so that a remedy and a turn can name theirs."""


@dataclass(frozen=True, kw_only=True)
class RemedyRow(CapacityRow):
    """A remedy row is a changed setup, at a rate that the one numbered `setup` did not serve."""

    change: str = ""
    options: str = ""
    """The change, as options of `capacity`."""
    condition: str = ""
    """Sentences on what the change costs, or needs besides."""


class OfferedTurnRow(NamedTuple):
    """A turn row is one measured turn. Its times count from when it was due."""

    setup: int
    rate: float
    due_seconds: float
    restore_ms: float
    turn_ms: float
    thread_turns: int | None
    error: str
