"""Which parts of a write were there already: in its own channel, or in another."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from ckptbench.analysis.store.accounting.contents import Content, digest_of

Place = tuple[str, str]
"""A namespace and a channel."""
_LEAST_COPIED = 128
"""Shorter parts are alike by chance, as the names of a model and of a role are."""
_NO_ID, _REMOVE_ALL = digest_of(None), digest_of("__remove_all__")
_OVERWRITE = "__overwrite__"
_LONGEST_ROLE = len("assistant") + 1


class Met(NamedTuple):
    """What was met are the bytes of a write that its reducer's channel held already."""

    named: int = 0
    """Items with a message's id or a dict's key, which reducers merge."""
    unnamed: int = 0
    """Other items. Only the size of the next value shows whether they were added again."""
    replaced: int = 0
    """Items of a write that first empties the channel."""
    is_all: bool = False


class HeldItems:
    """Held items are those of one channel with a reducer, as far as its writes show them."""

    def __init__(self) -> None:
        self._gists: dict[object, int] = {}
        self._awaiting_ids = Counter[int]()
        """A message may be written without an id, and get one from the reducer."""

    def take(self, write: Content) -> Met:
        if (inner := _overwritten(write)) or any(
            _id_of(item) == _REMOVE_ALL for item in write.items
        ):
            met = self._merge(inner or write)
            self._gists.clear()
            self._merge(inner or write)
            return Met(replaced=met.named + met.unnamed)
        return self._merge(write)

    def _merge(self, write: Content) -> Met:
        named = unnamed = missed = 0
        for name, gist, item in _entries(write):
            key = gist if name is None else name
            if self._gists.get(key) == gist:
                named += 0 if name is None else item.size
                unnamed += item.size if name is None else 0
            elif name is not None and key not in self._gists and self._awaiting_ids[gist]:
                self._awaiting_ids[gist] -= 1
                named += item.size
            else:
                missed += 1
            if name is None:
                self._awaiting_ids[gist] += 1
            self._gists[key] = gist
        return Met(named, unnamed, is_all=not missed)


def _entries(write: Content) -> Iterator[tuple[object, int, Content]]:
    """Each item's name, if it has one, and a digest of it that its other forms share."""
    if write.fields and not _is_message(write):
        yield from ((("key", name), each.digest, each) for name, each in write.fields.items())
        return
    for item in write.items or [write]:
        if _is_message(item):
            said, calls = item.fields["content"], item.fields.get("tool_calls")
            yield _id_of(item), said.digest ^ (calls.digest if calls and calls.items else 0), item
        elif len(item.items) == 2 and item.items[0].size <= _LONGEST_ROLE:  # ("user", "Hello")
            yield None, item.items[1].digest, item
        else:
            yield None, item.digest, item


def _is_message(item: Content) -> bool:
    return "content" in item.fields and ("type" in item.fields or "role" in item.fields)


def _id_of(item: Content) -> int | None:
    found = item.fields.get("id")
    return found.digest if found and found.digest != _NO_ID else None


def _overwritten(write: Content) -> Content | None:
    if write.fields.keys() <= {"value", "type", _OVERWRITE}:
        return write.fields.get("value") or write.fields.get(_OVERWRITE)
    return None


class Origins:
    """Origins say in which place each part of a thread's state was first met."""

    def __init__(self) -> None:
        self._first: dict[int, Place] = {}

    def copies(self, content: Content, place: Place, lasts: bool) -> Counter[Place]:
        """Its bytes that came from other places. It is the origin of the rest, if it `lasts`."""
        found = Counter[Place]()
        self._add(content, place, lasts, found)
        del found[place]
        return found

    def _add(self, content: Content, place: Place, lasts: bool, found: Counter[Place]) -> None:
        if content.size < _LEAST_COPIED:
            return
        if origin := self._first.get(content.digest):
            found[origin] += content.size
            return
        inner = Counter[Place]()
        for part in content.parts:
            self._add(part, place, lasts, inner)
        if 2 * inner.total() > content.size:  # The same text, in another wrapping.
            origin = self._first[content.digest] = max(inner, key=inner.__getitem__)
            if _is_message(content):
                inner[origin] += content.size - inner.total()
        elif lasts:
            self._first[content.digest] = place
        found.update(inner)
