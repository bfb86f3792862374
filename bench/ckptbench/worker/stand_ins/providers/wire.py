"""What the providers' formats share: bodies, streams, vectors and search results."""

import json
import math
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from random import Random
from typing import Any, NamedTuple

from ckptbench.model.text import Text
from ckptbench.worker.stand_ins.installation import StandIns
from ckptbench.worker.stand_ins.replies.tokens import characters_in_body, count

Json = dict[str, Any]

CREATED = 1_767_225_600  # The start of 2026, so that replies do not depend on the clock.
HEX = "0123456789abcdef"
_PIECES = 3  # A stream's pieces are joined before they are stored, so a few are enough.
_SOURCES = 3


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


class SearchHit(NamedTuple):
    """A search hit is a page that a provider's own search found, and the span that cites it."""

    url: str
    title: str
    start: int
    end: int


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


def sources(key: str, text: str) -> list[SearchHit]:
    found = []
    for n in range(_SOURCES):
        title = Text()(f"{key} source {n}", 50)
        url = f"https://example.com/{'-'.join(title.lower().split())}"
        found.append(
            SearchHit(url, title, n * len(text) // _SOURCES, (n + 1) * len(text) // _SOURCES)
        )
    return found


def opaque(stand_ins: StandIns, kind: str, key: object, assumed: int) -> str:
    """An encrypted field, such as a thought's signature, which does not compress."""
    stand_ins.tally.add_bytes(kind, assumed, profiled=False)
    return Text("random")(f"{kind} {key}", assumed)
