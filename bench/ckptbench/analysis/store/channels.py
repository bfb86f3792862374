"""How a thread's channels behave, as far as their sizes can tell."""

from dataclasses import dataclass, field

from ckptbench.analysis.store.thread import Checkpoint, Thread
from ckptbench.model.rows import INLINE_JSON, is_state, namespace_kind, qualified

FRAMING = 8
"""The bytes by which one value can differ between a write and a checkpoint."""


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


def reduced_in(thread: Thread) -> set[str]:
    """The channels that it shows to have a reducer, by their names alone.

    A reducer that only ever merges the same dict again leaves the same rows as none does.
    """
    reduced = thread.delta_channels
    for each in thread.checkpoints:
        for row in (each.row, *each.blobs):
            # Beside blobs, an inline value is in another encoding than its write.
            for name, size in row.parts if row.type != INLINE_JSON else ():
                if size and name not in reduced and is_state(name) and _merged(each, name, size):
                    reduced.add(name)
    return reduced


def _merged(checkpoint: Checkpoint, channel: str, size: int) -> bool:
    """Whether a new version's size is not that of any write which made it."""
    # After a pause under `exit` durability, the writes of the later steps are not saved.
    if not (checkpoint.parent and checkpoint.follows_parent and checkpoint.changed(channel)):
        return False
    written = False
    for write in checkpoint.parent.writes:
        [(name, write_size)] = write.parts
        if name == channel:
            if abs(size - write_size) <= FRAMING:
                return False
            written = True
    return written
