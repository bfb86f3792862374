"""Write a cleanup script, and try it on a scratch copy of some threads before it is handed over."""

import time
from collections.abc import Callable, Iterator, Sequence
from random import Random

from ckptbench.analysis.store.changes import StoreChange
from ckptbench.analysis.store.cleanup_forecast import CleanupForecast
from ckptbench.analysis.store.counting import Scan
from ckptbench.analysis.store.thread import Thread
from ckptbench.analysis.store.totals import TODAY
from ckptbench.backends.reader import RowKey, StoreReader, ThreadRange
from ckptbench.backends.user_store import Batching, Script, UserStore
from ckptbench.engine.reading.batches import ThreadReader
from ckptbench.model.cleanup_policy import CleanupPolicy
from ckptbench.results.inspect_tables import CleanupRow, ThreadRow
from ckptbench.support.errors import InputError
from ckptbench.support.units import format_bytes

_MOST_THREADS, _MOST_BYTES, _MOST_CHECKPOINTS = 200, 200_000_000, 20_000
"""The copy ends at these, so that its cost does not grow with the store."""
_OF_EACH_KIND = 20
_KINDS: tuple[Callable[[ThreadRow], object], ...] = (
    lambda row: row.paused,
    lambda row: row.broken,
    lambda row: row.orphan_bytes,
    lambda row: not row.whole,
)
_BATCH_BYTES, _FEWEST_A_BATCH, _MOST_A_BATCH = 50_000_000, 50, 2000


def rehearsed_script(
    store: UserStore, change: StoreChange, scan: Scan
) -> tuple[Script, CleanupRow]:
    sums, policy = scan.totals.sums, change.cleanup
    script = store.cleanup_script(policy, _batching(scan))
    with store.copy(list(_sample(scan.totals.threads))) as copy:
        before, started = _threads(copy.reader), time.time()
        try:
            wal = copy.run(script)
        except store.errors as error:
            raise _failed(f"it ended with {store.describe_error(error)!r}") from None
        ended, after = time.time(), {thread.id: thread for thread in _threads(copy.reader)}
    left = [after.get(thread.id) or Thread(thread.id, []) for thread in before]
    beyond = sum(
        _check(thread, kept, policy, started, ended)
        for thread, kept in zip(before, left, strict=True)
    )
    freed = sums.bytes.logical[TODAY] - sums.bytes.logical[change.typed]
    freed_in_copy = _bytes(before) - _bytes(left)
    wal_bytes = round(wal * freed / freed_in_copy) if wal and freed_in_copy else None
    return script, CleanupRow(
        change=change.typed,
        file=script.file_name,
        command=script.command,
        freed_bytes=round(freed),
        wal_bytes=wal_bytes,
        rehearsed_threads=len(before),
        rehearsed_bytes=_bytes(before),
        rehearsed_bytes_left=_bytes(left),
        unforecast_bytes=beyond,
        lost=_lost(policy),
        log_cost=script.log_cost.format(wal=format_bytes(wal_bytes or freed)),
        reclaiming=script.reclaiming,
    )


def _batching(scan: Scan) -> Batching:
    sums = scan.totals.sums
    each = sum(sums.stored.values()) / max(sums.rows["checkpoints"], 1)
    checkpoints = max(_FEWEST_A_BATCH, min(_MOST_A_BATCH, int(_BATCH_BYTES / max(each, 1))))
    return Batching(checkpoints, round(sum(sums.rows.values())))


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


def _bytes(threads: Sequence[Thread]) -> int:
    return sum(row.logical for thread in threads for row in thread.rows)


def _check(before: Thread, after: Thread, policy: CleanupPolicy, start: float, end: float) -> int:
    """The bytes left beyond the forecast. A thread may pass an age limit while the script runs."""
    least, most = (CleanupForecast(before, now).after(policy).rows for now in (end, start))
    if {row.full_key for row in least} - {row.full_key for row in after.rows}:
        raise _failed(f"it deleted rows of thread {before.id!r} that the forecast keeps")
    if after.checkpoints and _restore_reads(after) != _restore_reads(before):
        raise _failed(f"thread {before.id!r} would restore from other rows than before")
    expected = {row.full_key for row in most}
    return sum(row.logical for row in after.rows if row.full_key not in expected)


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
    if policy.prune_after is not None:
        lost.append("Pruned threads lose time travel: only their newest state can be relied on.")
    if policy.retention is not None:
        paused = ", even those that wait for a human" if policy.include_paused else ""
        lost.append(f"Expired threads are gone for good{paused}.")
    return " ".join(lost) or "No thread loses any state or history."
