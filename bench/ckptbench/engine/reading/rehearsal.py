"""Write a cleanup script, and try it on a scratch copy of some threads before it is handed over."""

import itertools
import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from random import Random

from ckptbench.analysis.store.cleanup_forecast import CleanupForecast
from ckptbench.analysis.store.scan import Scan
from ckptbench.analysis.store.thread import Thread
from ckptbench.analysis.store.totals import TODAY
from ckptbench.backends.reader import RowKey, StoreReader, ThreadRange
from ckptbench.backends.user_store import Batching, Script, UserStore
from ckptbench.engine.reading.batches import ThreadReader
from ckptbench.model.cleanup_policy import CleanupPolicy
from ckptbench.model.rows import Row, logical_bytes
from ckptbench.results.inspect_tables import CleanupRow, ThreadRow
from ckptbench.support.errors import InputError
from ckptbench.support.units import format_bytes, plural

_MOST_THREADS, _MOST_BYTES, _MOST_CHECKPOINTS = 200, 200_000_000, 20_000
"""The copy ends at these, so that its cost does not grow with the store."""
_OF_EACH_KIND = 20
_MOST_FAILED = 0.05
_KINDS: tuple[Callable[[ThreadRow], object], ...] = (
    lambda row: row.paused,
    lambda row: row.broken,
    lambda row: row.orphan_bytes,
    lambda row: not row.whole,
)
_BATCH_BYTES, _FEWEST_A_BATCH, _MOST_A_BATCH = 50_000_000, 50, 2000


@dataclass
class Rehearsal:
    """A rehearsal is what a script did to copies of some threads. Bytes are logical."""

    threads: int = 0
    changed: int = 0
    """Threads that lost rows, and passed."""
    bytes_before: int = 0
    bytes_left: int = 0
    bytes_freed: int = 0
    """Also from threads that failed, since the log holds those too."""
    unforecast_bytes: int = 0
    wal_bytes: int = 0
    failed: dict[str, str] = field(default_factory=dict)
    """By thread, what went wrong."""


def rehearse(store: UserStore, change: str, scan: Scan) -> Rehearsal:
    """On a sample. If a thread fails, others may be like it, so then on every thread."""
    policy, rehearsal = _policy(change, scan), Rehearsal()
    script = store.cleanup_script(policy, _batching(scan))
    covered = [row for row in scan.totals.threads if policy.covers(row.thread_id)]
    spared = [row for row in scan.totals.threads if not policy.covers(row.thread_id)]
    sample = {*_sample(covered), *itertools.islice(_sample(spared), _OF_EACH_KIND)}
    _try(store, script, policy, sorted(sample), rehearsal)
    if rehearsal.failed and not scan.totals.sampled:
        for threads in _portions([row for row in covered if row.thread_id not in sample]):
            _try(store, script, policy, threads, rehearsal)
    for thread, fault in rehearsal.failed.items():
        # With more, the fault is in the rules, and would meet the threads that are yet to come.
        many = len(rehearsal.failed) > max(1, _MOST_FAILED * rehearsal.changed)
        if many or scan.totals.sampled or not policy.covers(thread):
            raise _failed(f"thread {thread!r} {fault}")
    return rehearsal


def rehearsed_script(
    store: UserStore, change: str, scan: Scan, rehearsal: Rehearsal
) -> tuple[Script, CleanupRow]:
    policy, logical = _policy(change, scan), scan.totals.sums.bytes.logical
    script, freed = store.cleanup_script(policy, _batching(scan)), logical[TODAY] - logical[change]
    wal_bytes = None
    if rehearsal.wal_bytes and rehearsal.bytes_freed:
        wal_bytes = round(rehearsal.wal_bytes * freed / rehearsal.bytes_freed)
    return script, CleanupRow(
        change=change,
        file=script.file_name,
        command=script.command,
        freed_bytes=round(freed),
        wal_bytes=wal_bytes,
        rehearsed_threads=rehearsal.threads,
        rehearsed_bytes=rehearsal.bytes_before,
        rehearsed_bytes_left=rehearsal.bytes_left,
        unforecast_bytes=rehearsal.unforecast_bytes,
        lost=_lost(policy),
        log_cost=script.log_cost.format(wal=format_bytes(wal_bytes or freed)),
        reclaiming=script.reclaiming,
        left_out=json.dumps(sorted(rehearsal.failed)) if rehearsal.failed else "",
    )


def _policy(change: str, scan: Scan) -> CleanupPolicy:
    return next(each.cleanup for each in scan.questions.changes if each.typed == change)


