"""Count threads into totals."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import NamedTuple

from ckptbench.analysis.store.accounting.breakdown import Breakdown
from ckptbench.analysis.store.accounting.sampling import Breakdowns
from ckptbench.analysis.store.accounting.without_repeats import without_repeats
from ckptbench.analysis.store.broken import broken_channels
from ckptbench.analysis.store.changes import StoreChange
from ckptbench.analysis.store.channels import reduced_in
from ckptbench.analysis.store.cleanup_forecast import CleanupForecast
from ckptbench.analysis.store.next_snapshot import next_snapshot_bytes
from ckptbench.analysis.store.pauses import waits_for_human
from ckptbench.analysis.store.scan import Questions
from ckptbench.analysis.store.thread import Checkpoint, Thread
from ckptbench.analysis.store.totals import (
    TODAY,
    ChannelKey,
    Estimates,
    StoreTotals,
    Sums,
    Trait,
    largest,
)
from ckptbench.analysis.store.what_if import outcome
from ckptbench.backends.disk_model import DiskModel, page_bytes
from ckptbench.model.rows import Row, channel_kind, logical_bytes, namespace_kind
from ckptbench.results.inspect_tables import ThreadRow, utc
from ckptbench.support.units import DAY


class _Turns(NamedTuple):
    """Each list has an amount for each turn of one thread."""

    logical: list[int]
    stored: list[int]
    rows: list[int]


def weighted_sum(parts: Iterable[tuple[StoreTotals, float]]) -> StoreTotals:
    """Each part comes with how many such parts it stands for, in a sample.

    These are Horvitz and Thompson's estimates. The variance comes from the differences between
    neighbours (Wolter, Introduction to Variance Estimation, chapter 8).
    """
    totals, previous = StoreTotals(), None
    for part, weight in parts:
        totals.add(part, weight)
        if weight > 1:
            current = Estimates()
            current.add(part.sums.bytes, weight)
            if previous:
                totals.variances.add(current.squared_distance(previous), (1 - 1 / weight) / 2)
            previous = current
    return totals


def count_threads(threads: Iterable[Thread], questions: Questions, model: DiskModel) -> StoreTotals:
    totals, threads = StoreTotals(), list(threads)
    sums, rows = totals.sums, [row for thread in threads for row in thread.rows]
    totals.threads = [_count_thread(thread, totals, questions) for thread in threads]
    changes = [change for change in questions.changes if not change.drops_repeats]
    _count_changes(threads, changes, questions, model, sums)
    _count_channels(rows, sums)
    sums.bytes.logical[TODAY] = sum(sums.bytes.channels.values())
    sums.bytes.disk[TODAY] = page_bytes(model, rows).sum() if rows else 0
    totals.largest = largest(rows)
    return totals


def count_without_repeats(
    breakdowns: Breakdowns, questions: Questions, model: DiskModel
) -> StoreTotals:
    """The changes that drop repeated writes, which only a thread's breakdown can tell."""
    changes = [change for change in questions.changes if change.drops_repeats]

    def count(breakdown: Breakdown) -> StoreTotals:
        totals = StoreTotals()
        _count_changes([without_repeats(breakdown)], changes, questions, model, totals.sums)
        unknown = sum(size for entry, size in breakdown.classes.items() if entry.kind == "unknown")
        unknown -= logical_bytes(breakdown.thread.orphans)
        for change in changes:
            totals.sums.untold[change.typed, "values that could not be compared"] += unknown
        return totals

    return weighted_sum(
        (count(breakdown), weight) for breakdown, weight in breakdowns.weighted if changes
    )


def _count_changes(
    threads: Sequence[Thread],
    changes: Sequence[StoreChange],
    questions: Questions,
    model: DiskModel,
    sums: Sums,
) -> None:
    rows: dict[str, list[Row]] = defaultdict(list)
    swaps = any(change.reducer for change in changes)
    for thread in threads:
        own = reduced_in(thread) if swaps else set()
        for name in own:
            sums.reduced[name] += 1
        for change in changes:
            after = outcome(change, thread, own | questions.known.reduced, questions.now)
            rows[change.typed] += after.rows
            if after.untold:
                sums.untold[change.typed, after.untold] += logical_bytes(after.rows)
            if after.spared:
                sums.spared[change.typed, after.spared] += 1
    for typed, left in rows.items():
        sums.bytes.logical[typed] = logical_bytes(left)
        sums.bytes.disk[typed] = page_bytes(model, left).sum() if left else 0


def _count_channels(rows: Sequence[Row], sums: Sums) -> None:
    sizes: dict[tuple[str, str, str], int] = defaultdict(int)
    for (table, namespace), run in itertools.groupby(rows, attrgetter("table", "namespace")):
        by_name: dict[str, int] = {}
        stored = count = 0
        for row in run:
            stored += row.stored or 0
            count += 1
            for name, size in row.parts:
                by_name[name] = by_name.get(name, 0) + size
        sums.stored[table] += stored
        sums.rows[table] += count
        for name, size in by_name.items():
            sizes[table, namespace, name] += size
    for (table, namespace, name), size in sizes.items():
        graph = namespace_kind(namespace) if namespace else ""
        sums.bytes.channels[ChannelKey(channel_kind(name), table, graph)] += size


