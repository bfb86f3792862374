"""One thread's messages, in order and by namespace, from the fewest rows that hold them."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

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


class Conversation:
    """A conversation is the messages that one thread's rows hold."""

    def __init__(self, thread: Thread, store: StoreReader) -> None:
        self.inputs: list[int] = []
        """The size of what the user sent in each turn, where the inputs were saved."""
        self.values: dict[str, list[list[Message]]] = {}
        """For each namespace, the messages of each value, oldest first."""
        self.fetched_bytes = 0
        self.opaque_bytes = 0
        """Of values that are encrypted, pickled or malformed."""
        self._finder = MessageFinder()
        by_writes = thread.stepwise() and not thread.pruned()
        rows = self._affordable(_written(thread) if by_writes else _at_heads(thread))
        inputs = {
            checkpoint.id
            for checkpoint in thread.root
            if by_writes and checkpoint.facts.source == "input"
        }
        parsed = self._parse(rows, store)
        for (namespace, at), step in itertools.groupby(parsed, _step_of):
            values = {(_channel(row), row.key): value for row, value in step}
            found = [list(self._finder.find(value)) for value in values.values()]
            if at in inputs:
                found = self._take_input(values, found)
            self.values.setdefault(namespace, []).extend(filter(None, found))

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
