"""What a thread needs in order to restore and go on.

One rule serves every cleanup of history. A *cut* is a checkpoint of the root graph from which all
later ones descend. The *horizon* is the newest cut, saved by a run, at or before the oldest
checkpoint that is to be kept. A cleanup keeps:

- the root graph's checkpoints from a cut that is early enough for the horizon to restore;
- each subgraph call that was made from the horizon on;
- of a subgraph with its own memory, what a run from any kept checkpoint of the root graph reads.

So only the oldest kept checkpoint of the root graph lacks its parent. A later cut that does shows
that the thread began again.
"""

from collections.abc import Iterator
from functools import cached_property

from ckptbench.analysis.store.pauses import parent_sent
from ckptbench.analysis.store.thread import Checkpoint, Thread
from ckptbench.model import storage_rules as rules
from ckptbench.model.rows import INPUT, is_state

_PAST_ALL_IDS = "~"


class Needs:
    """A thread's needs say which of its checkpoints a cleanup keeps."""

    def __init__(self, thread: Thread) -> None:
        self._thread = thread

    @cached_property
    def doubtful(self) -> bool:
        """Whether rows are damaged or missing, so that the rest may be its only state."""
        thread = self._thread
        return (
            thread.damaged
            or bool(gaps(thread))
            or any(
                self._reads(head)[1] or any(_lost_blobs(thread, head))
                for head in live_heads(thread)
            )
        )

    def kept(self, turns: int | None, recent: float) -> list[Checkpoint]:
        """For its last turns, or else its head, and for whatever was written after `recent`."""
        thread, cuts = self._thread, self._thread.cuts
        if not thread.root:
            return thread.checkpoints
        oldest = thread.root[-1].id if turns is None else _before_turns(thread, turns)
        settled = (c for c in cuts if c.id <= oldest and c.facts.source == "loop")
        if not (horizon := next((c for c in settled if (c.time() or 0) <= recent), None)):
            return thread.checkpoints
        needed = self._oldest_read(horizon)
        floors = {"": next((cut.id for cut in cuts if cut.id <= needed), "")}
        for namespace, head in thread.heads.items():
            if rules.is_subgraph_call(namespace):
                ended = rules.call_has_ended(head.facts.called_from, horizon.id)
                floors[namespace] = _PAST_ALL_IDS if ended else ""
            elif namespace:
                floors[namespace] = self._memory_floor(head, floors[""])
        return [each for each in thread.checkpoints if each.id >= floors[each.namespace]]

    def parents_read(self) -> set[tuple[str, str | None]]:
        """The namespace and id of each head's parent whose writes are read, even if it is gone."""
        heads = live_heads(self._thread)
        return {(each.namespace, each.facts.parent) for each in heads if self._needs_parent(each)}

    def _memory_floor(self, head: Checkpoint, root_floor: str) -> str:
        earlier = (c for c in reversed(self._thread.checkpoints) if c.id < root_floor)
        for each in earlier:
            if each.namespace == head.namespace and each.facts.source == "loop":
                return min(self._oldest_read(each), self._reads(head)[0])
        return ""

    def _oldest_read(self, checkpoint: Checkpoint) -> str:
        oldest, _ = self._reads(checkpoint)
        parent = checkpoint.facts.parent if self._needs_parent(checkpoint) else None
        return min(oldest, parent or oldest)

    def _reads(self, checkpoint: Checkpoint) -> tuple[str, bool]:
        """The oldest id that its delta channels are read from, and whether a row is missing."""
        thread, oldest, missing = self._thread, checkpoint.id, False
        for channel in thread.delta.get(checkpoint.namespace, ()):
            last = delta_chain(thread, checkpoint, channel)[-1]
            if last.facts.parent and _reads_parent(thread, last, channel):
                oldest, missing = min(oldest, last.facts.parent), True
            oldest = min(oldest, last.id)
        return oldest, missing

    def _needs_parent(self, checkpoint: Checkpoint) -> bool:
        """It holds the `Send`s in older formats, and shows if an encrypted thread has ended."""
        return checkpoint.facts.versions is None or parent_sent(self._thread, checkpoint)


