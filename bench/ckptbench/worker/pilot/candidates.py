"""The values that are worth trying in one slot, from what a trial has seen of the app."""

import enum
import functools
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Set
from typing import Any, TypeVar

from pydantic import ValidationError

from ckptbench.model.text import without_invented
from ckptbench.worker.explain import without_secrets
from ckptbench.worker.pilot.tracing import Line
from ckptbench.worker.pilot.trials import Met, Player, Trial
from ckptbench.worker.stand_ins.replies.prompts import schema_in
from ckptbench.worker.stand_ins.values import strings
from ckptbench.worker.stand_ins.values.choices import AS_PROMPTED, MADE_UP, Slot, decoded
from ckptbench.worker.stand_ins.values.meanings import is_approving, is_fault

Item = TypeVar("Item")
_MOST_WORDS = 40  # For one slot, or from one collection.
_LONGEST_WORD = 60
_READ_LETTERS = 4000  # Instructions stand before or after whatever a prompt quotes.
_TOKEN = re.compile(r"\w+(?:[-/]\w+)*")
_QUOTED = re.compile(rf"[`'\"]({_TOKEN.pattern})[`'\"]")
_FRAMED = re.compile(rf"(.+?)(?:([\[{{].*[\]}}]|{MADE_UP})(.*))?", re.DOTALL)
"""A text with JSON or made-up words after a label, such as `Action:` or the start of a fence."""
_COUNTS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


