"""The rows that a thread would have had without the writes that change nothing."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ckptbench.analysis.store.accounting.breakdown import Breakdown
from ckptbench.analysis.store.resizing import CannotTell, resized
from ckptbench.analysis.store.thread import Checkpoint, Thread
from ckptbench.analysis.store.what_if_delta import with_delta
from ckptbench.model.rows import INPUT, Row


def without_repeats(breakdown: Breakdown) -> Thread:
    thread = breakdown.thread
    if not (breakdown.repeats or breakdown.resaved):
        return thread
    rows, kept_versions = list(thread.orphans), dict[tuple[str, str, Any], Any]()
    for each in thread.checkpoints:
        unchanged = {name for name in each.versions if (each, name) in breakdown.resaved}
        for name in unchanged:
            earlier = each.parent.versions.get(name) if each.parent else None
            kept = kept_versions.get((each.namespace, name, earlier), earlier)
            kept_versions[each.namespace, name, each.versions[name]] = kept
        versions = {
            name: kept_versions.get((each.namespace, name, version), version)
            for name, version in each.versions.items()
        }
        rows += _rows_of(each, breakdown, unchanged, versions)
    return _with_fewer_snapshots(Thread(thread.id, rows, not thread.damaged), thread)


def _rows_of(
    at: Checkpoint, breakdown: Breakdown, unchanged: set[str], versions: Mapping[str, Any]
) -> Iterator[Row]:
    repeated = 0
    for write in at.writes:
        repeated += (less := breakdown.repeats.get(id(write), 0))
        if not less:
            yield write
        elif less < write.logical:
            yield resized(write, [(write.channel, write.logical - less)])
    less_input = repeated if at.facts.source == "input" else 0
    facts = at.facts if at.facts.versions is None else at.facts._replace(versions=dict(versions))
    for row in (at.row, *at.blobs):
        parts = [
            (n, max(size - less_input, 1) if n == INPUT and size else size) for n, size in row.parts
        ]
        if row is at.row:
            yield resized(row, parts, facts)
        elif row.channel not in unchanged:
            yield resized(row, parts)
        elif row.logical and row.channel in breakdown.thread.delta.get(at.namespace, ()):
            yield row._replace(key=(row.channel, str(versions[row.channel])))  # A snapshot.


def _with_fewer_snapshots(after: Thread, before: Thread) -> Thread:
    """A delta channel counts every write towards its next snapshot, even one that adds nothing."""
    for name in before.delta_channels:
        if frequency := _frequency(before.checkpoints, name):
            with contextlib.suppress(CannotTell):
                after = Thread(after.id, with_delta(after, {name}, frequency))
    return after


def _frequency(checkpoints: Sequence[Checkpoint], name: str) -> int | None:
    """None unless the channel was delta from the thread's start, and has had a snapshot."""
    if name not in (checkpoints[0].facts.counters or ()):
        return None
    counts = [
        each.parent.counted_updates(name) + 1
        for each in checkpoints
        if each.parent and each.facts.source == "loop" and name in dict(each.values())
    ]
    return max(counts, default=None)
