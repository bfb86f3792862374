"""Which channels of a thread restore with state missing, because rows are gone."""

from collections import defaultdict

from ckptbench.analysis.store.channels import ChannelTraits, reduced_in, traits_of
from ckptbench.analysis.store.needs import gaps, live_heads
from ckptbench.analysis.store.pauses import next_nodes
from ckptbench.analysis.store.thread import Checkpoint, Thread, is_first_version, task_of
from ckptbench.model.rows import (
    INPUT,
    RESUME,
    SENDS,
    UNREADABLE,
    is_state,
    namespace_kind,
    qualified,
)
from ckptbench.model.storage_rules import exit_step_of


def broken_channels(thread: Thread, known: ChannelTraits) -> list[str]:
    """`known` comes from other threads, since a pruned one shows little of its channels."""
    if thread.damaged:
        return []
    broken = [name for gap in gaps(thread) for name in _left_behind(thread, gap)]
    for head in live_heads(thread):
        graph = namespace_kind(head.namespace)
        delta = thread.delta.get(head.namespace, set())
        for name in delta if head.facts.versions is None else head.facts.versions:
            if (not is_state(name) and name != SENDS) or _has_value(thread, head, name):
                continue
            channel = qualified(graph, name)
            if name in delta or (channel in known.delta and name in head.facts.flags):
                lost = _lost_history(thread, head, name)
            else:
                inline = name in (*head.facts.nulls, *head.facts.flags)
                lost = not inline and _lost_value(thread, head, name, known)
                # Since langgraph 1.2.16 a reducer's missing value is rebuilt as a delta's is.
                if lost and name in known.reduced | reduced_in(thread):
                    lost = _lost_history(thread, head, name)
            if lost:
                broken.append(channel)
    return sorted(set(broken))


def _left_behind(thread: Thread, gap: Checkpoint) -> list[str]:
    """The channels of the head before a gap, if a run found no checkpoint there and began anew."""
    before = thread.root[thread.root.index(gap) - 1]
    goes_back = (gap.facts.step or 0) <= max(before.facts.step or 0, 0)
    if gap.facts.versions is None:
        return [UNREADABLE] if goes_back else []
    taken = gap.versions.get(INPUT) if gap.facts.source == "input" else gap.facts.start
    if is_first_version(taken) and (
        goes_back or taken not in (before.facts.start, before.versions.get(INPUT))
    ):
        return list(filter(is_state, before.versions))
    return []


def _has_value(thread: Thread, checkpoint: Checkpoint, channel: str) -> bool:
    facts = checkpoint.facts
    if facts.versions is None:  # Encrypted, so the counters alone can tell.
        return facts.source == "loop" and channel not in (facts.counters or ())
    return thread.value_bytes(checkpoint, channel) is not None


def _lost_value(thread: Thread, head: Checkpoint, name: str, known: ChannelTraits) -> bool:
    """An ephemeral channel has a version and no value too, and an untracked one is never stored."""
    if thread.blob(head, name):  # Older savers record an empty channel so.
        return False
    if name == SENDS:
        return name in (head.facts.updated or ())
    origin = next(each for each in head.ancestry() if each.changed(name))
    if origin.parent and origin.follows_parent and origin.parent.writes_to(name):
        return True
    channel, own = qualified(namespace_kind(head.namespace), name), traits_of(thread)
    if channel in own.lasting | known.lasting | known.delta:
        return True
    return name in (origin.facts.updated or ()) and channel in own.stored | known.stored


def _lost_history(thread: Thread, head: Checkpoint, channel: str) -> bool:
    """Whether a delta channel lacks its snapshot, or any write since."""
    for each in head.ancestry():
        if _has_value(thread, each, channel):
            return False
        versions, parent = each.facts.versions, each.parent
        if versions is not None and channel not in versions:
            return False
        if channel in each.facts.flags:  # It marks a snapshot, whose blob is gone.
            return True
        if not parent:
            return versions is not None or _began_earlier(each, channel)
        if _lost_writes(thread, each, parent, channel):
            return True
    return False


def _began_earlier(checkpoint: Checkpoint, channel: str) -> bool:
    """Whether its counters show updates or a snapshot before it. A thread starts at step -1."""
    counters = (checkpoint.facts.counters or {}).get(channel)
    if not counters:
        return False
    updates, supersteps = counters
    cut = checkpoint.facts.parent is not None
    return updates > 0 or (cut and supersteps < (checkpoint.facts.step or 0) + 2)


def _lost_writes(thread: Thread, child: Checkpoint, parent: Checkpoint, channel: str) -> bool:
    """Whether the parent lacks some of the writes that led to the child."""
    updates = child.counted_updates(channel) - parent.counted_updates(channel)
    if updates <= 0 and not child.changed(channel):
        return False
    writers = {task_of(write) for write in parent.writes_to(channel)}
    if parent.has_exit_writes:
        steps = {exit_step_of(task) for task in writers}
        return len(steps) < max(updates, 1) or _has_gap(parent, writers=set())
    if not writers or updates > 1:
        return True
    if not child.follows_parent:
        # The saver's `prune` drops only steps that wrote nothing. A resume under `exit` saves none.
        return not updates and parent.stopped
    if child.facts.source != "loop":
        return False
    # Parallel tasks may all have written it. Each leaves at least one row, numbered from zero.
    tasks = sum(_is_trigger(thread, parent, name) for name in next_nodes(thread, parent))
    if parent.parent and parent.follows_parent and parent.facts.source == "loop":
        tasks += len(parent.parent.writes_to(SENDS))
    return len({task_of(write) for write in parent.writes}) < tasks or _has_gap(parent, writers)


def _is_trigger(thread: Thread, checkpoint: Checkpoint, channel: str) -> bool:
    """A deferred node's channel holds more than the one byte of a None, and it may wait."""
    return (thread.value_bytes(checkpoint, channel) or 1) == 1


def _has_gap(checkpoint: Checkpoint, writers: set[str]) -> bool:
    """Whether a task, other than these, lacks one of its numbered writes."""
    numbers: dict[str, list[int]] = defaultdict(list)
    for write in checkpoint.writes:
        _, task, number = write.key
        if number >= 0 and str(task) not in writers:
            numbers[task].append(number)
    # The answers that a resumed task was given take its first numbers, and are saved apart.
    resumed = {task_of(write) for write in checkpoint.writes_to(RESUME)}
    return any(
        max(each) - (min(each) if str(task) in resumed else 0) >= len(each)
        for task, each in numbers.items()
    )
