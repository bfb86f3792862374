"""Put each byte of a thread in exactly one class, by channel and node.

A write is compared with what its channel held. A stored value is then explained by the writes that
led to it, so the many copies of a long history are sized and need not be fetched.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ckptbench.analysis.store.accounting.contents import (
    SMALL,
    Content,
    Payloads,
    contents_of,
    shared_bytes,
)
from ckptbench.analysis.store.accounting.items import HeldItems, Met, Origins, Place
from ckptbench.analysis.store.pauses import next_nodes
from ckptbench.analysis.store.thread import Checkpoint, Thread, task_of
from ckptbench.model.rows import (
    INPUT,
    INPUT_NODE,
    SENDS,
    UNREADABLE,
    Row,
    channel_kind,
    is_overhead,
    is_state,
    namespace_kind,
    qualified,
)

Kind = Literal["new", "history", "unchanged", "written back", "copy", "overhead", "unknown"]
Tally = Literal[
    "large", "in inputs", "repeated in inputs", "in sends", "history in writes", "added",
    "added from a history",
]  # fmt: skip
LARGE = 10_000
"""A write that brings so many new bytes is worth keeping outside the state."""
_USUAL_HISTORY = "messages"
_APPENDED = 0.9
"""A value that holds this share of the one before it was appended to."""


class Entry(NamedTuple):
    """An entry names some bytes of a breakdown. The node is the one that wrote them."""

    namespace: str
    channel: str
    node: str
    kind: Kind


@dataclass
class Breakdown:
    """A breakdown is one thread's bytes by class."""

    thread: Thread
    classes: Counter[Entry] = field(default_factory=Counter)
    """They add up to the thread's logical bytes."""
    tallies: Counter[tuple[Tally, str]] = field(default_factory=Counter)
    """By channel, bytes that some remedy would remove. They overlap the classes and each other."""
    repeats: dict[int, int] = field(default_factory=dict)
    """By a write's `id`, its bytes that changed nothing."""
    resaved: set[tuple[Checkpoint, str]] = field(default_factory=set)
    """The channels that got a new version of the same value, and where."""


class _Split(NamedTuple):
    """A split divides one write or value. What it does not name is new, or else not known."""

    size: int
    node: str
    content: Content | None = None
    repeated: int = 0
    history: int = 0
    copied: int = 0
    large: int = 0
    """Of the new bytes."""
    is_known: bool = True

    @property
    def added(self) -> int:
        return self.size - self.repeated - self.history


class _Value(NamedTuple):
    """A value is what a channel holds at a checkpoint, whether or not it was stored there."""

    size: int = 0
    node: str = ""
    content: Content | None = None
    copied: float = 0
    """The share of it that came from elsewhere."""
    large: float = 0
    """The share of it that came in large writes."""


_EMPTY = _Value()


def breakdown_of(
    thread: Thread, payloads: Payloads, reduced: Collection[str], nodes: Mapping[str, str]
) -> Breakdown:
    """`reduced` channels have a reducer. `nodes` are by task id, where they are known."""
    classifier = _Classifier(thread, contents_of(thread, payloads), reduced, nodes)
    # The root graph comes first, since what it holds is the original and a subgraph's the copy.
    for checkpoint in sorted(thread.checkpoints, key=lambda each: bool(each.namespace)):
        classifier.take(checkpoint)
    for row in thread.orphans:
        for name, size in row.parts:
            classifier.add(row.namespace, name, "", "unknown", size)
    return classifier.breakdown


