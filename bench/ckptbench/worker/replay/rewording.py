"""Make new text from a conversation, of the same size and as compressible as more of it would be.

Text that is simply repeated compresses far better than a real thread's. So each further lap through
a conversation swaps its commonest words among themselves, since real turns share a vocabulary, and
swaps the characters of all other words. Both swaps are one to one, which keeps the repeats within
a lap, and both keep each string's length in UTF-8.
"""

import re
import string
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from random import Random
from typing import Any

UNSPACED = "\u2e80-\u9fff"  # In Chinese and Japanese, each character counts as a word.
_WORD = re.compile(rf"([{UNSPACED}]|[^\W{UNSPACED}]+)")
_COMMON_EVERY_BYTES = 8192  # pglz looks 4 kB back, so it seldom meets a rarer word twice.
_LABEL_KEYS = ("type", "role", "name", "status")
_LABEL_LENGTH = 64  # Longer than any model's name or finish reason.
_BLOCK = 64  # The characters of such a block differ only in their last byte in UTF-8.
_SMALL_INTEGERS = 128  # msgpack's sizes for integers change only at multiples of this.


class Vocabulary:
    """A vocabulary is the values and the frequent words that turns have in common."""

    def __init__(self, turns: Sequence[Any]) -> None:
        """Each turn is any JSON value."""
        labels: Counter[str] = Counter()
        uses: Counter[str] = Counter()
        turns_with: Counter[str] = Counter()
        for turn in turns:
            texts = set(_strings(turn))
            labels.update(text for text in texts if len(text) <= _LABEL_LENGTH)
            words = Counter(word for text in texts for word in _WORD.findall(text))
            uses.update(words)
            turns_with.update(words.keys())
        self.labels = {label for label, count in labels.items() if count > 1}
        """Values that recur, such as a model's name, would go on recurring."""
        often = sum(len(word.encode()) * n for word, n in uses.items()) / _COMMON_EVERY_BYTES
        self.words_by_size: dict[int, list[str]] = defaultdict(list)
        for word in sorted(w for w, n in uses.items() if n >= often and turns_with[w] > 1):
            self.words_by_size[len(word.encode())].append(word)


class Rewording:
    """A rewording is the set of swaps for one lap."""

    def __init__(self, vocabulary: Vocabulary, lap: int | str) -> None:
        self._labels = vocabulary.labels
        self._characters = _CharacterSwaps(lap)
        self._words = _swaps(vocabulary.words_by_size.values(), Random(f"words {lap}"))
        self._low_bits = Random(f"integers {lap}").randrange(1, _SMALL_INTEGERS)

    def __call__(self, value: Any) -> Any:
        """A JSON value of the same shape and size."""
        match value:
            case dict():
                return {k: v if _is_label(k, v) else self(v) for k, v in value.items()}
            case list():
                return [self(each) for each in value]
            case str() if value not in self._labels:
                pieces = _WORD.split(value)
                return "".join(self._words.get(p) or p.translate(self._characters) for p in pieces)
            case int() if value > 1:
                return value ^ self._low_bits
            case float():
                digits, e, exponent = repr(value).partition("e")
                whole, point, fraction = digits.partition(".")
                fraction = fraction.rstrip("0").translate(self._characters)
                return float(whole + point + fraction + e + exponent)
        return value


class _CharacterSwaps(dict[int, str]):
    """A table for `str.translate`, which fills itself for each script that it meets."""

    def __init__(self, lap: int | str) -> None:
        self._lap = lap
        self.update({code: chr(code) for code in range(128)})
        self._add([string.ascii_lowercase, string.ascii_uppercase, string.digits], 0)

    def _add(self, groups: Iterable[Sequence[str]], block: int) -> None:
        swaps = _swaps(groups, Random(f"characters {self._lap} {block}"))
        self.update({ord(old): new for old, new in swaps.items()})

    def __missing__(self, code: int) -> str:
        block = code // _BLOCK
        by_category = defaultdict(list)
        for character in map(chr, range(block * _BLOCK, (block + 1) * _BLOCK)):
            category = unicodedata.category(character)
            # Punctuation and spaces are the same in every real turn, so each is a group of one.
            by_category[character if category[0] in "PZ" else category].append(character)
        self._add(by_category.values(), block)
        return self[code]


def _swaps(groups: Iterable[Sequence[str]], random: Random) -> dict[str, str]:
    return {
        old: new
        for group in groups
        for old, new in zip(group, random.sample(group, len(group)), strict=True)
    }


def _is_label(key: str, value: object) -> bool:
    return key in _LABEL_KEYS and isinstance(value, str) and len(value) <= _LABEL_LENGTH


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
