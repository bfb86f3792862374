"""How a thread's channels behave, as far as their sizes can tell."""

import itertools
import operator
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ckptbench.analysis.store.thread import Checkpoint, Thread
from ckptbench.model.growth import level_from
from ckptbench.model.rows import INLINE_JSON, is_state, namespace_kind, qualified

FRAMING = 8
"""The bytes by which one value can differ between a write and a checkpoint."""
LARGE = 256
"""Smaller values cost less than the rows that hold them."""
_GROWN = 1.5
"""A channel has grown once it is this many times its first size."""
_NOISE = 1.1
"""Sizes within this factor differ only as one message does from another."""
_FEWEST_FOR_PLATEAU = 9


@dataclass
class ChannelTraits:
    """Channel traits are what threads show of a graph's channels, by their qualified names."""

    reduced: set[str] = field(default_factory=set)
    """Those with a reducer, by their names alone."""
    delta: set[str] = field(default_factory=set)
    stored: set[str] = field(default_factory=set)
    lasting: set[str] = field(default_factory=set)
    """Those that keep their value through a step which does not write them."""

    def add(self, other: "ChannelTraits") -> None:
        for name, channels in vars(self).items():
            channels |= getattr(other, name)


def traits_of(thread: Thread) -> ChannelTraits:
    traits = ChannelTraits()
    for each in thread.checkpoints:
        graph, facts = namespace_kind(each.namespace), each.facts
        traits.delta.update(qualified(graph, name) for name in facts.counters or ())
        for name in filter(is_state, facts.versions or ()):
            if thread.value_bytes(each, name) is not None:
                traits.stored.add(qualified(graph, name))
                if facts.source == "loop" and name not in (facts.updated or [name]):
                    traits.lasting.add(qualified(graph, name))
    return traits


@dataclass
class ChannelCopies:
    """Channel copies are the bytes that a thread spends on storing each root channel again."""

    reduced: set[str] = field(default_factory=set)
    """Channels with a reducer: a version's size is not that of any write which made it."""
    delta: set[str] = field(default_factory=set)
    growing: dict[str, int] = field(default_factory=dict)
    """Channels that keep growing, with the bytes of all their copies but the newest."""
    trimmed: dict[str, int] = field(default_factory=dict)
    """Likewise for those that grew, and then shrank or levelled off."""
    unchanged: dict[str, int] = field(default_factory=dict)
    """Other channels, with the bytes of the copies of a version that was already stored."""
    rewritten: dict[str, int] = field(default_factory=dict)
    """Likewise for new versions of the same size, which may or may not be the same value."""


def copies_in(thread: Thread) -> ChannelCopies:
    found = ChannelCopies(delta=set().union(*thread.delta.values()))
    sizes: dict[str, list[int]] = defaultdict(list)
    reduced, unchanged = found.reduced, found.unchanged
    for each in thread.checkpoints:
        for row in (each.row, *each.blobs):
            for name, size in row.parts:
                # Most parts are of channels that have been met, which is the quicker test.
                if not (size and (name in sizes or is_state(name))):
                    continue
                if not each.namespace:
                    sizes[name].append(size)
                    if size > LARGE and row is each.row and not each.changed(name):
                        unchanged[name] = unchanged.get(name, 0) + size
                # Beside blobs, an inline value is in another encoding than its write.
                if name not in reduced and row.type != INLINE_JSON and _merged(each, name, size):
                    reduced.add(name)
    for name in sizes.keys() - found.delta:
        _classify(name, sizes[name], found, thread)
    return found


def _merged(checkpoint: Checkpoint, channel: str, size: int) -> bool:
    """Whether a new version's size is not that of any write which made it."""
    if not (checkpoint.parent and checkpoint.changed(channel)):
        return False
    written = False
    for write in checkpoint.parent.writes:
        [(name, write_size)] = write.parts
        if name == channel:
            if abs(size - write_size) <= FRAMING:
                return False
            written = True
    return written


def _classify(name: str, sizes: Sequence[int], found: ChannelCopies, thread: Thread) -> None:
    grew = max(sizes) > max(_GROWN * sizes[0], LARGE)
    if grew and (name in found.reduced or _mostly_rises(sizes)):
        bounded = _levels_off(sizes) or _shrinks(sizes, thread)
        (found.trimmed if bounded else found.growing)[name] = sum(sizes[:-1])
        found.unchanged.pop(name, None)
    else:
        same = sum([b for a, b in itertools.pairwise(sizes) if a == b and b > LARGE])
        found.rewritten[name] = same - found.unchanged.get(name, 0)


def _mostly_rises(sizes: Sequence[int]) -> bool:
    rises, falls = (sum(map(test, sizes, sizes[1:])) for test in (operator.lt, operator.gt))
    return bool(rises >= max(2, 3 * falls))


def _levels_off(sizes: Sequence[int]) -> bool:
    versions = [size for size, _ in itertools.groupby(sizes)]
    return len(versions) >= _FEWEST_FOR_PLATEAU and level_from(versions) is not None


def _shrinks(sizes: Sequence[int], thread: Thread) -> bool:
    """In a thread with forks, a size also falls where one goes back."""
    falls = [a for a, b in itertools.pairwise(sizes) if a > b and a > _NOISE * b]
    return bool(falls) and all(b.parent is a for a, b in itertools.pairwise(thread.root))
