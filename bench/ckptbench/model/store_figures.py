"""What an app's turns write, in figures that a store and a run can both give.

They count what nodes write, and not what a saver keeps of it. So they are the same under every
reducer, durability, backend and serializer.
"""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from ckptbench.model.rows import is_state, namespace_kind, qualified

CHECKPOINTS = "(checkpoints)"
"""The figure that counts a turn's steps, in all graphs. Every other figure is in bytes."""
_RESULTS = ("__return__", "__previous__", "__end__")
"""The channels of the functional API, which has no state to write to."""

Written = Counter[str]
"""One turn's figures, by name. A turn goes from one input to the next, through any pauses."""


class Stage(NamedTuple):
    """A stage is one figure of a store's turns, from one turn number up to the next stage's."""

    from_turn: int
    turns: int
    """How many turns were measured."""
    mean: float
    deviation: float
    largest: float


@dataclass(frozen=True)
class StoreFigures:
    """Store figures are what the turns of a profile's store wrote, for a run to be held against."""

    stages: tuple[tuple[str, tuple[Stage, ...]], ...]
    """By figure. One that has more than two stages changes as its thread grows."""
    up_to_turn: int
    """Too few of the store's threads are longer than this to speak for later turns."""
    at_least: bool = False
    """Whether the store has kept only a part of what its turns wrote."""


def graph_of(namespace: str) -> str:
    """One name for all calls of a subgraph, however many one task makes. The root's is empty."""
    return "|".join(part for part in namespace_kind(namespace).split("|") if not part.isdigit())


def figure_of(namespace: str, channel: str) -> str | None:
    """The figure that a write counts towards.

    `Send`s are left out: what an agent copies into them differs between releases.
    """
    is_counted = is_state(channel) or channel in _RESULTS
    return qualified(graph_of(namespace), channel) if is_counted else None
