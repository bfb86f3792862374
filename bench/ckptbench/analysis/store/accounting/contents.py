"""Outlines of serialized values: a size and a digest for each part, and nothing to read.

A value is only cut at the borders that msgpack marks. No class that it names is imported or called.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.msgpack import Ext

from ckptbench.analysis.store.messages import ARRAY_EXTENSION, MALFORMED
from ckptbench.analysis.store.thread import Thread
from ckptbench.model.rows import INLINE_JSON, INPUT, Row, is_overhead

Payloads = Callable[[Sequence[Row]], Iterable[bytes]]
"""Gives the serialized value of each row, or nothing where it has none to give."""
SMALL = 64
"""Values of fewer bytes are not fetched, and count as new."""
MOST_BYTES = 200_000_000
"""No more of one thread is fetched."""
_SNAPSHOT_EXTENSION = 7
"""LangGraph's code for a delta channel's whole value."""
_LEAST_DIVIDED, _DEEPEST = 24, 12
_COMPARABLE = ("msgpack", "json", "pickle", "bytes", "bytearray")
"""An encrypted value differs each time that it is saved, so its digest would say nothing."""
_divide = msgspec.msgpack.Decoder(list[msgspec.Raw] | dict[Any, msgspec.Raw] | Ext).decode
_as_text = msgspec.msgpack.Decoder(str).decode


class Content(NamedTuple):
    """A content is the outline of one value. An object has the outline of its fields."""

    digest: int
    size: int
    items: Sequence["Content"] = ()
    fields: Mapping[Any, "Content"] = {}
    text: str = ""
    """Only where a whole write is text, which may then be the start of the next."""

    @property
    def parts(self) -> Iterable["Content"]:
        return self.items or self.fields.values()


def digest_of(value: object) -> int:
    return hash(msgspec.msgpack.encode(value))


def shared_bytes(new: Content, old: Content) -> int:
    """How much of a value was in the one before it."""
    if new.digest == old.digest:
        return new.size
    if new.items:
        earlier = {item.digest for item in old.items}
        return sum([item.size for item in new.items if item.digest in earlier])
    if old.text and new.text.startswith(old.text):
        return old.size
    both = new.fields.keys() & old.fields.keys()
    return sum([shared_bytes(new.fields[name], old.fields[name]) for name in both])


def contents_of(thread: Thread, payloads: Payloads) -> dict[tuple[int, str], Content]:
    """By the row's `id` and the channel: the writes, and the values that no write accounts for."""
    wanted, room = [], MOST_BYTES
    for row, names in _wanted(thread):
        if row.type in _COMPARABLE and (room := room - row.logical) >= 0:
            wanted.append((row, names))
    wanted.sort(key=lambda each: each[0].table)  # A reader fetches those of one table together.
    outliner, found = _Outliner(), {}
    for (row, names), payload in zip(wanted, payloads([row for row, _ in wanted]), strict=True):
        if not payload:
            continue
        content = outliner.of_row(row, payload)
        if row.table != "checkpoints":
            found[id(row), row.channel] = content
        elif saved := content.fields.get("channel_values"):
            found |= {(id(row), n): saved.fields[n] for n in names if n in saved.fields}
    return found


def _wanted(thread: Thread) -> Iterator[tuple[Row, list[str]]]:
    for each in thread.checkpoints:
        written = {write.channel for write in each.parent.writes} if each.parent else set()
        for row in (each.row, *each.blobs, *each.writes):
            names = [
                name
                for name, size in row.parts
                if size >= SMALL
                and name != INPUT
                and not is_overhead(name)
                and (row.table == "writes" or (name not in written and each.changed(name)))
            ]
            if names and row.type != INLINE_JSON:
                yield row, names


class _Outliner:
    """An outliner divides each part once, since a history holds the same ones many times."""

    def __init__(self) -> None:
        self._known: dict[int, Content] = {}

    def of_row(self, row: Row, payload: bytes) -> Content:
        if row.type != "msgpack":
            return Content(hash(payload), len(payload))
        try:
            return Content(hash(payload), len(payload), text=_as_text(payload))
        except MALFORMED:
            return self._outline(payload, 0)

    def _outline(self, raw: bytes, depth: int) -> Content:
        if (known := self._known.get(digest := hash(raw))) is None:
            known = Content(digest, len(raw))
            if len(raw) >= _LEAST_DIVIDED and depth < _DEEPEST:
                known = self._divided(known, raw, depth + 1)
            self._known[digest] = known
        return known

    def _divided(self, whole: Content, raw: bytes, depth: int) -> Content:
        try:
            value = _divide(raw)
        except MALFORMED:  # Such as text, which has no parts.
            return whole
        if isinstance(value, list):
            return whole._replace(items=[self._outline(bytes(item), depth) for item in value])
        if isinstance(value, dict):
            fields = {name: self._outline(bytes(field), depth) for name, field in value.items()}
            return whole._replace(fields=fields)
        if value.code == ARRAY_EXTENSION:
            return whole
        inner = self._outline(bytes(value.data), depth)
        if value.code != _SNAPSHOT_EXTENSION and len(inner.items) > 2:
            inner = inner.items[2]  # After the names of its module and its class.
        return whole._replace(items=inner.items, fields=inner.fields)