def _try(
    store: UserStore, script: Script, policy: CleanupPolicy, ids: Sequence[str], found: Rehearsal
) -> None:
    with store.copy(ids) as copy:
        threads, started = _threads(copy.reader), time.time()
        try:
            found.wal_bytes += copy.run(script) or 0
        except store.errors as error:
            raise _failed(f"it ended with {store.describe_error(error)!r}") from None
        ended, left = time.time(), {thread.id: thread for thread in _threads(copy.reader)}
    for before in threads:
        after = left.get(before.id) or Thread(before.id, [])
        found.bytes_freed += logical_bytes(before.rows) - logical_bytes(after.rows)
        # A thread may pass an age limit while the script runs.
        least, most = (CleanupForecast(before, now).after(policy).rows for now in (ended, started))
        if fault := _fault(before, after, least):
            found.failed[before.id], after = fault, before
        else:
            expected = {row.full_key for row in most}
            found.unforecast_bytes += logical_bytes(
                r for r in after.rows if r.full_key not in expected
            )
            found.changed += len(after.rows) < len(before.rows)
        found.threads += 1
        found.bytes_before += logical_bytes(before.rows)
        found.bytes_left += logical_bytes(after.rows)


def _batching(scan: Scan) -> Batching:
    sums = scan.totals.sums
    each = sum(sums.stored.values()) / max(sums.rows["checkpoints"], 1)
    checkpoints = max(_FEWEST_A_BATCH, min(_MOST_A_BATCH, int(_BATCH_BYTES / max(each, 1))))
    return Batching(checkpoints, round(sums.rows["checkpoints"]))


def _portions(threads: Sequence[ThreadRow]) -> Iterator[list[str]]:
    """All of them, in parts about as large as a sample."""
    portion, size, checkpoints = [], 0, 0
    for row in threads:
        portion.append(row.thread_id)
        size, checkpoints = size + row.logical_bytes, checkpoints + row.checkpoints
        if size >= _MOST_BYTES or checkpoints >= _MOST_CHECKPOINTS or row is threads[-1]:
            yield portion
            portion, size, checkpoints = [], 0, 0


def _sample(threads: Sequence[ThreadRow]) -> Iterator[str]:
    """Some threads of each kind that needs care, and then any. The first may be of any size."""
    shuffled = Random(0).sample(threads, len(threads))
    special = [row for kind in _KINDS for row in list(filter(kind, shuffled))[:_OF_EACH_KIND]]
    count = size = checkpoints = 0
    for row in dict.fromkeys([*special, *shuffled[: 2 * _MOST_THREADS]]):
        fits = size + row.logical_bytes <= _MOST_BYTES
        if fits and checkpoints + row.checkpoints <= _MOST_CHECKPOINTS and count < _MOST_THREADS:
            count, size = count + 1, size + row.logical_bytes
            checkpoints += row.checkpoints
            yield row.thread_id
    if threads and not count:
        yield min(threads, key=lambda row: row.logical_bytes).thread_id


def _threads(reader: StoreReader) -> list[Thread]:
    return list(ThreadReader(reader).threads(ThreadRange()))


def _fault(before: Thread, after: Thread, forecast: Sequence[Row]) -> str | None:
    if {row.full_key for row in forecast} - {row.full_key for row in after.rows}:
        return "lost rows that the forecast keeps"
    if after.checkpoints and _restore_reads(after) != _restore_reads(before):
        return "would restore from other rows than before"
    return None


def _restore_reads(thread: Thread) -> set[RowKey]:
    """The rows that a saver reads for the root graph's state, by its walk and not by our rules."""
    if not (head := thread.heads.get("")):
        return set()
    rows = [head.row, *head.writes, *thread.named_by(head)]
    for channel in thread.delta.get("", ()):
        for each in head.ancestry():
            versions, counters = each.facts.versions, each.facts.counters or {}
            rows += [
                each.row,
                *each.writes_to(channel),
                *filter(None, [thread.blob(each, channel)]),
            ]
            if versions is None:
                if each.facts.source == "loop" and channel not in counters:
                    break
            elif channel not in versions or thread.value_bytes(each, channel) is not None:
                break
    return {row.full_key for row in rows}


def _failed(reason: str) -> InputError:
    return InputError(
        f"the cleanup failed its rehearsal on a scratch copy, so no script was written: {reason}. "
        "Your store was not changed"
    )


def _lost(policy: CleanupPolicy) -> str:
    lost = []
    if policy.keep is not None:
        lost.append(f"Time travel is limited to the last {plural(policy.keep, 'turn')}.")
    if policy.prune_after is not None:
        lost.append("Pruned threads lose time travel: only their newest state can be relied on.")
    if policy.retention is not None:
        paused = ", even those that wait for a human" if policy.include_paused else ""
        lost.append(f"Expired threads are gone for good{paused}.")
    return " ".join(lost) or "No thread loses any state or history."
