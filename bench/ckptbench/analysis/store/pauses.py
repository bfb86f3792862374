"""Whether a thread has a task still to run, and whether it waits for a human."""

from ckptbench.analysis.store.thread import Checkpoint, Thread, task_of
from ckptbench.model import storage_rules as rules
from ckptbench.model.rows import ERROR, INTERRUPT, SENDS


def unfinished(thread: Thread) -> bool | None:
    """Whether a task is still to run, as after `interrupt_before`. None if the rows cannot tell."""
    head = thread.heads.get("")
    return _unfinished(thread, head) if head else False


def _unfinished(thread: Thread, head: Checkpoint) -> bool | None:
    facts, parent = head.facts, head.parent
    if facts.source == "input" or parent_sent(thread, head):
        return True
    if facts.versions is None:
        if facts.source != "loop" or not parent or not parent.writes:
            return None
        tasks = map(task_of, parent.writes)
        if parent.stopped or any(task.startswith(rules.EXIT_TASK_PREFIXES) for task in tasks):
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
    if not head.writes_to(ERROR):
        return unfinished(thread)
    # The error stays on the head while a retry takes a subgraph on to a breakpoint.
    calls = [c for c in thread.heads.values() if (c.facts.called_from or "") >= head.id]
    stopped = [each for each in calls if not each.writes_to(ERROR)]
    if any(_unfinished(thread, each) for each in stopped):
        return True
    return None if stopped else False


def parent_sent(thread: Thread, head: Checkpoint) -> bool:
    parent = head.namespace, head.facts.parent
    writes = head.parent.writes if head.parent else thread.orphans
    return any(w.channel == SENDS and (w.namespace, w.checkpoint_id) == parent for w in writes)
