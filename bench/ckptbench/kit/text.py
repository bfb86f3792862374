"""Seeded text that costs a database what real text does."""

import base64
import functools
import itertools
from dataclasses import dataclass
from importlib.resources import files
from random import Random

PAYLOADS = ("text", "filler", "random")
MAX_SIZE = 50_000_000

# How often the writer repeats a phrase from the last few lines, as people do. Set so that
# pglz shrinks the result as much as it shrinks real prose; tests/test_text.py holds it there.
_ECHO = 0.135
_PHRASE_WORDS = (2, 5)
_RECENT_WORDS = 300


@dataclass(frozen=True)
class Text:
    """`Text("text")(key, 600)` is 600 bytes that depend only on the key."""

    payload: str = "text"

    def __post_init__(self) -> None:
        if self.payload not in PAYLOADS:
            raise ValueError(f"payload is one of {', '.join(PAYLOADS)}, not {self.payload!r}")

    def __call__(self, key: object, size: int) -> str:
        if not 0 <= size <= MAX_SIZE:
            raise ValueError(f"a size is from 0 to {MAX_SIZE:,} bytes, not {size:,}")
        if self.payload == "filler":
            return "x" * size
        if self.payload == "random":
            return base64.b64encode(Random(str(key)).randbytes(size)).decode()[:size]
        return _prose(Random(str(key)), size)


@functools.cache
def _vocabulary() -> list[str]:
    """Words repeated by Zipf's law, so that an even draw from the list has its skew."""
    words = files(__package__).joinpath("words.txt").read_text().split()
    repeats = ([word] * max(1, len(words) // rank) for rank, word in enumerate(words, 2))
    return list(itertools.chain.from_iterable(repeats))


def _prose(random: Random, size: int) -> str:
    # Only Random.random() is promised to stay the same across Python versions.
    draw, vocabulary = random.random, _vocabulary()
    shortest, longest = _PHRASE_WORDS
    words: list[str] = []
    length = 0
    while length <= size:
        if len(words) > longest and draw() < _ECHO:
            start = len(words) - longest - int(draw() * min(len(words) - longest, _RECENT_WORDS))
            new = words[start : start + shortest + int(draw() * (longest - shortest + 1))]
        else:
            new = [vocabulary[int(draw() * len(vocabulary))]]
        words += new
        length += sum(map(len, new)) + len(new)
    return " ".join(words)[:size]
