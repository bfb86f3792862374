"""The rows that a thread would have had under `exit` durability."""

from collections.abc import Iterator, Sequence

from ckptbench.analysis.store.resizing import CannotTell, resized
from ckptbench.analysis.store.thread import STOPS, Checkpoint, Thread
from ckptbench.model import storage_rules as rules
from ckptbench.model.rows import STRUCTURE, Facts, Row

_EXIT_PATH = 12
"""What `exit` adds to a write's task path, to keep its order."""
_STUB_BYTES = 170
"""The empty checkpoint on which the delta writes of a thread's first run are saved."""


def saved_at_exit(thread: Thread) -> Sequence[Row]:
    """Only the last checkpoint of each run is saved, with its pauses and the writes of deltas."""
    if thread.pruned():
        raise CannotTell("pruned history")
    if not thread.stepwise() and not any(each.facts.source == "input" for each in thread.root):
        return thread.rows
    if thread.delta and not thread.readable:
        raise CannotTell("encrypted channel values")
    goes_on = {each.parent for each in thread.checkpoints if _continues_run(each)}
    goes_on -= {
        c.parent for c in thread.checkpoints if c.facts.source in ("input", "fork", "update")
    }
    rows = {row.full_key: row for row in thread.orphans}
    saved: set[Checkpoint] = set()
    for each in thread.checkpoints:
        if rules.saved_at_exit(each.namespace, each not in goes_on, each.stopped):
            saved.add(each)
            rows.update((row.full_key, row) for row in _rows_of_run(thread, each, saved))
    return list(rows.values())


def _continues_run(checkpoint: Checkpoint) -> bool:
    facts, parent = checkpoint.facts, checkpoint.parent
    if not parent or facts.source != "loop" or parent.facts.source == "update":
        return False
    return facts.resumed == parent.facts.resumed and checkpoint.follows_parent


def _rows_of_run(thread: Thread, end: Checkpoint, saved: set[Checkpoint]) -> Iterator[Row]:
    run = [end]
    while (anchor := run[-1].parent) and anchor not in saved:
        run.append(anchor)
    delta = thread.delta.get(end.namespace, set())
    # A snapshot that fell due within the run is taken at its end.
    snapshots = {name: each for each in reversed(run) for name, _ in each.values() if name in delta}
    writes = [
        write
        for each in (*run[1:], *filter(None, [anchor]))
        for write in each.writes_to(*delta - snapshots.keys())
    ]
    parent = anchor.id if anchor else run[-1].id if writes else None
    if writes and not anchor:
        yield resized(run[-1].row, [(STRUCTURE, _STUB_BYTES)], Facts(None, step=-2, versions={}))
    for write in writes:
        at, task, number = write.key
        key = (parent, f"{at}{task}" if at != parent else task, number)
        yield write._replace(key=key, key_bytes=write.key_bytes + _EXIT_PATH)

    parts, versions = dict(end.row.parts), end.facts.versions or {}
    for name, each in snapshots.items():
        if blob := thread.blob(each, name):
            yield blob._replace(key=(name, str(versions[name])))
        else:
            parts[name] = dict(each.row.parts)[name]
    counters = {n: pair for n, pair in (end.facts.counters or {}).items() if n not in snapshots}
    facts = end.facts._replace(parent=parent, counters=counters or None)
    yield resized(end.row, list(parts.items()), facts)
    yield from thread.named_by(end)
    edited = end.first_child and end.first_child.source == "update"
    yield from end.writes if edited else end.writes_to(*STOPS)
