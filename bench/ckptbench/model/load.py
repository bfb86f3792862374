"""A load's limits, and what the host and a worker tell each other while a store is under one."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

LEAST_RATE, MOST_RATE = 0.01, 10_000
MOST_POOL, MOST_PROCESSES = 256, 64
USUAL_LENGTHS = "median=6,p99=30,max=100"
USUAL_MODEL_SECONDS = 0.5
LARGER_EXECUTOR = "Make sync nodes async, or give them more threads with `set_default_executor`."
"""What production needs if a load had an `executor_overrun`."""


class LiveThread(NamedTuple):
    """A live thread is one that is part of the way through its turns when the load begins."""

    played: int
    length: int


@dataclass(frozen=True)
class Offer:
    """An offer is the turns that one worker must start, whatever becomes of the earlier ones."""

    start: float
    """On `time.monotonic`, which all processes share. The other times are seconds after it."""
    due: tuple[float, ...]
    measured_from: float
    measured_to: float
    give_up_at: float
    """A turn that has not been started by then never is."""


class TurnTimes(NamedTuple):
    """Turn times say when one turn was due, had its thread restored, and ended."""

    due: float
    restored: float
    ended: float
    thread_turns: int | None
    """How long its thread was. None if the turn was given up, at the moment that `ended` holds."""
    error: str = ""


class Meters(NamedTuple):
    """Meters are the seconds that one worker has spent on each thing, summed over its threads."""

    elapsed: float = 0.0
    cpu: float = 0.0
    in_turns: float = 0.0
    in_saver: float = 0.0
    lock_held: float = 0.0
    lock_awaited: float = 0.0
    pool_held: float = 0.0
    pool_awaited: float = 0.0

    @classmethod
    def total(cls, each: Iterable["Meters"]) -> "Meters":
        return cls(*map(sum, zip(*each, strict=True)))

    def since(self, earlier: "Meters") -> "Meters":
        return Meters(*(now - then for now, then in zip(self, earlier, strict=True)))


@dataclass(frozen=True)
class Played:
    """What was played is one worker's account of an offer."""

    turns: list[TurnTimes]
    while_measured: Meters
    throughout: Meters
    saver_writes: int
    """Calls of `put` and `put_writes`, throughout."""
    executor_overrun: bool
    """Whether more sync nodes ran at once than asyncio's default executor would have allowed."""


@dataclass
class MachineUse:
    """A machine's use is the verdict on a period of load, with how much CPU there was to spare."""

    busy: bool = False
    """Whether other processes competed for the CPU."""
    all_cores: float | None = None
    """The share of them that was used, by anyone."""
    own_process: float = 0.0
    """The share of one core that this process used."""
