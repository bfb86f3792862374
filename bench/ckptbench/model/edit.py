"""A change to an app's source."""

from collections.abc import Iterable
from typing import NamedTuple

Position = tuple[int, int]
"""A line, from 1, and a column in bytes of UTF-8, as `ast` gives them."""
PRIVATE_REDUCER = "_messages_delta_reducer"
"""LangGraph's reducer for batches of messages. A fold of the public `add_messages` restores half
as quickly, and gives new ids on every read to messages that were written as tuples or text."""


class Edit(NamedTuple):
    """An edit replaces one stretch of a file, which may be empty."""

    file: str
    start: Position
    end: Position
    text: str
    instruction: str
    """Where and what, for a person who makes it by hand."""
    shown: str
    """The code that they would paste."""


def apply(source: bytes, edits: Iterable[Edit]) -> bytes:
    """Of edits at one position, the first given comes first in the result."""
    lines = source.splitlines(keepends=True)
    newline = "\r\n" if b"\r\n" in source else "\n"

    def offset(position: Position) -> int:
        line, column = position
        return sum(map(len, lines[: line - 1])) + column

    for edit in sorted(edits, key=lambda edit: edit.start)[::-1]:
        text = edit.text.replace("\n", newline).encode()
        source = source[: offset(edit.start)] + text + source[offset(edit.end) :]
    return source
