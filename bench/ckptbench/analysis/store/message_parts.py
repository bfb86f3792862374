"""Divide a message's bytes into the parts that stand-ins make in different ways."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

# The provider's own copies of the calls and of structured output. Stand-ins make these too.
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call")
_REPEATED_KEYS = ("tool_calls", "function_call", "parsed")
_BLOCK_FRAMING = ("type", "text", "index", "id")
_LABELS = ("type", "id", "status", "format")
_CITATIONS = ("citations", "annotations")
_REASONING = re.compile("reasoning|thinking|thought")
"""In the type of a block, or in a key of `additional_kwargs`."""
_ENCRYPTED = re.compile(r"[\w+/=-]{100,}", re.ASCII)
"""Base64 of either alphabet. No id is so long."""


class Parts(NamedTuple):
    """Parts are the sizes that a profile keeps of one message."""

    size: int
    """All that is none of the others, apart from calls, ids and metadata."""
    reasoning: int = 0
    """Encrypted reasoning and signatures."""
    thinking: int = 0
    """Reasoning that can be read."""
    search: int = 0
    """The provider's own web search: its calls, results and citations."""


def message_parts(message: dict[Any, Any], is_reply: bool) -> Parts:
    """Any other message than a model's reply is all `size`."""
    content = message.get("content")
    blocks = content if isinstance(content, list) else [content]
    extras = _mapping(message.get("additional_kwargs"))
    extras = {key: value for key, value in extras.items() if value and key not in _REPEATED_KEYS}
    size = value_bytes(message.get("artifact"))
    if not is_reply:
        return Parts(size + sum(map(_block_bytes, blocks)) + value_bytes(extras))
    reasoning = [extras.pop(key) for key in list(extras) if _REASONING.search(str(key))]
    if isinstance(extras.get("tool_outputs"), list):  # Where langchain-openai 0.3 kept some blocks.
        blocks = [*blocks, *extras.pop("tool_outputs")]
    grounding = _mapping(message.get("response_metadata")).get("grounding_metadata")
    search = value_bytes(grounding)
    has_search = search or any(map(_is_search, blocks))
    for block in blocks:
        if _is_search(block):
            search += value_bytes(block)
        elif not isinstance(block, dict):
            size += value_bytes(block)
        elif _REASONING.search(str(block.get("type"))):
            reasoning.append(block)
        else:
            block = dict(block)
            if signature := _mapping(block.get("extras")).get("signature"):
                reasoning.append(signature)
                del block["extras"]
            if has_search:
                cited = sum(value_bytes(block.pop(key, None)) for key in _CITATIONS)
                search += 0 if grounding else cited  # Gemini's client makes them of the grounding.
            size += _block_bytes(block)
    # Where a client keeps something twice, it does so with a stand-in's too.
    texts = set(_texts(reasoning))
    encrypted = {text for text in texts if isinstance(text, bytes) or _ENCRYPTED.fullmatch(text)}
    sizes = (sum(map(value_bytes, kind)) for kind in (encrypted, texts - encrypted))
    return Parts(size + value_bytes(extras), next(sizes), next(sizes), search)


def _mapping(value: Any) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def _is_search(block: Any) -> bool:
    """In the provider's own form, or in LangChain's standard one."""
    block = _mapping(block)
    kind = str(block.get("type"))
    if kind.startswith("server_tool"):
        kind = str(block.get("name") or _mapping(block.get("extras")).get("block_type"))
    return kind.startswith("web_search")


def _texts(value: Any) -> Iterator[str | bytes]:
    if isinstance(value, dict):
        value = [item for key, item in value.items() if key not in _LABELS]
    if isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, str | bytes):
        yield value


def _block_bytes(block: Any) -> int:
    if isinstance(block, dict) and block.get("type") in _CALL_BLOCKS:
        return 0
    if isinstance(block, dict) and "text" in block:
        extras = {key: value for key, value in block.items() if value and key not in _BLOCK_FRAMING}
        return value_bytes(block["text"]) + value_bytes(extras)
    return value_bytes(block)


def value_bytes(value: Any) -> int:
    """Text counts by its UTF-8, and anything else by what it takes in a checkpoint."""
    if not value:
        return 0
    return len(value.encode() if isinstance(value, str) else msgspec.msgpack.encode(value))
