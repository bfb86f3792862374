"""Tell from the size of a channel's value, turn by turn, whether its growth stops or runs away."""

import bisect
import itertools
import math
import statistics
from collections.abc import Mapping, Sequence
from typing import NamedTuple

# A size counts as exponential if it grew this many times over in each third of the second half
# of its thread. One large write lifts only one third, and a cubic's last third gives 1.73.
_EXPONENTIAL_FACTOR = 1.8
_THIRDS = 3
_FEWEST_TURNS = 2 * _THIRDS
# Likewise for a size that grows faster than its thread: halfway between linear and quadratic.
_SUPERLINEAR_EXPONENT = 1.5
_SHORTEST_TAIL = 4
_STALLED = 0.3
"""A size has stopped growing if its last values gained under this share of its earlier pace."""


def level_from(sizes: Sequence[float]) -> int | None:
    """The index from which a size has stopped growing, or None if it still grows."""
    tail = max(_SHORTEST_TAIL, len(sizes) // 8)
    if len(sizes) <= 2 * tail:
        return None if sizes[-1] > sizes[0] else 0
    earlier, late = sizes[:-tail], max(sizes[-tail:])
    rises = [b - a for a, b in itertools.pairwise(earlier) if b > a]
    # Beside the mean pace after one large write, all ordinary growth would look like none.
    pace = min((max(earlier) - sizes[0]) / len(earlier), statistics.median(rises or [0]))
    if late - max(earlier) > _STALLED * pace * tail:
        return None
    return next(index for index, size in enumerate(sizes) if size >= late)


class Runaway(NamedTuple):
    """A runaway is a channel whose value grows faster than the number of turns."""

    channel: str
    turn: int
    state_bytes: float
    exponent: float
    """The size grew as this power of the turns, over the second half of them."""
    turns_to_double: float | None
    """None unless the growth is exponential."""

    def bytes_at(self, turn: int) -> float:
        """If it goes on as it does."""
        if self.turns_to_double is None:
            return float(self.state_bytes * (turn / self.turn) ** self.exponent)
        doublings = min((turn - self.turn) / self.turns_to_double, 100)
        return float(self.state_bytes * 2**doublings)


def runaway(channel: str, sizes: Mapping[int, float]) -> Runaway | None:
    """`sizes` gives the value's bytes after some of a thread's turns."""
    turns = sorted(sizes)
    if not turns or turns[-1] < _FEWEST_TURNS:
        return None
    wanted = [turns[-1] * (_THIRDS + n) / (2 * _THIRDS) for n in range(_THIRDS + 1)]
    points = [turns[max(bisect.bisect_right(turns, at) - 1, 0)] for at in wanted]
    if len(set(points)) < len(points) or not all(sizes[at] for at in points):
        return None
    spans = list(itertools.pairwise(points))
    factors = [sizes[end] / sizes[start] for start, end in spans]
    exponents = [math.log(f, end / start) for f, (start, end) in zip(factors, spans, strict=True)]
    if min(exponents) < _SUPERLINEAR_EXPONENT:
        return None
    first, last, factor = points[0], points[-1], math.prod(factors)
    doubles = (last - first) / math.log2(factor) if min(factors) >= _EXPONENTIAL_FACTOR else None
    return Runaway(channel, last, sizes[last], math.log(factor, last / first), doubles)


def diagnosis(found: Runaway, subgraphs: Sequence[str]) -> tuple[str, str]:
    """The evidence and the remedy. `subgraphs` are those that have a channel of the same name."""
    name = f"`{found.channel}`"
    if found.turns_to_double is None:
        shape = "cubic" if round(found.exponent) == 2 else "faster than quadratic"
        evidence = (
            f"The value of {name} grows as the turns to the power {found.exponent:.1f}, so "
            f"storing it whole is {shape}."
        )
    else:
        turns = round(found.turns_to_double, 1)
        pace = "turn" if turns == 1 else f"{turns:g} turns"
        evidence = f"The growth of {name} is exponential: its value doubles every {pace}."
    if subgraphs:
        return (
            f"{evidence} The likely cause is that the subgraph `{subgraphs[0]}` shares {name} "
            "and returns all of it, which the reducer then appends to itself.",
            "Return only the new items from the subgraph, or give it an output schema without "
            f"{name}.",
        )
    return (
        f"{evidence} The likely cause is that earlier items are written again: a node returns "
        "the whole list, or the input sends the history again without ids.",
        "Write only the new items, or give each message an id that stays the same.",
    )