def _count_thread(thread: Thread, totals: StoreTotals, questions: Questions) -> ThreadRow:
    sums, starts, pruned = totals.sums, thread.turn_starts(), thread.pruned()
    broken, paused = broken_channels(thread, questions.known), waits_for_human(thread)
    whole = bool(thread.root) and not (pruned or broken or thread.damaged)
    turns, largest_row = _by_turn(thread, starts, sums)
    orphaned = logical_bytes(thread.orphans)
    logical = orphaned + sum(turns.logical)

    times = [each.time() for each in starts or thread.checkpoints[:1]]
    for size, at in zip(turns.logical, times, strict=True):
        if at is not None:
            sums.day_bytes[int(at // DAY)] += size
    first, last = (times[0], thread.checkpoints[-1].time()) if times else (None, None)
    if first is not None:
        sums.day_threads[int(first // DAY)] += 1

    lone = len(thread.root) == 1 and thread.root[0].facts.source == "loop"
    if whole and starts:
        by_turn = sums.lone_turns if lone else sums.turns
        by_turn.ending[len(starts)] += 1
        for number, (size, stored, rows) in enumerate(zip(*turns, strict=True), 1):
            by_turn.logical[number] += size
            by_turn.stored[number] += stored
            by_turn.rows[number] += rows
        if lone:
            totals.lone_threads.add(thread.id)
    traits: dict[Trait, object] = {
        "any": thread.checkpoints,
        "delta": thread.delta,
        "pruned": pruned and not thread.damaged,
        "broken": broken,
        "paused": paused,
        "at exit": whole and not lone and not thread.stepwise(),
        "relinked": pruned and thread.root and not thread.root[0].facts.parent,
        # A namespace with a task's id in it lasts for one call.
        "subgraph memory": any(name and ":" not in name for name in thread.heads),
    }
    for trait, holds in traits.items():
        if holds:
            sums.threads[trait] += 1
    if thread.damaged:
        sums.damaged_rows["checkpoints"] += sum(c.facts.damaged for c in thread.checkpoints)
        orphaned = 0
    _count_freed(thread, logical, sums, questions)
    writes = len(thread.rows) - len(thread.checkpoints) - len(thread.blobs)
    return ThreadRow(
        thread.id, len(thread.checkpoints), None if pruned else len(starts), logical, writes,
        utc(first), utc(last), " ".join(broken),
        int(bool(paused)), int(bool(broken)), orphaned, int(whole),
        largest_row, next_snapshot_bytes(thread),
    )  # fmt: skip


def _count_freed(thread: Thread, logical: int, sums: Sums, questions: Questions) -> None:
    forecast = CleanupForecast(thread, questions.now)
    for kind, policy in questions.remedies.items():
        if (left := forecast.after(policy).rows) is not thread.rows:
            sums.freed[kind] += logical - logical_bytes(left)
        if kind == "history" and thread.delta and thread.readable:
            sums.freed["links"] += max(
                0, logical_bytes(left) - logical_bytes(forecast.after_saver_prune())
            )


def _by_turn(thread: Thread, starts: Sequence[Checkpoint], sums: Sums) -> tuple[_Turns, int]:
    """With the size of its largest row.

    It counts groups on the way. A checkpoint without one, as an edit is, takes the last.
    """
    ids = [each.id for each in starts[1:]]
    zeros = [0] * len(starts or thread.checkpoints[:1])
    turns = turn_logical, turn_stored, turn_rows = _Turns(zeros, zeros[:], zeros[:])
    groups: dict[tuple[str, str] | None, int] = {}
    group, largest_row = None, 0
    for each in thread.checkpoints:
        rows = (each.row, *each.writes, *each.blobs)
        logical = stored = 0
        for row in rows:
            stored += row.stored or 0
            before_row = logical
            for _, size in row.parts:
                logical += size
            if logical - before_row > largest_row:
                largest_row = logical - before_row
        turn = bisect.bisect_right(ids, each.id)
        turn_logical[turn] += logical
        turn_stored[turn] += stored
        turn_rows[turn] += len(rows)
        group = each.facts.group or group
        groups[group] = groups.get(group, 0) + logical
    groups[group] = groups.get(group, 0) + logical_bytes(thread.orphans)
    if group and None in groups:  # What precedes the first group belongs to it.
        before = groups.pop(None)
        groups[next(iter(groups))] += before
    for group, size in groups.items():
        sums.group_bytes[group or ("", "")] += size
        sums.group_threads[group or ("", "")] += 1
    return turns, largest_row
