"""Find the messages in a serialized value, and size them.

A value is only parsed into lists, dicts and text. No class that it names is imported or called.
"""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.msgpack import Ext

from ckptbench.analysis.store.message_parts import message_parts, value_bytes

Role = Literal["user", "model", "tool"]
PARSERS: dict[str | None, Callable[[bytes], Any]] = {
    "msgpack": msgspec.msgpack.decode,
    "json": msgspec.json.decode,
}
MALFORMED = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("user", "human", "HumanMessage", "HumanMessageChunk"), "user"),
    **dict.fromkeys(("assistant", "ai", "AIMessage", "AIMessageChunk"), "model"),
    **dict.fromkeys(("tool", "ToolMessage", "ToolMessageChunk"), "tool"),
}
ARRAY_EXTENSION = 6
"""LangGraph's code for a NumPy array. Its other extensions hold msgpack again."""
_UNDEFINED = {"lc": 2, "type": "undefined"}
"""JavaScript's, as LangGraph.js writes it."""
# Providers allow no other names. Anything else was made up by a model, and might be content.
_NAME = re.compile(r"[\w.:/-]{1,128}")


class Call(NamedTuple):
    """A call is one request for a tool in a reply."""

    id: str
    tool: str
    argument_bytes: int
    words: tuple[tuple[str, str], ...] = ()
    """The arguments whose value is one word, and so may be an agent's name."""


class Message(NamedTuple):
    """A message is reduced here to its sizes and to what tells it from others."""

    role: Role
    size: int
    id: str = ""
    """Empty if it has none yet. For a tool's result, it is the id of the call."""
    content_hash: int = 0
    calls: tuple[Call, ...] = ()
    name: str = ""
    reasoning: int = 0
    thinking: int = 0
    search: int = 0
    """These three are parts of a reply that its size leaves out. See message_parts.py."""


class MessageFinder:
    """A message finder parses each object once, since a history holds the same ones many times."""

    def __init__(self) -> None:
        self._parsed: dict[int, list[Message]] = {}

    def find(self, value: Any) -> Iterator[Message]:
        if isinstance(value, Ext):
            key = hash(bytes(value.data))
            if key not in self._parsed:
                self._parsed[key] = []
                if value.code != ARRAY_EXTENSION:
                    with contextlib.suppress(*MALFORMED):  # An app may add extensions of its own.
                        self._parsed[key] = list(self.find(msgspec.msgpack.decode(value.data)))
            yield from self._parsed[key]
        elif message := _message(value):
            yield message
        elif isinstance(value, list | dict):
            for item in value.values() if isinstance(value, dict) else value:
                if isinstance(item, Ext | list | dict):
                    yield from self.find(item)


def _message(value: Any) -> Message | None:
    """LangChain takes an object, a dict in its own or OpenAI's form, or a (role, content) pair."""
    if isinstance(value, list) and len(value) == 2 and isinstance(value[1], str | list):
        value = {"role": value[0], "content": value[1]}
    elif isinstance(value, dict) and value.get("type") == "constructor":
        value = _constructed(value)
    if not isinstance(value, dict) or not ("content" in value or "tool_calls" in value):
        return None
    name = value.get("role") or value.get("type")
    if not isinstance(name, str) or not (role := _ROLES.get(name)):
        return None
    content, calls = value.get("content"), tuple(_calls(value.get("tool_calls")))
    size, *parts = message_parts(value, is_reply=role == "model")
    id_ = value.get("tool_call_id" if role == "tool" else "id")
    content_hash = hash((role, msgspec.msgpack.encode(content or ""), calls))
    return Message(role, size, str(id_ or ""), content_hash, calls, _name(value), *parts)


def _constructed(value: dict[Any, Any]) -> Any:
    """The fields of an object in LangChain's JSON form, in which LangGraph.js stores messages."""
    match value:
        case {"id": [*_, str(kind)], "kwargs": dict(fields)}:
            return _defined(fields) | {"type": kind}
    return None


def _defined(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _defined(item) for key, item in value.items() if item != _UNDEFINED}
    return list(map(_defined, value)) if isinstance(value, list) else value


def _name(named: dict[Any, Any]) -> str:
    name = str(named.get("name") or "")
    return name if _NAME.fullmatch(name) else ""


def _calls(calls: Any) -> Iterator[Call]:
    for call in calls if isinstance(calls, list) else ():
        named = call.get("function", call) if isinstance(call, dict) else None
        if isinstance(named, dict) and (name := _name(named)):
            arguments = named.get("args", named.get("arguments"))
            given = arguments.items() if isinstance(arguments, dict) else ()
            words = ((str(k), v) for k, v in given if isinstance(v, str) and _NAME.fullmatch(v))
            yield Call(str(call.get("id")), name, value_bytes(arguments), tuple(words))


def text_bytes(value: Any) -> int:
    """The size of an input that is plain text, or of the last text in a list. Otherwise 0."""
    last = value[-1] if isinstance(value, list) and value else value
    return value_bytes(last) if isinstance(last, str) else 0
