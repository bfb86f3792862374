"""The rows of checks.csv."""

from typing import NamedTuple


class CheckRow(NamedTuple):
    """A check row is the verdict of one check on one release and backend."""

    check: str
    backend: str
    release: str
    status: str
    detail: str
    environment: str
    meaning: str
