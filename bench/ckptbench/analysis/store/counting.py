"""Count threads into totals, and say what a scan of a store holds."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from ckptbench.analysis.store.broken import broken_channels
from ckptbench.analysis.store.changes import StoreChange
from ckptbench.analysis.store.channels import ChannelCopies, ChannelTraits, copies_in
from ckptbench.analysis.store.cleanup_forecast import CleanupForecast
from ckptbench.analysis.store.needs import waits_for_human
from ckptbench.analysis.store.thread import Checkpoint, Thread
from ckptbench.analysis.store.totals import (
    TODAY,
    CauseKind,
    ChannelKey,
    Estimates,
    StoreTotals,
    Sums,
    Trait,
    largest,
)
from ckptbench.analysis.store.what_if import outcome
from ckptbench.backends.disk_model import DiskModel, page_bytes
from ckptbench.backends.reader import TableSize
from ckptbench.model.cleanup_policy import CleanupPolicy
from ckptbench.model.profile import Profile
from ckptbench.model.rows import SENDS, Row, channel_kind, namespace_kind
from ckptbench.results.inspect_tables import ThreadRow, utc
from ckptbench.support.units import DAY

IDLE_DAYS, KEPT_TURNS = 30, 20


@dataclass(frozen=True)
class Questions:
    """Questions are what an audit asks of each thread, and what it knows beforehand."""

    changes: Sequence[StoreChange]
    group_keys: Sequence[str]
    now: float
    known: ChannelTraits = field(default_factory=ChannelTraits)

    @cached_property
    def remedies(self) -> dict[CauseKind, CleanupPolicy]:
        """The cleanup for each cause that has one."""
        return {
            "history": CleanupPolicy(prune_after=0, audited=self.now),
            "old turns": CleanupPolicy(keep=KEPT_TURNS, audited=self.now),
            "idle": CleanupPolicy(retention=IDLE_DAYS * DAY, audited=self.now),
            "orphans": CleanupPolicy(orphans=True, audited=self.now),
        }


class Learnt(NamedTuple):
    """What was learnt is a profile, if the store gave one, and a note on how or why not."""

    profile: Profile | None
    note: str


class Scan(NamedTuple):
    """A scan is all that was read from a store."""

    name: str
    backend: str
    totals: StoreTotals
    questions: Questions
    shown_rows: Sequence[Row]
    table_sizes: Sequence[TableSize] = ()
    other_tables: Sequence[TableSize] = ()
    learnt: Learnt = Learnt(None, "")
    thread_ids: frozenset[str] = frozenset()
    """Also of those that a sample did not read. Empty where one thread is shown."""
    own_retention: str | None = None
    expiry_seconds: float | None = None
    """The age at which the database itself deletes each row, if it does."""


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
    totals = StoreTotals()
    sums = totals.sums
    rows: dict[str, list[Row]] = defaultdict(list)
    for thread in threads:
        copies = copies_in(thread)
        totals.threads.append(_count_thread(thread, copies, totals, questions))
        rows[TODAY] += thread.rows
        for change in questions.changes:
            reduced = copies.reduced | copies.delta | questions.known.reduced
            after = outcome(change, thread, reduced, questions.now)
            rows[change.typed] += after.rows
            if after.untold:
                sums.untold[change.typed, after.untold] += _logical(after.rows)
            if after.spared:
                sums.spared[change.typed, after.spared] += 1
    for typed, left in rows.items():
        if typed != TODAY:
            sums.bytes.logical[typed] = _logical(left)
        sums.bytes.disk[typed] = page_bytes(model, left).sum() if left else 0
    _count_channels(rows[TODAY], sums)
    sums.bytes.logical[TODAY] = sum(sums.bytes.channels.values())
    totals.largest = largest(rows[TODAY])
    return totals


def _logical(rows: Sequence[Row]) -> int:
    return sum([size for row in rows for _, size in row.parts])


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
        if graph or name == SENDS:
            sums.causes["subgraph" if graph else "sends", graph] += size


def _count_thread(
    thread: Thread, copies: ChannelCopies, totals: StoreTotals, questions: Questions
) -> ThreadRow:
    sums, starts, pruned = totals.sums, thread.turn_starts(), thread.pruned()
    broken, paused = broken_channels(thread, questions.known), waits_for_human(thread)
    whole = bool(thread.root) and not (pruned or broken or thread.damaged)
    turns = _by_turn(thread, starts, sums)
    orphaned = _logical(thread.orphans)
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
    sums.causes["orphans", ""] += orphaned
    if broken:
        sums.causes["broken", ""] += logical
    if last is not None and last <= questions.now - IDLE_DAYS * DAY:
        sums.causes["idle", ""] += logical
    _count_copies(copies, sums)
    _count_freed(thread, logical, sums, questions)
    writes = len(thread.rows) - len(thread.checkpoints) - len(thread.blobs)
    return ThreadRow(
        thread.id, len(thread.checkpoints), None if pruned else len(starts), logical, writes,
        utc(first), utc(last), " ".join(broken),
        int(bool(paused)), int(bool(broken)), orphaned, int(whole),
    )  # fmt: skip


def _count_copies(copies: ChannelCopies, sums: Sums) -> None:
    kinds: dict[CauseKind, dict[str, int]] = {
        "growing": copies.growing,
        "trimmed": copies.trimmed,
        "unchanged": copies.unchanged,
        "rewritten": copies.rewritten,
    }
    for kind, sizes in kinds.items():
        for name, size in sizes.items():
            sums.causes[kind, name] += size
    for name in copies.reduced | copies.delta:
        sums.reduced[name] += 1


def _count_freed(thread: Thread, logical: int, sums: Sums, questions: Questions) -> None:
    forecast = CleanupForecast(thread, questions.now)
    for kind, policy in questions.remedies.items():
        if (left := forecast.after(policy).rows) is not thread.rows:
            sums.freed[kind] += logical - _logical(left)
        if kind == "history" and thread.delta and thread.readable:
            sums.freed["links"] += max(0, _logical(left) - _logical(forecast.after_saver_prune()))


def _by_turn(thread: Thread, starts: Sequence[Checkpoint], sums: Sums) -> _Turns:
    """It counts groups on the way. A checkpoint without one, as an edit is, takes the last."""
    ids = [each.id for each in starts[1:]]
    zeros = [0] * len(starts or thread.checkpoints[:1])
    turns = turn_logical, turn_stored, turn_rows = _Turns(zeros, zeros[:], zeros[:])
    groups: dict[tuple[str, str] | None, int] = {}
    group = None
    for each in thread.checkpoints:
        rows = (each.row, *each.writes, *each.blobs)
        logical = stored = 0
        for row in rows:
            stored += row.stored or 0
            for _, size in row.parts:
                logical += size
        turn = bisect.bisect_right(ids, each.id)
        turn_logical[turn] += logical
        turn_stored[turn] += stored
        turn_rows[turn] += len(rows)
        group = each.facts.group or group
        groups[group] = groups.get(group, 0) + logical
    groups[group] = groups.get(group, 0) + _logical(thread.orphans)
    if group and None in groups:  # What precedes the first group belongs to it.
        before = groups.pop(None)
        groups[next(iter(groups))] += before
    for group, size in groups.items():
        sums.group_bytes[group or ("", "")] += size
        sums.group_threads[group or ("", "")] += 1
    return turns
