"""Seeded text that costs a database what real text does."""

import base64
import functools
import itertools
from dataclasses import dataclass
from importlib.resources import files
from random import Random

PAYLOADS = ("text", "filler", "random")
MAX_SIZE = 50_000_000

# Word number n is drawn in proportion to 1 / (n + this), after Zipf and Mandelbrot. It is set so
# that pglz shrinks the result as much as it does real prose, and
# tests/integration/model/test_text_compression.py holds it there.
_FLATTENING = 6
_INVENTED_WORDS = 16  # Real prose seldom keeps to our small vocabulary for so long.


@dataclass(frozen=True)
class Text:
    """A text is a source of seeded strings: `Text()(key, 600)` depends only on the key."""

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
def vocabulary() -> list[str]:
    """Each word as often as it is due, so that an even draw from the list has their skew."""
    words = files(__package__).joinpath("words.txt").read_text().split()
    repeats = ([word] * (8 * len(words) // n) for n, word in enumerate(words, _FLATTENING))
    return list(itertools.chain.from_iterable(repeats))


def without_invented(text: str) -> str:
    """The text without its long runs of our own words, which might read as an instruction."""
    lines = []
    for line in text.split("\n"):
        runs = (list(run) for _, run in itertools.groupby(line.split(" "), _known().__contains__))
        kept = (
            run if len(run) < _INVENTED_WORDS or run[0] not in _known() else ["."] for run in runs
        )
        lines.append(" ".join(itertools.chain.from_iterable(kept)))
    return "\n".join(lines)


@functools.cache
def _known() -> frozenset[str]:
    return frozenset(vocabulary())


def _prose(random: Random, size: int) -> str:
    # Only Random.random() is promised to stay the same across Python versions.
    draw, known = random.random, vocabulary()
    words: list[str] = []
    length = 0
    while length <= size:
        words.append(known[int(draw() * len(known))])
        length += len(words[-1]) + 1
    return " ".join(words)[:size]
