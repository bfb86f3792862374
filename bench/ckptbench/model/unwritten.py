"""Large values that `size` measures without writing them."""

from typing import NamedTuple

PLACEHOLDER_BYTES = 1
"""An empty list stands in such a value's place, in a checkpoint that holds its values."""


class Unwritten(NamedTuple):
    """An unwritten value is one channel of one checkpoint."""

    thread: str
    namespace: str
    checkpoint: str
    channel: str
    version: str
    bytes: int
    sample: tuple[str, str] | None
    """If it is new in this checkpoint: the namespace and version of a written value that it
    starts with, and so compresses like."""
