"""What a worker reports while it grows a thread."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from ckptbench.model.finding import Finding
from ckptbench.model.rows import Row
from ckptbench.model.store_figures import Written
from ckptbench.model.unwritten import Unwritten
from ckptbench.model.usage import Usage


@dataclass
class Turn:
    """A turn is what one input did to one thread. Counters are by namespace kind and channel."""

    updates: Counter[tuple[str, str]] = field(default_factory=Counter)
    snapshots: Counter[tuple[str, str]] = field(default_factory=Counter)
    steps: int = 0
    """Supersteps of the root graph."""
    state: dict[tuple[str, str], int] = field(default_factory=dict)
    """The serialized size of each channel's value, on some turns."""
    rows: list[Row] = field(default_factory=list)
    """Only where the host cannot read the store."""
    dropped: list[Row] = field(default_factory=list)
    """Of those and earlier ones, the rows that the saver no longer keeps."""
    store_bytes: int | None = None
    """What a factory's store has gained by its own size function, on some turns."""
    payloads: dict[tuple[object, ...], bytes] = field(default_factory=dict)
    """Of those rows' writes, by their full keys."""
    fault: str | None = None
    """The first wrong state that this thread has shown."""
    nodes: dict[str, str] = field(default_factory=dict)
    """The node of each task, by the task's id."""
    unwritten: list[Unwritten] = field(default_factory=list)
    merged_commits: int = 0
    """So far, how many fewer commits a store has had whose writes are sent together."""


class Timing(NamedTuple):
    """A timing is one timed call, with the writes that it replayed if it is a delta restore."""

    metric: str
    ms: float
    replayed: int | None = None


@dataclass(frozen=True)
class Channel:
    """A channel is one part of the root graph's state at a turn count, summed over threads."""

    name: str
    kind: str
    """`plain`, `delta`, `transcript`, or `value` where there is no reducer."""
    snapshot_frequency: int | None
    state_bytes: int
    value_type: str
    batch_reducer: str
    """Python source for its reducer in the form that DeltaChannel takes."""
    digest: str


@dataclass(frozen=True)
class Milestone:
    """A milestone is the state of a case's threads at a turn count."""

    state_bytes: int
    channels: tuple[Channel, ...]
    fault: str | None
    edited: tuple[str, ...]
    """Channels that the graph changes other than by its writes."""
    changes: dict[str, str]
    """By channel, how the serializer changes its value."""
    coverage: "Coverage"
    store_bytes: int | None = None
    """What a factory's store has gained, by its own size function."""


@dataclass
class Coverage:
    """Coverage is what the turns of a case reached. A name with no calls never ran."""

    nodes: Counter[str] = field(default_factory=Counter)
    usage: Usage = field(default_factory=Usage)
    skipped: list[Finding] = field(default_factory=list)
    """Work that was cut short, and how to supply it. Any at all makes the case `incomplete`."""
    written: list[list[Written]] = field(default_factory=list)
    """By thread and turn, where the profile has a store to hold that against."""

    @property
    def tools(self) -> dict[str, int]:
        return {n: self.usage.calls[n] for n in sorted(self.usage.tools | self.usage.calls.keys())}


@dataclass(frozen=True)
class Expected:
    """An expectation is the state that a thread must restore, serialized."""

    thread: int
    graph: str
    """Empty for the root graph, or the name of a subgraph."""
    namespace: str
    checkpoint: str | None
    values: tuple[str, bytes]