class Candidates:
    """Candidates come from the open tests near a slot or, if `wide`, from all that was seen."""

    def __init__(self, player: Player, trial: Trial, slot: Slot, wide: bool) -> None:
        self._player, self._trial, self.slot, self._wide = player, trial, slot, wide
        self._owner, _, self._name = slot.field.rpartition(".")
        met = trial.slots.get((slot.field, slot.kind), Met(slot, MADE_UP, ""))
        self._value = met.value
        told = (*slot.told, trial.said.get(self._owner, ""))
        self._told = [word for text in told for word in _words_told(text)]
        self._lines = sorted(trial.trace.lines.values(), key=lambda line: line.location)
        marks = {"content", "text"} if slot.kind == "reply" else {self._name}
        self._near = [
            each for each in self._lines if met.node in each.nodes or marks & {*each.names}
        ]
        raised = [each for each in trial.trace.errors if each.place in trial.troubles]
        failing = [each.line for each in raised if each.line in self._near]
        self._tests = [*failing, *(line for line in self._near if line.is_open)]
        self._is_troubled = bool(failing) or not trial.end
        is_wanting = self._is_troubled or self._owner in trial.troubles or player.has_nodes_left
        self._is_settled = not (is_wanting or slot.kind == "answer")
        """With nothing left to reach or mend, only an answer that the app asks for is tried."""
        if self._is_settled and slot.kind != "reply":
            self._tests = [line for line in self._tests if self._name in line.names]

    def __iter__(self) -> Iterator[Any]:
        """Each differs by one step from the value that the trial had."""
        values = {repr(each): each for each in self._values()} if self._may_matter() else {}
        values.pop(repr(self._value), None)
        return filter(lambda each: not self._is_settled or self.is_meant(each), values.values())

    def is_meant(self, candidate: Any) -> bool:
        """Whether a model might well give it: each of its words is in what the model was told."""
        text = re.sub(rf"{MADE_UP}|: (true|false)", "", str(candidate)).casefold()
        return {word.casefold() for word in self._told}.issuperset(_TOKEN.findall(text))

    def is_fuller(self, candidate: Any, result: Trial) -> bool:
        """Whether it is a list that the code took apart, or has one more key that was asked for."""
        if self._value == MADE_UP and candidate in self._lists()[:-2]:
            return result.trace.covered != self._trial.trace.covered
        before, after = decoded(self._value), decoded(candidate)
        if not (isinstance(before, dict) and isinstance(after, dict)):
            return False
        added = [key for key in after if key not in before and key in self._keys]
        return any(after[key] == _first(key) and self.is_meant(key) for key in added)

    def _may_matter(self) -> bool:
        if not self._owner or self._value == AS_PROMPTED:
            return False
        if self.slot.kind == "result":
            return self._is_troubled  # A made-up result must fit, but is not to pick branches.
        is_read = self.slot.kind in ("reply", "answer", "any") and bool(self._lines)
        # Any tool names its own arguments, so there only a test counts.
        naming = self._tests if self._owner in self._trial.said else self._lines
        is_read = is_read or any(self._name in line.names for line in naming)
        return bool(is_read or not self._trial.end or self._owner in self._trial.skipped)

    def _values(self) -> Iterator[Any]:
        kind = self.slot.kind
        if kind == "array":
            is_tested = any(self._name in line.names for line in self._tests)
            if (is_tested and is_fault(self._name)) or self._trial.is_endless or self._wide:
                yield "[]"
        elif kind in ("integer", "number"):
            yield from (n for n in self._numbers if kind == "number" or type(n) is int)
        elif kind == "string":
            yield from (*self._offered(), *self._references(), *self._words)
        elif kind in ("reply", "answer", "result", "any"):
            if kind == "reply" and self._is_troubled and schema_in("\n".join(self.slot.told)):
                yield AS_PROMPTED
            value = {} if kind == "any" and self._value == MADE_UP else decoded(self._value)
            for edit in self._edits(value, is_text=kind == "reply"):
                # A word in place of a tool's result would fit only by chance, and be too small.
                if kind != "result" or not isinstance(edit, str):
                    yield _encoded(edit)
            if kind == "reply" and self._value == MADE_UP:
                yield from self._lists()[: None if self._wide else -2]

    @functools.cached_property
    def _words(self) -> list[str]:
        routes = self._player.routes
        words = [*filter(self.is_meant, routes if self._tests else ()), *self._named(self._tests)]
        if self._wide:
            # The more places name a word, and the more it stands out, the sooner it is tried.
            said = _TOKEN.findall(str(self._trial.error or "")[:_READ_LETTERS])
            places = (routes, self._named(self._near), self._named(self._lines), said, self._told)
            counts = Counter(word for place in places for word in dict.fromkeys(place))
            counts.update([w for w in self._told if not w.isalpha() or w.isupper()])
            words = [word for word, _ in counts.most_common()]
        # What is found goes into results, and an app may well compare an answer with a password.
        return without_secrets(list(dict.fromkeys(words))[:_MOST_WORDS])

    def _named(self, lines: Iterable[Line]) -> list[str]:
        """The lines' own words, and those of the tables that they consult."""
        sources: list[Iterator[str]] = []
        channels = self._player.subject.graph.channels.keys()
        for line in lines:
            tables = [each for each in line.values if not _is_record(each, line, channels)]
            sources += map(_words_in, [[c for c in line.constants if c not in line.keys], *tables])
        return list(interleaved(sources))

    @functools.cached_property
    def _keys(self) -> list[str]:
        errors = [self._trial.error, *(each.error for each in self._trial.trace.errors)]
        return missing_keys(errors, self._lines if self._wide else self._near)

    @functools.cached_property
    def _numbers(self) -> list[float]:
        """The ends of the range that the prompt gives, and both sides of each test."""
        told = sorted(int(word) for word in self._told if word.isdecimal() and len(word) < 4)
        tested = [n for line in self._tests for n in line.constants if type(n) in (int, float)]
        sides = [n + step for n in tested for step in (0, 1, -1) if n + step >= 0]
        first = [0, 1] if self._is_troubled else []
        return [*told[:1], *told[-1:], *first, *sides] if first or tested else []

    def _lists(self) -> list[str]:
        """With as many items as the prompt's first count. The last two are a library's forms."""
        splitting = [line for line in self._near if {"split", "splitlines"} & {*line.names}]
        marks = [c for line in splitting for c in line.constants if c in (",", ", ", ";")]
        counts = (_COUNTS.index(word) + 2 if word in _COUNTS else word for word in self._told)
        count = next((int(n) for n in counts if str(n) in map(str, range(2, 11))), 2)
        forms = [mark.join([MADE_UP] * count) for mark in (*marks, "\n") if splitting]
        return [*forms, *("\n".join([f"{mark} {MADE_UP}"] * count) for mark in ("1.", "-"))]

    def _offered(self) -> list[str]:
        """The words that a tool quoted as it turned its arguments down."""
        reply = self._trial.said.get(self._owner, "").partition("\n")[0]
        return without_secrets(_QUOTED.findall(reply)) if self._owner in self._trial.skipped else []

    def _references(self) -> list[str]:
        """To the arguments of other tools, and first to those of the same name."""
        player = self._player
        sound = (each for each in player.arguments if each.partition(".")[0] not in player.skipped)
        fields = sorted(sound, key=lambda each: (not each.endswith(self._name), each))
        return [f"<{field}>" for field in fields if self._owner in self._trial.skipped]

    def _edits(self, value: Any, is_text: bool = False) -> Iterator[Any]:
        if isinstance(value, dict):
            for key in (key for key in self._keys if key not in value):
                yield from (value | {key: leaf} for leaf in (_first(key), *self._leaves(None)))
            for outer, inner in (pair for t in self._tests for pair in itertools.pairwise(t.keys)):
                yield from (value | {outer: {inner: leaf}} for leaf in self._leaves(None))
            yield from (value | {word: MADE_UP} for word in self._words[:3])  # `word in data`
            for key in reversed(value):
                yield from (value | {key: edit} for edit in self._edits(value[key]))
        elif isinstance(value, list) and value:
            yield from ([edit] * len(value) for edit in self._edits(value[0]))
            for at, item in enumerate(value if self._is_troubled else ()):
                yield from ([*value[:at], edit, *value[at + 1 :]] for edit in self._edits(item))
        if self._is_troubled and not isinstance(value, dict):
            yield from ({}, *([MADE_UP] * count for count in (2, 3, 4)), MADE_UP)
        yield from self._leaves(value, is_text)
        is_label = is_text and isinstance(value, str) and value != MADE_UP
        if is_label and (framed := _FRAMED.fullmatch(value)):
            before, inner, after = framed.groups("")
            edits = self._edits(decoded(inner or MADE_UP))
            yield from (f"{before}{_encoded(edit)}{after}" for edit in edits)

    def _leaves(self, value: Any, is_text: bool = False) -> Iterator[Any]:
        patterns = [word for word in self._words if re.search(r"[(\[\\|]", word)]
        words = [word for word in self._words if word not in patterns]
        yield from words
        if self._is_troubled or patterns or type(value) in (int, float):
            yield from self._numbers
        if (self._tests or self.slot.kind == "answer" or self._wide) and not is_text:
            yield from (True, False, 1)
        for pattern in patterns:
            yield from strings.examples(pattern, [*words, *map(str, self._numbers), "{}"])


