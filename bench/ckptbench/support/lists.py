"""Lists as people type them: `a,b`, or `NAME=a,b`."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ckptbench.support.errors import InputError
from ckptbench.support.masking import remember_within
from ckptbench.support.units import split_list

Listed = str | int | Sequence[str | int] | None
"""A Python list, or comma-separated text."""
Named = Listed | Mapping[str, Any]
"""Also `NAME=V1,V2`, or a dict of such lists."""

_NAME = re.compile(r"[^=/?&]*=(?!=|$)")
"""The start of `NAME=VALUE`, and not of a URL with a query or of base64 with its padding."""
_THOUSANDS = re.compile(r"(?:^|[=,])\s*(\d{1,3},0\d\d)(?=,|\s*$)")
"""No item of a list starts with a zero, as the second of 20,000 would."""
_EITHER = re.compile(r"(?:^|=)\s*([1-9],\d{3}|\d\d,500)\s*$")
"""Such as 50,200 are everyday lists, and need no remark."""


def read_list(value: Listed, option: str) -> list[str]:
    if value not in (None, [], ()) and not split_list(value):
        raise InputError(f"{option} is empty")
    return split_list(value)


def one_of(*allowed: str) -> Callable[[str, str], str]:
    """A parser of one of these words, in any letter case."""

    def parse(text: str, option: str) -> str:
        if text.lower() not in allowed:
            raise InputError(f"{option}: {text.lower()!r} is not one of {', '.join(allowed)}")
        return text.lower()

    return parse


def doubts_about_commas(value: Named, option: str) -> Iterator[str]:
    """How `1,500` is read, since it may be meant as one number. `1,000` is refused."""
    entries = value.values() if isinstance(value, Mapping) else value
    for entry in [entries] if isinstance(entries, str | int) else entries or ():
        if not isinstance(entry, str):
            continue
        if match := _THOUSANDS.search(entry):
            raise InputError(
                f"{option}: commas part a list, so write {match[1]} as {match[1].replace(',', '')}"
            )
        if match := _EITHER.search(entry):
            first, second = match[1].split(",")
            yield (
                f"{option} {match[1]} is read as a list of {first} and {second}. "
                f"For one number, write {first}{second}."
            )


def read_named(value: Named, option: str) -> dict[str, list[str]]:
    """`NAME=V1,V2` by name. Values without a name go under the empty one."""
    if isinstance(value, Mapping):
        return {name: read_list(values, option) for name, values in value.items()}
    groups: dict[str, list[str]] = {}
    for entry in [value] if isinstance(value, str | int) else value or ():
        name = ""
        remember_within(str(entry))  # A password's own comma is about to cut it in two.
        for index, item in enumerate(str(entry).split(",")):
            if _NAME.match(item) or (index == 0 and "=" in item):
                name, _, item = map(str.strip, item.partition("="))
            groups.setdefault(name, []).append(item)
    return {name: read_list(items, f"{option} {name}".strip()) for name, items in groups.items()}
