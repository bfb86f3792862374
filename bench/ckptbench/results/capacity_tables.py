"""The rows of capacity.csv, remedies.csv and turns.csv."""

from dataclasses import dataclass
from typing import NamedTuple

from ckptbench.results.tables import CaseColumns
from ckptbench.support.errors import Status


@dataclass(frozen=True, kw_only=True)
class CapacityRow(CaseColumns):
    """A capacity row is one setup at one offered rate."""

    pool: int
    """The connections in each process's pool."""
    processes: int
    """The processes that shared the load."""
    rate: float | None = None
    """The turns a second that were offered."""
    turns_per_second: float | None = None
    """Those done without error. For a setup that fell behind, over the time until it caught up."""
    turn_p50_ms: float | None = None
    """The median turn, from when it was due. Queued turns are not independent, so it has no
    interval."""
    turn_p95_ms: float | None = None
    """Likewise, the 95th percentile."""
    restore_p50_ms: float | None = None
    """The median restore, from when its turn was due."""
    restore_p95_ms: float | None = None
    """Likewise, the 95th percentile."""
    commits_per_turn: float | None = None
    """Write transactions."""
    wal_bytes_per_second: float | None = None
    """Postgres's WAL. On a given server it includes that of other databases."""
    connections: int | None = None
    """Those that were open."""
    limit: str = ""
    """`saver_lock`, `pool`, `database`, `one_writer` or `cpu`. It is `none` if the rate was served,
    and `unknown` if nothing was half used."""
    outcome: str = ""
    """`served`, `behind`, `slow` or `errors`."""
    status: Status = "ok"
    """As in summary.csv."""
    detail: str = ""
    """As in summary.csv. It also counts errors, such as "database is locked"."""
    turns: int | None = None
    """The turns that were measured."""
    errors: int | None = None
    """The turns that failed, warm-up included."""
    given_up: int | None = None
    """Turns that had not started 10 s after the load ended, or 3 s in a search. They count with the
    time that they had waited."""
    verified_threads: int | None = None
    """Those checked against their own writes, one in eight. A wrong state fails the setup."""
    thread_turns_p50: float | None = None
    """The median length of the measured turns' threads."""
    model_ms: float | None = None
    """How long each reply of the model took."""
    seconds: float | None = None
    """How long the rate was measured."""
    cpu_share: float | None = None
    """The share of one core that the busiest process used."""
    machine_share: float | None = None
    """The share of all cores that anyone used."""
    lock_share: float | None = None
    """The share of the time in which the saver's lock was held."""
    lock_wait_ms: float | None = None
    """How long a turn's calls waited for that lock in all."""
    pool_share: float | None = None
    """How much of the pool was in use."""
    pool_wait_ms: float | None = None
    """How long a turn's calls waited for a connection in all."""
    saver_share: float | None = None
    """The share of the turns' time that was spent in the saver."""
    database_share: float | None = None
    """Of the connections' time in use, the share that was spent in the server."""
    blocked_share: float | None = None
    """Of the same time, the share in which they were blocked there."""
    busy: int = 0
    """1 if other processes competed for the CPU."""
    setup: int = 1
    """Numbers the setups, so that a remedy and a turn can name theirs."""


@dataclass(frozen=True, kw_only=True)
class RemedyRow(CapacityRow):
    """A remedy row is a changed setup, at a rate that the one numbered `setup` did not serve."""

    change: str = ""
    """The change in words."""
    options: str = ""
    """The change, as options of `capacity`."""
    condition: str = ""
    """Sentences on what the change costs, or needs besides."""


class OfferedTurnRow(NamedTuple):
    """A turn row is one measured turn. Its times count from when it was due."""

    setup: int
    """As in capacity.csv."""
    rate: float
    """The rate that was offered."""
    due_seconds: float
    """When it was due, from the start of the measuring."""
    restore_ms: float
    """Until its restore had ended."""
    turn_ms: float
    """Until the whole turn had."""
    thread_turns: int | None
    """The length of its thread."""
    error: str
    """What it raised, if anything."""
