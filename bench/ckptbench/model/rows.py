"""The rows of a store, sized, and the names of their parts."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

SENDS = "__pregel_tasks"
"""The channel that holds `Send` payloads."""
INPUT = "__start__"
"""The channel that holds a graph's input, until its first step."""
WHOLE_STATE = "__root__"
"""The one channel of a graph whose state has no fields, such as a list of messages."""
INPUT_NODE = "(input)"
"""Stands for a node, where it is the input that wrote something."""
INTERRUPT, RESUME, ERROR = "__interrupt__", "__resume__", "__error__"
"""The channels of the writes by which a task records that it paused, went on or failed."""
# Bytes of a row that belong to no channel of the state.
STRUCTURE = "(checkpoint)"
METADATA = "(metadata)"
ROUTING = "(routing)"
UNREADABLE = "(unreadable)"
"""A checkpoint that is encrypted or pickled, so that its channels cannot be told apart."""
INLINE_JSON = "jsonb"
"""The type of a checkpoint whose simple values are JSON, and whose others are in blobs."""


class Facts(NamedTuple):
    """Facts are what a checkpoint says of itself, none of which is conversation content."""

    parent: str | None
    source: str | None = None
    step: int | None = None
    counters: dict[str, list[int]] | None = None
    """For each delta channel, the updates and supersteps since its last snapshot."""
    versions: dict[str, Any] | None = None
    """Of its channels. None where the checkpoint cannot be read."""
    start: Any = None
    """The version of the last input that the graph took in."""
    resumed: int | None = None
    """Changes whenever the thread is resumed."""
    time: str | None = None
    damaged: bool = False
    format: int | None = None
    updated: Sequence[str] | None = None
    """The channels that its step gave a value."""
    called_from: str | None = None
    """In a subgraph, the root graph's checkpoint."""
    group: tuple[str, str] | None = None
    """The first key of those asked for that its metadata has, and that key's value."""
    nulls: Sequence[str] = ()
    """The channels that hold None, where the row's parts leave them out."""
    flags: Sequence[str] = ()
    """Likewise for those that hold `true`, which may stand for a snapshot in a blob."""


class Row(NamedTuple):
    """A row is one checkpoint, blob or write of a store, sized."""

    table: str
    """`checkpoints`, `blobs` or `writes`."""
    thread: str
    namespace: str
    key: tuple[Any, ...]
    """The rest of the primary key: (id), (channel, version) or (checkpoint, task, index)."""
    parts: tuple[tuple[str, int], ...]
    """Uncompressed payload bytes by channel."""
    stored: int | None = None
    """Payload bytes after the database's compression."""
    key_bytes: int = 0
    """The other columns: ids, names and versions."""
    index_bytes: int = 0
    mark: int = 0
    """Rises with the order in which rows were written, in a store that shows it."""
    type: str | None = None
    facts: Facts | None = None

    @property
    def logical(self) -> int:
        total = 0
        for _, size in self.parts:  # A loop takes half the time of `sum` for so few.
            total += size
        return total

    @property
    def channel(self) -> str:
        """Of a blob or a write."""
        [(name, _)] = self.parts
        return name

    @property
    def checkpoint_id(self) -> Any:
        """Of a checkpoint or a write."""
        return self.key[0]

    @property
    def full_key(self) -> tuple[Any, ...]:
        return self.thread, self.namespace, *self.key


# From a tuple of all the fields, in half the time of the constructors. Readers make millions.
make_row: Callable[[tuple[Any, ...]], Row] = functools.partial(tuple.__new__, Row)
make_facts: Callable[[tuple[Any, ...]], Facts] = functools.partial(tuple.__new__, Facts)


def logical_bytes(rows: Iterable[Row]) -> int:
    return sum([size for row in rows for _, size in row.parts])


def namespace_kind(namespace: str) -> str:
    """`research:<task id>|search:<task id>` as `research|search`: one name for all its calls."""
    return "|".join(part.partition(":")[0] for part in namespace.split("|"))


def qualified(graph: str, name: str) -> str:
    """A subgraph's node or channel as `subgraph/name`."""
    return f"{graph}/{name}" if graph else name


@functools.lru_cache(maxsize=4096)
def is_state(channel: str) -> bool:
    """Whether it is a channel of the app's state, and not one of LangGraph's own."""
    own = ("(", "__", "branch:", "join:", "start:")
    return channel == WHOLE_STATE or not channel.startswith(own)


@functools.lru_cache(maxsize=4096)
def is_overhead(channel: str) -> bool:
    """Whether its bytes are LangGraph's own records, with nothing of the app's in them."""
    own = (STRUCTURE, METADATA, ROUTING, "branch:", "join:", "start:", "__no_writes__")
    return channel.startswith(own)


def channel_kind(channel: str) -> str:
    """One name for all the channels that only say which node runs next."""
    return ROUTING if channel.startswith(("branch:", "join:")) else channel
