"""Read the name of some of a user's code."""

import re
from pathlib import Path

from ckptbench.model.source import Source
from ckptbench.support.errors import InputError

_MODULE = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)*")


def find_code(typed: str, base: Path = Path()) -> Source | None:
    """`FILE.py`, `FILE.py:name` or `package.module:name`."""
    location, attribute = split_name(typed)
    paths = (str(base.absolute()),)
    if location.lower().endswith(".py"):
        file = base / Path(location).expanduser()
        if not file.is_file():
            raise InputError(f"there is no file {location}")
        name = file.name + (f":{attribute}" if attribute else "")
        return Source(name, str(file.resolve()), attribute, paths)
    if _MODULE.fullmatch(location) and (attribute or "." in location):
        return Source(typed, location, attribute, paths)
    return None


def split_name(typed: str) -> tuple[str, str | None]:
    location, colon, attribute = typed.rpartition(":")
    return (location, attribute) if colon and "/" not in attribute else (typed, None)
