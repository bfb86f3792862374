"""What a thread needs in order to restore and go on, and whether it waits for a human."""

from collections.abc import Iterator
from typing import NamedTuple

from ckptbench.analysis.store.thread import Checkpoint, Thread
from ckptbench.model import storage_rules as rules
from ckptbench.model.rows import ERROR, INTERRUPT, SENDS, is_state


class Needs(NamedTuple):
    """A thread's needs are the checkpoints whose rows a prune keeps."""

    kept: set[tuple[str, str | None]]
    """Each one's namespace and id."""
    doubtful: bool
    """Whether rows are damaged or missing, so that the rest may be the only copy of its state."""


def live_heads(thread: Thread) -> list[Checkpoint]:
    """The newest checkpoint of the root graph, and of each subgraph that may still be read."""
    root = thread.heads.get("")
    current = _edits(root)[-1].id if root else None
    return [
        head
        for head in thread.heads.values()
        if rules.survives_prune(head.namespace, head.facts.called_from, current)
    ]


def needs_of(thread: Thread) -> Needs:
    kept: set[tuple[str, str | None]] = set()
    doubtful = thread.damaged
    for head in live_heads(thread):
        edits = _edits(head)
        doubtful |= _is_cut(edits[-1]) and not _lists_every_delta(edits[-1])
        kept.update((each.namespace, each.id) for each in edits)
        for channel in thread.delta.get(head.namespace, ()):
            chain = delta_chain(thread, head, channel)
            doubtful |= _is_cut(chain[-1]) and _reads_parent(thread, chain[-1], channel)
            kept.update((each.namespace, each.id) for each in chain)
        if head.facts.versions is None or _parent_sent(thread, head):
            kept.add((head.namespace, head.facts.parent))
        doubtful |= any(_lost_blobs(thread, head))
    return Needs(kept, doubtful)


def delta_chain(thread: Thread, head: Checkpoint, channel: str) -> list[Checkpoint]:
    """From a checkpoint back to the channel's snapshot, or as far as there are rows."""
    chain = []
    for each in head.ancestry():
        chain.append(each)
        if not _reads_parent(thread, each, channel):
            break
    return chain


def unfinished(thread: Thread) -> bool | None:
    """Whether a task is still to run, as after `interrupt_before`. None if the rows cannot tell."""
    if not (head := thread.heads.get("")):
        return False
    facts, parent = head.facts, head.parent
    if facts.source == "input" or _parent_sent(thread, head):
        return True
    if facts.versions is None:
        if facts.source != "loop" or not parent or not parent.writes:
            return None
        if parent.stopped or parent.has_exit_writes:
            return None
        return any(write.channel.startswith(("branch:", "join:")) for write in parent.writes)
    if (facts.format or 0) < rules.FIRST_FORMAT_WITH_BRANCHES:
        return None
    sends = thread.blob(head, SENDS)
    encrypted = sends and "+" in (sends.type or "")
    no_sends = rules.EMPTY_ENCRYPTED_LIST_BYTES if encrypted else rules.EMPTY_LIST_BYTES
    return (
        bool(next_nodes(thread, head))
        or any(name.startswith("join:") for name in facts.updated or ())
        or (thread.value_bytes(head, SENDS) or 0) > no_sends
    )


def next_nodes(thread: Thread, checkpoint: Checkpoint) -> list[str]:
    """The channels by which it starts a node."""
    return [
        name
        for name in checkpoint.facts.versions or ()
        if name.startswith("branch:")
        and (name in checkpoint.facts.nulls or thread.value_bytes(checkpoint, name) is not None)
    ]


def waits_for_human(thread: Thread) -> bool | None:
    """A run that was killed between steps looks the same as one at a breakpoint."""
    if not (head := thread.heads.get("")):
        return False
    if head.writes_to(INTERRUPT):
        return True
    return False if head.writes_to(ERROR) else unfinished(thread)


def _lists_every_delta(checkpoint: Checkpoint) -> bool:
    return rules.lists_every_delta(checkpoint.facts.source, checkpoint.facts.counters is not None)


def _edits(head: Checkpoint) -> list[Checkpoint]:
    found = []
    for each in head.ancestry():
        found.append(each)
        if _lists_every_delta(each):
            break
    return found


def _reads_parent(thread: Thread, checkpoint: Checkpoint, channel: str) -> bool:
    facts = checkpoint.facts
    if facts.versions is not None and channel not in facts.versions:
        return False
    if channel in (facts.counters or ()) or not _lists_every_delta(checkpoint):
        return True
    return facts.versions is not None and thread.value_bytes(checkpoint, channel) is None


def _is_cut(checkpoint: Checkpoint) -> bool:
    return checkpoint.facts.parent is not None and not checkpoint.parent


def _parent_sent(thread: Thread, head: Checkpoint) -> bool:
    parent = head.namespace, head.facts.parent
    writes = head.parent.writes if head.parent else thread.orphans
    return any(w.channel == SENDS and (w.namespace, w.checkpoint_id) == parent for w in writes)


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