def missing_keys(errors: Iterable[BaseException | None], lines: Iterable[Line]) -> list[str]:
    """Those that errors name, and those that lines read from no mapping that has them."""
    keys: list[Any] = []
    for error in errors:
        if isinstance(error, KeyError):
            keys += error.args[:1]
        elif isinstance(error, ValidationError):
            keys += [part for each in error.errors() for part in each["loc"]]
    for line in lines:
        held = [each for each in line.values if isinstance(each, dict)]
        keys += [key for key in line.keys if not any(key in each for each in held)]
    return list(dict.fromkeys(key for key in keys if isinstance(key, str) and " " not in key))


def interleaved(sources: Iterable[Iterable[Item]]) -> Iterator[Item]:
    """The first of each source comes before the second of any."""
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*sources)))


def _encoded(value: Any) -> Any:
    return json.dumps(value) if isinstance(value, dict | list) else value


def _first(key: str) -> Any:
    """A key's first value. Code that expects a list would take a text too, letter by letter."""
    if is_approving(key):
        return True
    return [MADE_UP] * 2 if key.endswith("s") and not key.endswith(("ss", "us")) else MADE_UP


@functools.cache
def _words_told(text: str) -> list[str]:
    if len(text) > 2 * _READ_LETTERS:
        text = f"{text[:_READ_LETTERS]}\n{text[-_READ_LETTERS:]}"
    return _TOKEN.findall(without_invented(text))


def _is_record(value: Any, line: Line, channels: Set[str]) -> bool:
    """Whether it is a mapping of fields, such as the state or the config."""
    if not isinstance(value, dict):
        return False
    return value.keys() <= channels or not value.keys().isdisjoint([*line.keys, "configurable"])


def _words_in(value: Any, depth: int = 4) -> Iterator[str]:
    if isinstance(value, enum.Enum | re.Pattern):
        value = value.value if isinstance(value, enum.Enum) else value.pattern
    if isinstance(value, Mapping):
        value = list(value.items())
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if isinstance(value, str):
        if value.strip() and len(value) <= _LONGEST_WORD:
            yield value
    elif depth and isinstance(value, list | tuple | enum.EnumType):
        for item in list[Any](value)[:_MOST_WORDS]:
            yield from _words_in(item, depth - 1)