class _Classifier:
    """A classifier goes through a thread's checkpoints, each after its parent."""

    def __init__(
        self,
        thread: Thread,
        contents: Mapping[tuple[int, str], Content],
        reduced: Collection[str],
        nodes: Mapping[str, str],
    ) -> None:
        self.breakdown = Breakdown(thread)
        self._thread, self._contents, self._reduced, self._nodes = thread, contents, reduced, nodes
        self._children = {each.parent: each for each in reversed(thread.checkpoints)}
        self._graphs = {namespace: namespace_kind(namespace) for namespace in thread.heads}
        self._values: dict[Checkpoint | None, dict[str, _Value]] = {None: {}}
        self._writes: dict[Checkpoint | None, dict[str, list[_Split]]] = {None: {}}
        self._latest: dict[str, Checkpoint] = {}
        self._items: dict[str, dict[str, HeldItems]] = {}
        self._origins = Origins()
        self._appended: set[str] = set()

    def add(self, namespace: str, channel: str, node: str, kind: Kind, size: int) -> None:
        if size:
            graph = self._graphs.get(namespace) or namespace_kind(namespace)
            self.breakdown.classes[Entry(graph, channel_kind(channel), node, kind)] += size

    def take(self, checkpoint: Checkpoint) -> None:
        namespace, parent = checkpoint.namespace, checkpoint.parent
        if parent is None or parent is not self._latest.get(namespace):  # It may be a fork.
            self._items[namespace] = defaultdict(HeldItems)
        self._latest[namespace] = checkpoint
        self._values[checkpoint] = self._take_values(checkpoint)
        self._writes[checkpoint] = self._take_writes(checkpoint)

    def _take_values(self, at: Checkpoint) -> dict[str, _Value]:
        before, writes = self._values[at.parent], self._writes[at.parent]
        values, stored = dict(before), set()
        for row in (at.row, *at.blobs):
            for name, size in row.parts:
                if name == UNREADABLE or is_overhead(name):
                    kind: Kind = "unknown" if name == UNREADABLE else "overhead"
                    self.add(at.namespace, name, "", kind, size)
                elif name == INPUT:  # The input is saved whole, and then written to its channels.
                    self.add(at.namespace, name, INPUT_NODE, "copy", size)
                elif size:
                    held = before.get(name, _EMPTY)
                    split, kind = self._explained(at, row, name, size, held)
                    values[name] = self._add_split(at.namespace, name, split, held, kind)
                    stored.add(name)
                    if split.repeated and at.changed(name):
                        self.breakdown.resaved.add((at, name))
        for name in writes.keys() - stored:  # A delta channel, or one that is not kept.
            held = before.get(name, _EMPTY)
            size = held.size + sum(each.added for each in writes[name])
            values[name] = self._after(at.namespace, name, _merged(size, writes[name], held), held)
            if _change_nothing(writes[name]) and at.changed(name):
                self.breakdown.resaved.add((at, name))
        return values

    def _explained(
        self, at: Checkpoint, row: Row, name: str, size: int, held: _Value
    ) -> tuple[_Split, Kind]:
        """A stored value, with the class of its repeated bytes."""
        writes = self._writes[at.parent].get(name)
        if held.size and not at.changed(name):
            return _Split(size, held.node, held.content, repeated=size), "unchanged"
        if not writes:
            split = self._compared(at, row, name, size, held, "")
            if split.history >= _APPENDED * held.size > 0 and size > held.size:
                self._appended.add(name)
            if not split.is_known and (name in self._reduced or name in self._appended):
                split = _Split(size, "", history=min(size, held.size))
            # A checkpoint that holds its values would hold this one whether written or not.
            return split, "unchanged" if row is at.row else "written back"
        if _change_nothing(writes):
            kind: Kind = "history" if self._is_delta(at, name) else "written back"
            return _Split(size, writes[0].node, held.content, repeated=size), kind
        if name in self._reduced or name == SENDS:
            return _merged(size, writes, held if name != SENDS else _EMPTY), "history"
        write = min(writes, key=lambda each: abs(each.size - size))
        history, copied = (
            min(n, n * size // (write.size or 1)) for n in (write.history, write.copied)
        )
        large = min(write.large, size - history - copied)
        return write._replace(
            size=size, repeated=0, history=history, copied=copied, large=large
        ), "history"

    def _is_delta(self, at: Checkpoint, name: str) -> bool:
        return any(name in (each.facts.counters or ()) for each in (at, at.parent or at))

    def _take_writes(self, at: Checkpoint) -> dict[str, list[_Split]]:
        rows: dict[str, list[Row]] = defaultdict(list)
        for row in at.writes:
            if is_overhead(row.channel):
                self.add(at.namespace, row.channel, "", "overhead", row.logical)
            else:
                rows[row.channel].append(row)
        found, tallies = {}, self.breakdown.tallies
        for name in sorted(rows, key=self._as_home):
            held = self._values[at].get(name, _EMPTY) if name != SENDS else _EMPTY
            if name in self._reduced:
                found[name] = self._reduced_writes(at, name, rows[name], held)
            else:
                found[name] = [
                    self._compared(at, row, name, row.logical, held, self._node(at, row))
                    for row in rows[name]
                ]
            for row, split in zip(rows[name], found[name], strict=True):
                self._add_split(at.namespace, name, split, held, "written back")
                copies = 2 if at.facts.source == "input" else 1
                tallies["history in writes", name] += copies * split.history
                if copies == 2:
                    tallies["in inputs", name] += split.size
                    tallies["repeated in inputs", name] += split.repeated
                    tallies["large", name] += split.large
                if split.repeated:
                    self.breakdown.repeats[id(row)] = split.repeated
        return found

    def _as_home(self, name: str) -> tuple[bool, ...]:
        """Of two channels that get the same content in one step, the lower holds the original."""
        return name not in self._reduced, name != _USUAL_HISTORY, not is_state(name)

    def _compared(
        self, at: Checkpoint, row: Row, name: str, size: int, held: _Value, node: str
    ) -> _Split:
        """A value that takes the place of the one before it."""
        if (content := self._contents.get((id(row), name))) is None:
            return _Split(size, node, is_known=size < SMALL)
        if held.content and content.digest == held.content.digest and is_state(name):
            return _Split(size, node, content, repeated=size)
        history = min(size, shared_bytes(content, held.content)) if held.content else 0
        return self._with_copies((at.namespace, name), _Split(size, node, content, 0, history))

    def _reduced_writes(
        self, at: Checkpoint, name: str, rows: Sequence[Row], held: _Value
    ) -> list[_Split]:
        contents = [self._contents.get((id(row), name)) for row in rows]
        items = self._items[at.namespace][name]
        met = [items.take(content) if content else Met() for content in contents]
        child = self._children.get(at)
        after = None
        if child and not self._is_delta(child, name):
            after = self._thread.value_bytes(child, name)
        again = [each.named + (0 if after is None else each.unnamed) for each in met]
        if after is not None and after - held.size > sum(r.logical for r in rows) - sum(again) / 2:
            again = [0] * len(rows)  # The reducer added them all the same.
        splits = []
        for row, content, each, repeated in zip(rows, contents, met, again, strict=True):
            size = row.logical
            if each.is_all and repeated == each.named + each.unnamed > 0:
                repeated = size
            is_known = bool(content) or size < SMALL
            split = _Split(size, self._node(at, row), content, repeated, each.replaced)
            splits.append(
                self._with_copies((at.namespace, name), split._replace(is_known=is_known))
            )
        return splits

    def _with_copies(self, place: Place, split: _Split) -> _Split:
        if not (split.content and split.added):
            return split
        namespace, name = place
        origins = self._origins.copies(split.content, place, lasts=is_state(name))
        for (_, channel), size in origins.items() if name == SENDS else ():
            self.breakdown.tallies["in sends", channel] += 2 * size  # As a write, and as a value.
        copied = min(split.added, origins.total())
        if not namespace and name in self._reduced:
            kept = sum(
                size for (graph, of), size in origins.items() if not graph and of in self._reduced
            )
            self.breakdown.tallies["added", name] += split.added
            self.breakdown.tallies["added from a history", name] += min(copied, kept)
        new = split.added - copied
        return split._replace(copied=copied, large=new if new >= LARGE else 0)

    def _add_split(
        self, namespace: str, name: str, split: _Split, held: _Value, repeated_as: Kind
    ) -> _Value:
        """What came from elsewhere stays a copy when it is saved again, unless written back."""
        kept: list[tuple[Kind, int]] = [("history", split.history), (repeated_as, split.repeated)]
        copied = split.copied
        for kind, size in kept:
            still_copied = 0 if kind == "written back" else int(size * held.copied)
            self.add(namespace, name, split.node, kind, size - still_copied)
            copied += still_copied
        self.add(namespace, name, split.node, "copy", copied)
        rest: Kind = "new" if split.is_known else "unknown"
        self.add(namespace, name, split.node, rest, split.added - split.copied)
        value = self._after(namespace, name, split, held)
        self.breakdown.tallies["large", name] += round(value.large * value.size)
        return value

    def _after(self, namespace: str, name: str, split: _Split, held: _Value) -> _Value:
        kept, size = split.size - split.added, split.size or 1
        # What the root graph adds to a history belongs there, wherever it was made.
        is_home = not namespace and name in self._reduced
        copied = 0 if is_home else (kept * held.copied + split.copied) / size
        large = (kept * held.large + split.large) / size
        return _Value(split.size, split.node, split.content, copied, large)

    def _node(self, at: Checkpoint, write: Row) -> str:
        """A store names only the nodes that were due, so those of one step share an entry."""
        graph, child = self._graphs[at.namespace], self._children.get(at)
        if at.facts.source == "input":
            return qualified(graph, INPUT_NODE)
        if node := self._nodes.get(task_of(write)):
            return node
        if child and child.facts.source == "update":
            return qualified(graph, "(update)")
        if at.has_exit_writes:
            return ""
        due = sorted(name.rpartition(":")[2] for name in next_nodes(self._thread, at))
        return qualified(graph, "+".join(due) or "(Send)")


def _change_nothing(writes: Sequence[_Split]) -> bool:
    return all(each.repeated == each.size > 0 for each in writes)


def _merged(size: int, writes: Sequence[_Split], held: _Value) -> _Split:
    """The value that a reducer made of these writes."""
    added = min(size, sum(each.added for each in writes))
    copied = min(added, sum(each.copied for each in writes))
    return _Split(
        size,
        max(writes, key=lambda each: each.added).node,
        history=min(held.size, size - added),
        copied=copied,
        large=min(added - copied, sum(each.large for each in writes)),
        is_known=all(each.is_known for each in writes),
    )
