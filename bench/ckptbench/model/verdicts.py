"""What passes between the host and a worker that runs checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ckptbench.model.jobs import Address
from ckptbench.model.source import Source

UPGRADE, ROLLBACK = "upgrade", "rollback"
REHEARSED = {
    UPGRADE: "Threads that OLD left finished or paused keep their state under NEW, and go on.",
    ROLLBACK: "Threads that NEW went on with or started keep their state under OLD, and go on.",
}
"""The checks that need two sides, with what it means to pass each."""


@dataclass(frozen=True)
class Site:
    """A site is the backend and the scratch store on which checks run."""

    backend: str
    factory: Source | None
    address: Address


@dataclass(frozen=True)
class DeltaVerdict:
    """A delta verdict is how a saver that does not come with LangGraph did in the delta checks."""

    backend: str
    release: str
    failed: str
    """The first check that it failed, or nothing."""


class Verdict(NamedTuple):
    """A verdict is the outcome of one check."""

    check: str
    status: str
    detail: str = ""


class Fault(NamedTuple):
    """A fault is a change to state that went wrong, with the shortest steps that show it."""

    delivery: str
    change: str
    steps: int
    story: str


class Delivered(NamedTuple):
    """What is delivered is the outcome of trying each change to state by one delivery."""

    faults: list[Fault]
    passed: list[str]
    lacking: list[str]
    """The changes that this release does not have."""
    differing: dict[str, str]
    """How delta differs by design, in the rest."""


@dataclass(frozen=True)
class Catalogue:
    """A catalogue is the list of the checks, deliveries and changes that a worker can run."""

    checks: dict[str, "NamedCheck"]
    deliveries: dict[str, str]
    changes: dict[str, str]


class NamedCheck(NamedTuple):
    """A named check is described by what passing it means, and by the seconds that it may take."""

    meaning: str
    seconds: float


class LeftThread(NamedTuple):
    """A left thread is what one process knows of a thread, for another that takes it up."""

    seed: int
    snapshots: bool = False
    """Whether its delta channels are made to take snapshots, which they otherwise do only late."""
    stopped: bool = False
    """Whether ckptbench stopped its run between two steps, as a deployment may."""
    thread_id: str = ""
    runs: int = 0
    heads: tuple[str, ...] = ()
    """The last checkpoint of each whole turn."""
    paused_at: str = ""
    """A checkpoint, unless it is finished."""
    waits: tuple[str, ...] = ()
    """The nodes that are then still to run."""
    shown: frozenset[str] = frozenset()
    """What `get_state` says of the pause."""
    states: bytes = b""
    """What its last run held in memory. Only workers read it."""


class Break(NamedTuple):
    """A break is the first thing that went wrong with a thread that was taken up."""

    thread: LeftThread
    what: str
    """The rest of a sentence that starts with the thread."""


class Visit(NamedTuple):
    """A visit is what one process did with a store's threads."""

    threads: Sequence[LeftThread]
    """Those that it went on with or started, and left sound."""
    breaks: Sequence[Break]
    cut_short: str
    """Sentences on the work that was not done."""
