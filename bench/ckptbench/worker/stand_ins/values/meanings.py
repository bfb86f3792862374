"""What a field or a tool is for, as far as its name and description tell."""

import re
from typing import Any

from ckptbench.worker.stand_ins.values import strings

_ENDINGS = {"finish", "finished", "end", "done", "complete", "completed", "stop", "final"}
_SCORES = {"score", "rating", "confidence", "grade", "quality", "relevance", "probability"}
_INDEXES = {"index", "idx", "indexes", "indices"}
_COUNTED_FROM = re.compile(
    r"\b(?:(0|zero|1|one)[ -](?:based|indexed)|start\w* (?:at|from) (0|1)\b|index\b)", re.IGNORECASE
)
_FAULTS = re.compile(
    r"(error|issue|problem|gap|violation|concern|flaw|mistake|need|require|revision)s?"
    r"|missing|more|retry|again|continue|revise|follow|hallucinat\w+"
)
_APPROVING = re.compile(
    r"(y|yes|ok|okay|true|(is_)?(approv|accept|confirm)\w*|continue|proceed|allow|done)", re.I
)


def is_approving(word: object) -> bool:
    return _APPROVING.fullmatch(str(word)) is not None


def is_ending(name: object) -> bool:
    """Whether a tool or a choice is named as if it ended a loop."""
    words = strings.words_of(str(name))
    return words[-1] in _ENDINGS or words[0] in ("final", "finish")


def is_score(name: str) -> bool:
    return not _SCORES.isdisjoint(strings.words_of(name))


def is_fault(name: str) -> bool:
    """Whether a field is named as if it called for more work, like `issues` or `needs_review`."""
    words = strings.words_of(name)
    return any(map(_FAULTS.fullmatch, words)) and {"no", "free"}.isdisjoint(words)


def first_index(schema: dict[str, Any], name: str) -> int | None:
    """The number of a list's first item, where the field picks one."""
    said = list(_COUNTED_FROM.finditer(str(schema.get("description"))))
    if said or strings.words_of(name)[-1] in _INDEXES:
        return 1 if any({"1", "one"} & set(match.groups()) for match in said) else 0
    return None
