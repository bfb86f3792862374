"""One thread's messages, in order and by namespace, from the fewest rows that hold them."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ckptbench.analysis.store.messages import (
    MALFORMED,
    PARSERS,
    Message,
    MessageFinder,
    text_bytes,
)
from ckptbench.analysis.store.needs import delta_chain
from ckptbench.analysis.store.thread import STOPS, Checkpoint, Thread
from ckptbench.backends.reader import StoreReader
from ckptbench.model.rows import INLINE_JSON, RESUME, ROUTING, SENDS, Row, channel_kind, is_state

_MOST_BYTES = 50_000_000
"""No more of one thread is fetched."""
_NO_MESSAGES = (ROUTING, SENDS, RESUME, *STOPS)
_NOT_SERIALIZED = ("null", "empty", "bytes", "bytearray", INLINE_JSON)
_TRIGGER = "branch:to:"


class Value(NamedTuple):
    """A value is the messages in one row."""

    messages: list[Message]
    node: str = ""
    """The node that wrote it, where that is known."""
    is_input: bool = False


class Conversation:
    """A conversation is the messages that one thread's rows hold."""

    def __init__(self, thread: Thread, store: StoreReader) -> None:
        self.inputs: list[int] = []
        """The size of what the user sent in each turn, where the inputs were saved."""
        self.values: dict[str, list[Value]] = {}
        """For each namespace, oldest first."""
        self.fetched_bytes = 0
        self.opaque_bytes = 0
        """Of values that are encrypted, pickled or malformed."""
        self._finder = MessageFinder()
        self.has_authors = thread.stepwise() and not thread.pruned()
        """Whether it was read from writes, which show the graph and node that made a message."""
        rows = self._affordable(_written(thread) if self.has_authors else _at_heads(thread))
        steps = {(each.namespace, each.id): each for each in thread.checkpoints if self.has_authors}
        for (namespace, at), parsed in itertools.groupby(self._parse(rows, store), _step_of):
            values = {(_channel(row), row.key): value for row, value in parsed}
            found = [list(self._finder.find(value)) for value in values.values()]
            step = steps.get((namespace, at))
            is_input = step is not None and step.facts.source == "input"
            if is_input and not namespace:
                found = self._take_input(values, found)
            node = _only_node(step) if step else ""
            own = self.values.setdefault(namespace, [])
            own += [Value(messages, node, is_input) for messages in found if messages]

    def _affordable(self, rows: Iterator[Row]) -> list[Row]:
        kept = []
        for row in rows:
            if channel_kind(_channel(row)) in _NO_MESSAGES:
                continue
            if row.type not in PARSERS:
                self.opaque_bytes += 0 if row.type in _NOT_SERIALIZED else row.logical
            elif self.fetched_bytes < _MOST_BYTES:
                self.fetched_bytes += row.logical
                kept.append(row)
        return kept

    def _parse(self, rows: Sequence[Row], store: StoreReader) -> Iterator[tuple[Row, Any]]:
        for row, payload in zip(rows, store.payloads(rows), strict=True):
            try:
                yield row, PARSERS[row.type](payload)
            except MALFORMED:
                self.opaque_bytes += len(payload)

    def _take_input(
        self, values: dict[tuple[str, Any], Any], found: list[list[Message]]
    ) -> list[list[Message]]:
        """A client may send the history again, so only the last user message is the input."""
        if users := [message for each in found for message in each if message.role == "user"]:
            self.inputs.append(users[-1].size)
            return found
        texts = Counter({name: text_bytes(v) for (name, _), v in values.items() if is_state(name)})
        if size := texts["messages"] or max(texts.values(), default=0):
            self.inputs.append(size)
            return [[Message("user", size)], *found]
        return found


def _step_of(parsed: tuple[Row, Any]) -> tuple[str, str]:
    row, _ = parsed
    return row.namespace, row.channel if row.table == "blobs" else row.checkpoint_id


def _only_node(step: Checkpoint) -> str:
    """The node that ran in a step, unless there may have been several."""
    before = step.parent.writes if step.parent else []
    triggers = {w.channel for w in before if channel_kind(w.channel) in (ROUTING, SENDS)}
    if len(triggers) == 1 and (trigger := triggers.pop()).startswith(_TRIGGER):
        return trigger.removeprefix(_TRIGGER)
    return ""


def _channel(row: Row) -> str:
    return "" if row.table == "checkpoints" else row.channel


def _written(thread: Thread) -> Iterator[Row]:
    """Writes also hold the messages that were trimmed later."""
    for checkpoint in thread.checkpoints:
        yield from checkpoint.writes


def _at_heads(thread: Thread) -> Iterator[Row]:
    """A delta channel is its last snapshot and the writes since. Others are in the head."""

    def values(checkpoint: Checkpoint) -> list[Row]:
        return thread.named_by(checkpoint) or [checkpoint.row]

    for head in thread.heads.values():
        chains = [delta_chain(thread, head, name) for name in head.facts.counters or ()]
        chain = max(chains, key=len, default=[head])
        rows = [row for each in chains for row in values(each[-1])]
        rows += [write for checkpoint in reversed(chain[1:]) for write in checkpoint.writes]
        yield from {id(row): row for row in [*rows, *values(head)]}.values()