def gaps(thread: Thread) -> list[Checkpoint]:
    """The cuts that earlier checkpoints stand before, though none of those is the parent."""
    return [
        each
        for each in thread.cuts
        if not each.parent
        and each is not thread.root[0]
        and (each.facts.parent or not each.facts.source)
    ]


def live_heads(thread: Thread) -> list[Checkpoint]:
    """The newest checkpoint of the root graph, and of each subgraph that may still be read."""
    root = thread.heads.get("")
    return [
        head
        for head in thread.heads.values()
        if not rules.is_subgraph_call(head.namespace)
        or not (root and rules.call_has_ended(head.facts.called_from, root.id))
    ]


def saver_prune_keeps(thread: Thread) -> list[Checkpoint]:
    """The Postgres saver's `prune` keeps only the ancestors that hold a delta channel's data."""
    kept = dict.fromkeys(live_heads(thread))
    for head in list(kept):
        for channel in thread.delta.get(head.namespace, ()):
            for each in delta_chain(thread, head, channel):
                if each.writes_to(channel) or thread.value_bytes(each, channel) is not None:
                    kept[each] = None
    return list(kept)


def _before_turns(thread: Thread, turns: int) -> str:
    """The id of the checkpoint from which the last turns began. Empty if there is none."""
    for each in filter(_begins_turn, reversed(thread.root)):
        if not (turns := turns - 1):
            return each.facts.parent or ""
    return ""


def _begins_turn(checkpoint: Checkpoint) -> bool:
    """`exit` saves no input. It skips steps, as it does for a resume, which takes in no input."""
    facts, parent = checkpoint.facts, checkpoint.parent
    if facts.source != "loop" or not parent:
        return facts.source == "input"
    if parent.facts.source in (None, "input") or facts.step is None or parent.facts.step is None:
        return False
    if facts.step <= parent.facts.step + 1:
        return False
    if facts.versions is None:
        return not parent.stopped
    inputs = checkpoint.versions.get(INPUT), parent.versions.get(INPUT)
    return None not in inputs and inputs[0] != inputs[1]


def delta_chain(thread: Thread, head: Checkpoint, channel: str) -> list[Checkpoint]:
    """From a checkpoint back to the channel's snapshot, or as far as there are rows."""
    chain = []
    for each in head.ancestry():
        chain.append(each)
        if not _reads_parent(thread, each, channel):
            break
    return chain


def _lists_every_delta(checkpoint: Checkpoint) -> bool:
    return rules.lists_every_delta(checkpoint.facts.source, checkpoint.facts.counters is not None)


def _reads_parent(thread: Thread, checkpoint: Checkpoint, channel: str) -> bool:
    facts = checkpoint.facts
    if facts.versions is not None and channel not in facts.versions:
        return False
    if channel in (facts.counters or ()) or not _lists_every_delta(checkpoint):
        return True
    return facts.versions is not None and thread.value_bytes(checkpoint, channel) is None


def _lost_blobs(thread: Thread, head: Checkpoint) -> Iterator[str]:
    """Channels of which other versions have a blob, and the head's has none."""
    inline = (*thread.delta.get(head.namespace, ()), *head.facts.nulls, *dict(head.row.parts))
    for name in head.facts.versions or () if thread.blobs else ():
        if not is_state(name) or name in inline or thread.blob(head, name):
            continue
        own = (each for each in thread.checkpoints if each.namespace == head.namespace)
        stored = [each.facts for each in own if thread.blob(each, name)]
        # An ephemeral channel has a value only where it has just been updated.
        lasts = any(f.source == "loop" and name not in (f.updated or [name]) for f in stored)
        if lasts or (stored and name in (head.facts.updated or ())):
            yield name
