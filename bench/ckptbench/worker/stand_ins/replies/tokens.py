"""Count a request's tokens as a provider would, since apps trim and summarize on that count."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from langchain_core.messages import BaseMessage

from ckptbench.worker.stand_ins.replies.exchange import BYTES_PER_TOKEN

_MESSAGE_CHARACTERS = 4 * BYTES_PER_TOKEN  # A message's role and delimiters take four tokens.
_MEDIA_CHARACTERS = 1000 * BYTES_PER_TOKEN  # About what providers count for an image or a page.
_MEDIA_TYPES = ("image", "image_url", "input_image", "file", "input_file", "audio", "base64")
_MEDIA_KEYS = frozenset({"inlineData", "inline_data", "file_data"})
_CALL_TYPES = ("tool_use", "function_call", "tool_call")
_UNREAD_KEYS = frozenset(
    {"type", "role", "id", "call_id", "tool_call_id", "tool_use_id", "annotations", "images"}
    | {"signature", "thoughtSignature", "thought_signature", "encrypted_content", "extras"}
)
_HISTORY_KEYS = ("messages", "input", "contents")
_SYSTEM_KEYS = ("system", "instructions", "systemInstruction", "system_instruction")
_SCHEMA_KEYS = ("tools", "functions", "response_format", "output_config", "text", "format")


def count(characters: int, options: Mapping[str, Any]) -> int:
    """The tokens of a conversation of this length, and of the tools and format sent with it."""
    schemas = [options[key] for key in _SCHEMA_KEYS if options.get(key)]
    described = len(json.dumps(schemas, default=str))
    return 1 + (characters + described) // BYTES_PER_TOKEN


def characters_in_body(body: Mapping[str, Any]) -> int:
    """Those of the conversation in a request to any provider."""
    history = next(filter(None, map(body.get, _HISTORY_KEYS)), "")
    messages = len(history) if isinstance(history, list) else 1
    said = _characters([history, *map(body.get, _SYSTEM_KEYS)])
    return said + messages * _MESSAGE_CHARACTERS


def characters_in_messages(messages: Iterable[BaseMessage]) -> int:
    """It runs over the whole history at every call, so it converts nothing."""
    total = 0
    for message in messages:
        content = message.content
        calls = vars(message).get("tool_calls") or ()
        if calls and not isinstance(content, str):
            # Some clients keep each call in the content too.
            content = [b for b in content if isinstance(b, str) or b.get("type") not in _CALL_TYPES]
        total += _MESSAGE_CHARACTERS + _characters(content)
        for call in calls:
            total += len(call["name"]) + len(str(call["args"]))
    return total


def _characters(value: Any) -> int:
    if isinstance(value, str):
        return len(value)
    if isinstance(value, list):
        return sum(map(_characters, value))
    if not isinstance(value, dict):
        return 0
    if value.get("type") in _MEDIA_TYPES or not _MEDIA_KEYS.isdisjoint(value):
        return _MEDIA_CHARACTERS
    return sum(_characters(inner) for key, inner in value.items() if key not in _UNREAD_KEYS)
