"""What the providers' formats share: bodies, streams and vectors."""

import json
import math
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from random import Random
from typing import Any, NamedTuple

from ckptbench.worker.stand_ins.replies.tokens import characters_in_body, count

Json = dict[str, Any]

CREATED = 1_767_225_600  # The start of 2026, so that replies do not depend on the clock.
HEX = "0123456789abcdef"
_PIECES = 3  # A stream's pieces are joined before they are stored, so a few are enough.


class Body(NamedTuple):
    """A body is the content of an HTTP response."""

    media_type: str
    content: bytes


class OriginalCall(NamedTuple):
    """An original call is what LangChain was given, which the request in hand may only abridge."""

    characters: int = 0
    """In the whole conversation."""
    tools: Sequence[Json] = ()
    """In OpenAI's format."""


original_call = ContextVar("original call", default=OriginalCall())  # noqa: B039 (it is immutable)


def whole(value: object) -> Body:
    return Body("application/json", json.dumps(value).encode())


def stream(events: Iterable[Json], ending: str = "") -> Body:
    lines = []
    for event in events:
        name = f"event: {event['type']}\n" if "type" in event else ""
        lines.append(f"{name}data: {json.dumps(event)}\n\n")
    return Body("text/event-stream", ("".join(lines) + ending).encode())


def pieces(text: str) -> list[str]:
    length = math.ceil(len(text) / _PIECES) or 1
    return [text[start : start + length] for start in range(0, len(text), length)]


def tokens(body: Json) -> int:
    """The input tokens of a request."""
    return count(original_call.get().characters or characters_in_body(body), body)


def vector(text: object, dimensions: int) -> list[float]:
    random = Random(str(text))
    values = [random.random() - 0.5 for _ in range(dimensions)]
    norm = math.hypot(*values)
    return [round(value / norm, 9) for value in values]
