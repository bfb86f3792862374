"""The threads that a file of `--only` or `--except` names.

## Lists of threads

A file for `--only` or `--except` is UTF-8 of up to 10 MB, with one id or pattern a line. `--except`
wins, and both lists are copied into the script. Up to 1,000 patterns may use `*`, `?`, `[a-f0-9]`
and `[!0-9]`, and match a whole id in the same letter case. Write `[*]`, `[?]` and `[[]` for those
characters.

An empty `--only` file deletes nothing. A list that may have been misread is refused, such as an
`--except` file that names no thread, an id in quotes, or a pattern that is also an id.
"""

import fnmatch
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

_PART = re.compile(r"\[(?:[*?\[]|!?(?:[0-9]-[0-9]|[a-z]-[a-z]|[A-Z]-[A-Z]|\w)+)\]|.", re.ASCII)
"""A set of characters that every database reads alike, or one character."""


def is_pattern(line: str) -> bool:
    return "*" in line or "?" in line or ("[" in line and len(_PART.findall(line)) < len(line))


@dataclass(frozen=True)
class ThreadList:
    """A thread list is some ids, and glob patterns that each match a whole id."""

    ids: frozenset[str] = frozenset()
    patterns: tuple[str, ...] = ()

    @classmethod
    def of(cls, lines: Iterable[str]) -> "ThreadList":
        """Each line is an id, even if it is a pattern too."""
        ids = frozenset(lines)
        return cls(ids, tuple(sorted(filter(is_pattern, ids))))

    def with_ids(self, ids: Iterable[str]) -> "ThreadList":
        return ThreadList(self.ids.union(ids), self.patterns)

    def __contains__(self, thread: str) -> bool:
        return thread in self.ids or any(each.match(thread) for each in self._compiled)

    @property
    def globs(self) -> list[str]:
        """The patterns, with each bracket that opens no set written as `[[]`."""
        return [
            "".join("[[]" if part == "[" else part for part in _PART.findall(pattern))
            for pattern in self.patterns
        ]

    @property
    def regular_expressions(self) -> list[str]:
        return [f"^{''.join(map(_as_regular, _PART.findall(each)))}$" for each in self.patterns]

    @cached_property
    def _compiled(self) -> list[re.Pattern[str]]:
        return [re.compile(fnmatch.translate(glob)) for glob in self.globs]


def _as_regular(part: str) -> str:
    if len(part) > 1:
        return part.replace("[!", "[^")
    return {"*": ".*", "?": "."}.get(part, re.escape(part))
