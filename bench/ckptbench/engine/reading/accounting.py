"""Account for the bytes of a store that has been counted, from all of its threads or a sample."""

from collections import defaultdict
from collections.abc import Collection

from ckptbench.analysis.store.accounting.breakdown import Breakdown, breakdown_of
from ckptbench.analysis.store.accounting.sampling import Breakdowns, Candidate, drawn
from ckptbench.analysis.store.channels import reduced_in
from ckptbench.analysis.store.thread import Thread
from ckptbench.analysis.store.totals import StoreTotals
from ckptbench.backends.reader import StoreReader
from ckptbench.engine.reading.batches import ThreadReader, unless_damaged


def read_breakdowns(store: StoreReader, totals: StoreTotals, known: Collection[str]) -> Breakdowns:
    """`known` are channels with a reducer, which a short thread may not show."""
    sample = drawn(
        Candidate(t.thread_id, t.checkpoints, t.logical_bytes, totals.weights.get(t.thread_id, 1))
        for t in totals.threads
    )
    reader = ThreadReader(store)
    threads = [reader.thread(each.thread) for each in sample]
    reduced = set(known).union(*map(reduced_in, threads))
    weighted = [_breakdown(store, thread, reduced) for thread in threads]
    counted: dict[str, float] = defaultdict(float)
    for key, size in totals.sums.bytes.channels.items():
        counted[key.channel] += size
    weights = [each.weight for each in sample]
    return Breakdowns(list(zip(weighted, weights, strict=True)), reduced, counted)


def _breakdown(store: StoreReader, thread: Thread, reduced: Collection[str]) -> Breakdown:
    with unless_damaged(store):
        return breakdown_of(thread, store.payloads, reduced, {})
    return breakdown_of(thread, lambda rows: [b""] * len(rows), reduced, {})
