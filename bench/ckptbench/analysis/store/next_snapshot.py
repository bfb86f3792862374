"""The row that a delta thread has yet to store, which may be far larger than any that it has."""

from ckptbench.analysis.store.thread import Checkpoint, Thread


def next_snapshot_bytes(thread: Thread) -> int | None:
    """None for a thread without delta channels."""
    rows = []
    for head in thread.heads.values() if thread.delta else ():
        if values := [_whole_value(thread, head, name) for name in head.facts.counters or ()]:
            rows.append(max(values) if thread.blobs else head.row.logical + sum(values))
    return max(rows, default=None)


def _whole_value(thread: Thread, head: Checkpoint, channel: str) -> int:
    """Its last stored value, and the writes since."""
    size = 0
    for each in head.ancestry():
        size += sum(write.logical for write in each.writes_to(channel))
        if stored := thread.value_bytes(each, channel):
            return size + stored
    return size
