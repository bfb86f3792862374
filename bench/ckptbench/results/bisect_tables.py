"""The rows of bisect.csv."""

from typing import NamedTuple


class BisectRow(NamedTuple):
    """A bisect row is one release that was tried."""

    release: str
    side: str
    """`old` if it is like the first release, else `new`."""
    detail: str
    meaning: str = ""
    """What the checks that were bisected mean for an app."""
