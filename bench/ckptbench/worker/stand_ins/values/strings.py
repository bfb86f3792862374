"""Seeded strings in the form that a field's format, pattern or name asks for."""

import datetime
import importlib
import re
import string
import sys
import uuid
from random import Random
from typing import Any

from ckptbench.model.text import Text
from ckptbench.worker.stand_ins import draws

_EPOCH = datetime.datetime(2026, 1, 1)
_YEAR_MINUTES = 365 * 24 * 60

# The last word of a field's name, and the format that it implies.
_FORMATS = {
    word: form
    for form, words in {
        "date": "date day checkin checkout birthday deadline dob",
        "date-time": "datetime timestamp at time",
        "uri": "url urls uri link links website href endpoint",
        "email": "email emails recipient recipients sender to cc",
        "uuid": "uuid guid",
        "id": "id ids sku number code",
        "path": "path paths file files filename filepath",
        "directory": "dir directory folder",
        "phone": "phone",
        "timezone": "timezone tz",
        "expression": "expression equation formula",
        "sql": "sql",
    }.items()
    for word in words.split()
}

# The assumed bytes of free text: a label, a line such as a query, and a paragraph.
_LABEL, _LINE, _PARAGRAPH = 16, 60, 400
_LABELS = "name names title city location country category type label tag tags key status unit"
_PARAGRAPHS = (
    "content body text summary report answer response brief description reasoning rationale "
    "reflection explanation feedback analysis plan draft message thought critique notes"
)
# re's parser has no public name, and is the same from Python 3.11 on.
_PARSER = importlib.import_module("re._parser")
_EXAMPLES = 12  # Enough to take each of a few alternatives.
_CLASSES = {"CATEGORY_DIGIT": string.digits, "CATEGORY_SPACE": " "}


def words_of(name: str) -> list[str]:
    """The words of a name in snake case or camel case."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)] or [""]


def assumed_bytes(name: str) -> int:
    word = words_of(name)[-1]
    if word in _LABELS.split():
        return _LABEL
    return _PARAGRAPH if word in _PARAGRAPHS.split() else _LINE


def is_paragraph(name: str) -> bool:
    return assumed_bytes(name) == _PARAGRAPH


def formatted(schema: dict[str, Any], name: str, key: str, usual: str = "") -> str | None:
    """A string in the field's own form, or None where it takes free text."""
    if pattern := schema.get("pattern"):
        try:
            parsed = _PARSER.parse(pattern)
        except re.error:
            return None  # JSON Schema's dialect has forms that Python's lacks.
        least, most = int(schema.get("minLength") or 0), int(schema.get("maxLength") or sys.maxsize)
        tried = (_matching(parsed, Random(key), n) for n in (_LABEL // 2, least, 1))
        return next((text for text in tried if least <= len(text) <= most), None)
    form = schema.get("format") or _FORMATS.get(words_of(name)[-1], usual)
    if "YYYY-MM-DD" in str(schema.get("description")) and form != "date-time":
        form = "date"
    if not form:
        return None
    number = draws.number(key)
    moment = _EPOCH + datetime.timedelta(minutes=number % _YEAR_MINUTES)
    slug = "-".join(re.findall("[a-z]+", Text()(key, _LABEL)))
    url = f"https://example.com/{slug}/{number % 10**6}"
    return {
        "date": moment.date().isoformat(),
        "date-time": f"{moment.isoformat()}Z",
        "time": moment.time().isoformat(),
        "duration": "PT1H",
        "uri": url,
        "url": url,
        "email": f"{slug}@example.com",
        "hostname": "example.com",
        "ipv4": "192.0.2.1",
        "ipv6": "2001:db8::1",
        "uuid": str(uuid.UUID(int=Random(key).getrandbits(128), version=4)),
        "id": str(10**5 + number % (9 * 10**5)),
        "path": f"{slug}-{number % 1000}.md",
        "slug": slug,
        "directory": ".",
        "phone": f"+1202555{100 + number % 100:04}",
        "timezone": "UTC",
        "expression": f"{number % 97} * {number % 89} + 1",
        "sql": "SELECT 1",
    }.get(re.sub(r"(?<=uuid)\d|^file-", "", form))


def examples(pattern: str, words: list[str]) -> list[str]:
    """Texts that may match a regular expression, first with each word in place of its groups."""
    try:
        parsed = _PARSER.parse(pattern)
    except re.error:
        return [pattern]
    pieces = [(str(kind), value) for kind, value in parsed]
    worded = (
        "".join(word if k == "SUBPATTERN" else _piece(k, v, Random(0), 1) for k, v in pieces)
        for word in words
    )
    return [*worded, *(_matching(parsed, Random(seed), 1) for seed in range(_EXAMPLES))]


def _matching(parsed: Any, random: Random, repeats: int) -> str:
    return "".join(_piece(str(kind), value, random, repeats) for kind, value in parsed)


def _piece(kind: str, value: Any, random: Random, repeats: int) -> str:
    match kind:
        case "LITERAL":
            return chr(value)
        case "RANGE":
            return chr(random.randint(*value))
        case "CATEGORY":
            return random.choice(_CLASSES.get(str(value), string.ascii_lowercase))
        case "IN" if str(value[0][0]) != "NEGATE":
            return _matching([random.choice(value)], random, repeats)
        case "IN" | "ANY" | "NOT_LITERAL":
            return random.choice(string.ascii_lowercase)
        case "BRANCH":
            return _matching(random.choice(value[-1]), random, repeats)
        case "SUBPATTERN":
            return _matching(value[-1], random, repeats)
        case "MAX_REPEAT" | "MIN_REPEAT":
            least, most, repeated = value
            count = max(least, min(most, repeats))
            return "".join(_matching(repeated, random, repeats) for _ in range(count))
    return ""
