"""Change each text within an answer, be it prose, JSON, JSON within JSON, or a stream of events."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

Change = Callable[[str, str], str]
"""Takes the name of the field that holds a text, if one does, and the text."""

_IN_JSON = re.compile(r'(?P<text>"(?:[^"\\]++|\\.)*+")(?P<colon>\s*:)?|(?<=\.\d{3})\d{4,}')
"""A string, a key, or the last digits of a long fraction."""
_EVENT = re.compile(r"^(data: ?|)(\{.*\})(?=\r?$)", re.MULTILINE)
_SERVER_EVENTS = re.compile(r"\s*(data|event|id|retry|):")
_PIECES = frozenset(
    {"content", "text", "delta", "arguments", "partial_json", "refusal", "signature"}
    | {"thinking", "reasoning", "reasoning_content", "response"}
)
"""The fields in which providers stream one text over many events."""


def rewritten(text: str, change: Change, key: str = "", nested: bool = True) -> str:
    """The keys and the layout stay. Without `nested`, JSON within a string is one text."""

    def inner(key: str, text: str) -> str:
        return rewritten(text, change, key) if nested else change(key, text)

    if isinstance(_parsed(text), dict | list):
        return _in_json(text, inner)
    if (_SERVER_EVENTS.match(text) or text.startswith("{")) and _EVENT.search(text):
        return _in_events(text, inner)
    return change(key, text)


def texts_in(text: str) -> list[tuple[str, str]]:
    """Each with the name of its field."""
    found = []

    def note(key: str, text: str) -> str:
        found.append((key, text))
        return text

    rewritten(text, note)
    return found


def as_json(value: object, like: str = "é") -> str:
    """With the escapes and spaces of some other JSON."""
    separators = (", ", ": ") if '": ' in like else (",", ":")
    text = json.dumps(value, ensure_ascii=like.isascii(), separators=separators)
    return text.encode(errors="backslashreplace").decode()  # Half a surrogate pair is escaped.


def _parsed(text: str) -> Any:
    try:
        return json.loads(text) if text.lstrip().startswith(("{", "[")) else None
    except (ValueError, RecursionError):
        return None


def _in_json(text: str, change: Change) -> str:
    key = ""

    def replaced(found: re.Match[str]) -> str:
        nonlocal key
        if not found["text"]:
            return change("", found[0])
        old = json.loads(found["text"])
        if found["colon"]:
            key = old
            return found[0]
        new = change(key, old)
        return found[0] if new == old else as_json(new, found[0])

    return _IN_JSON.sub(replaced, text)


def _in_events(text: str, change: Change) -> str:
    """A word, an id or a key may be split between events, so pieces are changed as one text."""
    events = [_parsed(found[2]) for found in _EVENT.finditer(text)]
    streamed = defaultdict(list)
    for event in filter(None, events):
        for path, holder, key, name in _strings(event, (str(event.get("type")),), ""):
            if key in _PIECES:
                streamed[path].append((holder, key))
            else:
                holder[key] = change(name, holder[key])
    for pieces in streamed.values():
        whole, start = change(pieces[0][1], "".join(holder[key] for holder, key in pieces)), 0
        for holder, key in pieces:
            end = None if holder is pieces[-1][0] else start + len(holder[key])
            holder[key], start = whole[start:end], end or start
    changed = iter(events)

    def replaced(found: re.Match[str]) -> str:
        event = next(changed)
        return found[1] + as_json(event, found[2]) if event else found[0]

    return _EVENT.sub(replaced, text)


def _strings(
    holder: Any, path: tuple[object, ...], name: str
) -> Iterator[tuple[tuple[object, ...], Any, Any, str]]:
    """For each, its place in the whole reply, what holds it, its key there, and its field."""
    if isinstance(holder, dict):
        indexes = [str(value) for key, value in holder.items() if key.endswith("index")]
        # An index that an item gives counts in place of its position in this event.
        path = (*path[: -1 if indexes and isinstance(path[-1], int) else None], *indexes)
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        field = key if isinstance(key, str) else name
        if isinstance(value, str):
            yield (*path, key), holder, key, field
        elif isinstance(value, dict | list):
            yield from _strings(value, (*path, key), field)
