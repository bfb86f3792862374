"""The rows that a thread would have had with delta channels."""

from collections.abc import Collection

from ckptbench.analysis.store.resizing import CannotTell, counters_bytes, resized
from ckptbench.analysis.store.thread import Checkpoint, Thread
from ckptbench.model import storage_rules as rules
from ckptbench.model.rows import METADATA, STRUCTURE, Row

_SNAPSHOT_WRAPPER = 5
_APPEND_TOLERANCE = 0.05
_FORK_MARK = 160
"""What every later checkpoint carries, once a replay has forced a channel's snapshot."""


def with_delta(thread: Thread, reduced: Collection[str], frequency: int) -> list[Row]:
    """A value is kept only at every K-th update, and each checkpoint gains the counters."""
    if not thread.readable:
        raise CannotTell("encrypted or damaged channel values")
    if thread.pruned():
        raise CannotTell("pruned history")
    if not thread.stepwise():
        raise CannotTell("`exit` durability, which keeps no writes to count")
    if not reduced:
        raise CannotTell("no channel that shows a reducer")
    rows, bound = list(thread.orphans), rules.superstep_bound()
    counted: dict[Checkpoint | None, dict[str, list[int]]] = {None: {}}
    marked: set[str] = set()
    whole = _WholeValues(thread)
    names = {
        namespace: [name for name in head.facts.versions or () if name in reduced]
        for namespace, head in thread.heads.items()
    }
    for each in thread.checkpoints:
        before, counters, due = counted[each.parent], {}, []
        for name in names[each.namespace]:
            updates, steps = before.get(name, (0, 0))
            updates, steps = updates + 1 if each.changed(name) else updates, steps + 1
            written = name in (each.facts.versions or ())
            falls_due = written and rules.snapshot_due(updates, steps, frequency, bound)
            if falls_due or _leaves_writes(each, name):
                due.append(whole.snapshot(each, name))
                if each.facts.source == "fork" and not thread.delta:
                    marked.add(name)
            else:
                counters[name] = [updates, steps]
        counted[each] = counters
        grown = counters_bytes(counters) - counters_bytes(each.facts.counters)
        more = {METADATA: grown, STRUCTURE: _FORK_MARK * len(marked)}
        parts = [(n, size + more.get(n, 0)) for n, size in each.row.parts if n not in reduced]
        rows += [snapshot for snapshot in due if snapshot.table == "blobs"]
        parts += [part for snapshot in due if snapshot.table != "blobs" for part in snapshot.parts]
        rows.append(resized(each.row, parts, each.facts._replace(counters=counters or None)))
        rows += each.writes
        rows += [blob for blob in each.blobs if blob.channel not in reduced]
    return rows


def _leaves_writes(checkpoint: Checkpoint, channel: str) -> bool:
    """Whether it branches off past writes to the channel, which only a snapshot can shut out."""
    if checkpoint.facts.source == "loop" or not (parent := checkpoint.parent):
        return False
    its_own = checkpoint.facts.source == "update" and parent.first_child is checkpoint.facts
    return not its_own and bool(parent.writes_to(channel))


class _WholeValues:
    """The size of a channel's whole value at each checkpoint.

    Between its snapshots a delta channel is taken to be the last one plus the writes since. That
    holds for one that appends, which its snapshots must bear out.
    """

    def __init__(self, thread: Thread) -> None:
        self._thread, self._delta = thread, thread.delta_channels
        self._sizes: dict[tuple[Checkpoint | None, str], int] = {}
        self._appends: dict[str, bool] = {}
        for each in thread.checkpoints if self._delta else ():
            stored = dict(each.values())
            for name in self._delta:
                total = self._sizes.get((each.parent, name), 0)
                total += sum(w.logical for w in each.parent.writes_to(name)) if each.parent else 0
                if name in stored:
                    near = abs(stored[name] - total) <= _APPEND_TOLERANCE * total
                    self._appends[name] = near and self._appends.get(name, True)
                self._sizes[each, name] = stored.get(name, total)

    def snapshot(self, checkpoint: Checkpoint, name: str) -> Row:
        """As a blob where the channel has blobs. Otherwise only its size matters."""
        like = self._thread.blob(checkpoint, name)
        if name not in self._delta:
            size = self._thread.value_bytes(checkpoint, name) or 0
        elif self._appends.get(name):
            size = self._sizes[checkpoint, name]
            blobs = [blob for blob in self._thread.blobs.values() if blob.channel == name]
            like = max(blobs, key=lambda blob: blob.logical, default=None)
        else:
            raise CannotTell(f"`{name}` already delta, and no snapshot to show how it grows")
        row = resized(like or checkpoint.row, [(name, size + _SNAPSHOT_WRAPPER)])
        version = str((checkpoint.facts.versions or {}).get(name))
        return row._replace(namespace=checkpoint.namespace, key=(name, version))
