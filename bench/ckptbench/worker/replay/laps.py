"""Make a recorded turn new for a later lap: other words and ids, of the same sizes.

What an app may act on stays: keys, tags, labels, small numbers, and the words that its code names.
A rehearsal finds the turns for which that is not enough.
"""

import base64
import functools
import re
from collections import Counter
from dataclasses import replace
from random import Random

from ckptbench.model.recording import Call, Recording
from ckptbench.worker.replay.contents import rewritten, texts_in
from ckptbench.worker.replay.rewording import UNSPACED, Rewording, Vocabulary

WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
_IN_PROSE = re.compile(
    r"""("[^"\n]{1,40}"\s*:|</?[A-Za-z][\w:-]{0,30}|\b[\w-]{1,30}=["']|&\w{1,8};|```\w+"""
    rf"|\\u[0-9a-f]{{4}}|\\\w|\b\w{{1,8}}://)|{WORD.pattern}"
)
"""A key, a tag, an attribute, an entity, a fence, an escape or a scheme; or else a word."""
_LABEL = re.compile(r"[A-Za-z_ -]{0,32}\W?|\d{4}-\d\d-\d\d([T ][\d:.+Z-]+)?")
_LABEL_KEYS = ("$", "type", "role", "name", "status", "object", "event", "mimeType", "mime_type")
_LONGEST_LABEL = 100
_NAME = re.compile(r"(?=.*[A-Za-z])\S{1,200}")
"""Such as an id, a path or an address."""
_NAME_PARTS = re.compile(r"(\w+://[^/]+|[a-z]+[_-]|)(.*?)(\.[A-Za-z]\w{0,4}|)", re.DOTALL)
_PATH = re.compile(r"/|\.[A-Za-z]\w{0,4}$")
_ID_KEY = re.compile(r"(^|_)id$|Id$")
_MESSAGE_ID_KEYS = ("id", "call_id", "tool_call_id", "item_id", "responseId")
_HEX = re.compile("[0-9a-f]+")
_UNIQUE_CHARACTERS = 8  # With so many different ones swapped, no two laps are likely to agree.
_SIGNATURE_BYTES = 64  # These say what kind of file a binary answer is.


class RecordedVocabulary(Vocabulary):
    """A recorded vocabulary also has the words and the texts that no lap may change."""

    def __init__(self, recording: Recording) -> None:
        self.kept = {"true", "false", "null"}.union(*(t.code_words for t in recording.turns))
        turns = [
            {text for content in turn.contents for _, text in texts_in(content)}
            for turn in recording.turns
        ]
        counts = Counter(text for texts in turns for text in texts)
        self.constants = {text for text, n in counts.items() if n > max(len(turns) / 2, 1)}
        """What most turns have, such as a model's name or a fixed page, would go on recurring."""
        super().__init__([[self._ordinary(text) for text in sorted(texts)] for texts in turns])

    def _ordinary(self, text: str) -> str:
        words = WORD.findall(text) if text not in self.constants else []
        return " ".join(w for w in words if w.isalpha() and w.casefold() not in self.kept)


class Lap(Rewording):
    """A lap changes each word in the same way wherever it stands, so references still hold."""

    def __init__(self, vocabulary: RecordedVocabulary, key: str, ending: str) -> None:
        """`ending` sets it apart from the thread's other laps, for names too short to swap."""
        super().__init__(vocabulary, key)
        self._vocabulary, self._ending = vocabulary, ending
        random = Random(f"lap {key}")
        digits, letters = random.sample("0123456789", 10), random.sample("abcdef", 6)
        self._hex = str.maketrans("0123456789abcdef", "".join(digits + letters))
        self._bytes = bytes(random.sample(range(256), 256))

    def text(self, content: str, ids_only: bool) -> str:
        if ids_only:
            return rewritten(content, self._message_id, nested=False)
        return rewritten(content, functools.cache(self._changed))

    def call(self, call: Call, ids_only: bool) -> Call:
        if not call.content or call.failure or call.is_setup or (ids_only and call.kind != "model"):
            return call
        if not call.is_base64:
            return replace(call, content=self.text(call.content, ids_only))
        data = base64.b64decode(call.content)
        data = data[:_SIGNATURE_BYTES] + data[_SIGNATURE_BYTES:].translate(self._bytes)
        return replace(call, content=base64.b64encode(data).decode())

    def _message_id(self, key: str, text: str) -> str:
        return self._changed(key, text) if key in _MESSAGE_ID_KEYS else text

    def _changed(self, key: str, text: str) -> str:
        if not text or text in self._vocabulary.constants:
            return text
        if _ID_KEY.search(key) and not (text.isalpha() and self._is_kept(text)):
            return self._name(text)
        if _LABEL.fullmatch(text) or (key in _LABEL_KEYS and len(text) <= _LONGEST_LABEL):
            return text
        if not _NAME.fullmatch(text):
            return self._prose(text)
        # Such as a value of an enum, which an ending would make invalid.
        is_codes_own = self._vocabulary.kept.issuperset(WORD.findall(text.casefold()))
        return text if is_codes_own and not _PATH.search(text) else self._name(text)

    def _prose(self, text: str) -> str:
        return _IN_PROSE.sub(lambda found: found[1] or self._word(found[0]), text)

    def _name(self, text: str) -> str:
        """One that came again would replace a message or a file, where a new one is added."""
        parts = _NAME_PARTS.fullmatch(text)
        assert parts
        start, middle, extension = parts.groups()
        words = [w for w in WORD.findall(middle) if not (self._is_kept(w) or w in self._words)]
        is_unique = len(set("".join(words))) >= _UNIQUE_CHARACTERS or not middle
        return start + self._prose(middle) + ("" if is_unique else self._ending) + extension

    def _is_kept(self, word: str) -> bool:
        return word.casefold() in self._vocabulary.kept or (len(word) <= 2 and word.isdigit())

    def _word(self, word: str) -> str:
        if self._is_kept(word):
            return word
        if word.isdigit():
            return word[0] + word[1:].translate(self._hex)  # It keeps its magnitude.
        swaps = self._hex if _HEX.fullmatch(word) else self._characters
        return self._words.get(word) or word.translate(swaps)
