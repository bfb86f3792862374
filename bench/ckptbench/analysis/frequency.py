"""The one rule by which `run` and `size` choose among the reducers that they measured."""

from collections.abc import Mapping
from typing import TypeVar

Option = TypeVar("Option")
ALIKE = 1.1
"""Sizes within this factor of the least are as good as it."""
_NEGLIGIBLE = 0.05
"""So are those that exceed it by less than this share of today's size."""


def lowest_good_frequency(
    options: Mapping[Option, tuple[float, float]], today_size: float
) -> Option:
    """Each option has a size and a snapshot frequency. The lowest replays least on a restore.

    Timings play no part, or two runs of one app could give different advice.
    """
    least = min(size for size, _ in options.values())
    most = max(ALIKE * least, least + _NEGLIGIBLE * today_size)
    good = [option for option, (size, _) in options.items() if size <= most]
    return min(good, key=lambda option: options[option][::-1])
