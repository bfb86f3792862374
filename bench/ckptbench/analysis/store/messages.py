"""Find the messages in a serialized value, and size them.

A value is only parsed into lists, dicts and text. No class that it names is imported or called.
"""

import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.msgpack import Ext

Role = Literal["user", "model", "tool"]
PARSERS: dict[str | None, Callable[[bytes], Any]] = {
    "msgpack": msgspec.msgpack.decode,
    "json": msgspec.json.decode,
}
MALFORMED = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("user", "human", "HumanMessageChunk"), "user"),
    **dict.fromkeys(("assistant", "ai", "AIMessageChunk"), "model"),
    **dict.fromkeys(("tool", "ToolMessageChunk"), "tool"),
}
_ARRAY_EXTENSION = 6
"""LangGraph's code for a NumPy array. Its other extensions hold msgpack again."""
# The provider's own copies of the calls and of structured output. Stand-ins make these too.
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call")
_REPEATED_KEYS = ("tool_calls", "function_call", "parsed")
_BLOCK_FRAMING = ("type", "text", "index", "id")
# Providers allow no other names. Anything else was made up by a model, and might be content.
_TOOL_NAME = re.compile(r"[\w.:/-]{1,128}")


class Call(NamedTuple):
    """A call is one request for a tool in a reply."""

    id: str
    tool: str
    argument_bytes: int


class Message(NamedTuple):
    """A message is reduced here to its sizes and to what tells it from others."""

    role: Role
    size: int
    id: str = ""
    """Empty if it has none yet. For a tool's result, it is the id of the call."""
    content_hash: int = 0
    calls: tuple[Call, ...] = ()


class MessageFinder:
    """A message finder parses each object once, since a history holds the same ones many times."""

    def __init__(self) -> None:
        self._parsed: dict[int, list[Message]] = {}

    def find(self, value: Any) -> Iterator[Message]:
        if isinstance(value, Ext):
            key = hash(bytes(value.data))
            if key not in self._parsed:
                self._parsed[key] = []
                if value.code != _ARRAY_EXTENSION:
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
    if not isinstance(value, dict) or not ("content" in value or "tool_calls" in value):
        return None
    name = value.get("role") or value.get("type")
    if not isinstance(name, str) or not (role := _ROLES.get(name)):
        return None
    content, calls = value.get("content"), tuple(_calls(value.get("tool_calls")))
    size = _content_bytes(content) + _bytes(value.get("artifact"))
    if isinstance(extras := value.get("additional_kwargs"), dict):
        size += _bytes({k: v for k, v in extras.items() if v and k not in _REPEATED_KEYS})
    id_ = value.get("tool_call_id" if role == "tool" else "id")
    content_hash = hash((role, msgspec.msgpack.encode(content or ""), calls))
    return Message(role, size, str(id_ or ""), content_hash, calls)


def _calls(calls: Any) -> Iterator[Call]:
    for call in calls if isinstance(calls, list) else ():
        named = call.get("function", call) if isinstance(call, dict) else None
        if isinstance(named, dict) and _TOOL_NAME.fullmatch(str(named.get("name") or "")):
            arguments = named.get("args", named.get("arguments"))
            yield Call(str(call.get("id")), str(named["name"]), _bytes(arguments))


def _content_bytes(content: Any) -> int:
    if isinstance(content, list):
        return sum(map(_content_bytes, content))
    if isinstance(content, dict) and content.get("type") in _CALL_BLOCKS:
        return 0
    if isinstance(content, dict) and "text" in content:
        extras = {k: v for k, v in content.items() if v and k not in _BLOCK_FRAMING}
        return _bytes(content["text"]) + _bytes(extras)
    return _bytes(content)


def _bytes(value: Any) -> int:
    """Text counts by its UTF-8, and anything else by what it takes in a checkpoint."""
    if not value:
        return 0
    return len(value.encode() if isinstance(value, str) else msgspec.msgpack.encode(value))


def text_bytes(value: Any) -> int:
    """The size of an input that is plain text, or of the last text in a list. Otherwise 0."""
    last = value[-1] if isinstance(value, list) and value else value
    return _bytes(last) if isinstance(last, str) else 0
