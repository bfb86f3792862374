"""Read a whole store, or a sample of it, with several readers side by side."""

import contextlib
import functools
import importlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ckptbench.analysis.store.accounting.sampling import Breakdowns
from ckptbench.analysis.store.channels import ChannelTraits, reduced_in, traits_of
from ckptbench.analysis.store.counting import count_threads, count_without_repeats, weighted_sum
from ckptbench.analysis.store.scan import Questions, Scan
from ckptbench.analysis.store.thread import Thread
from ckptbench.analysis.store.totals import StoreTotals
from ckptbench.backends import disk_model_of
from ckptbench.backends.reader import StoreReader, ThreadCount
from ckptbench.backends.user_store import UserStore
from ckptbench.engine.reading import batches
from ckptbench.engine.reading.accounting import read_breakdowns
from ckptbench.engine.reading.batches import Span, ThreadReader
from ckptbench.engine.reading.learning import learn
from ckptbench.support.errors import InputError
from ckptbench.support.processes import mapped
from ckptbench.support.progress import Progress

_WORTH_PROCESSES = 20_000_000
"""Bytes on disk."""
_SURVEYED_THREADS, _WIDEST_STRIDE, _SURVEYED_CHECKPOINTS = 20, 10, 300


def scan_store(
    store: UserStore, questions: Questions, share: float, jobs: int, quiet: bool
) -> Scan:
    """`share` is that of the threads which is read."""
    with contextlib.closing(store.open()) as reader:
        threads, large = batches.threads_of(reader), reader.disk_bytes() > _WORTH_PROCESSES
        questions = replace(questions, known=survey(reader, threads))
    work = (
        batches.sampled(threads, share) if share < 1 and threads else batches.every_thread(threads)
    )
    work.sort(key=_checkpoints, reverse=True)
    totals = StoreTotals()
    with (
        Progress(sum(map(_checkpoints, work)), quiet) as progress,
        _counted(store, questions, work, jobs if large else 1) as parts,
    ):
        # Each of these may take a second, so they are done while the readers work.
        with contextlib.closing(store.open()) as reader:
            sizes, others = reader.table_sizes(), reader.other_tables()
            learnt, expiry = learn(reader, threads), reader.expiry_seconds()
        importlib.import_module("ckptbench.report.html")
        for spans, part in zip(work, parts, strict=True):
            totals.add(part)
            progress.advance(_checkpoints(spans), f"{len(totals.threads):,} threads read")
    totals.require_mostly_read()
    totals.settle_lone_threads()
    with contextlib.closing(store.open()) as reader:
        breakdowns = _account(reader, totals, questions)
    shown = sorted(totals.largest, key=lambda row: -row.logical)
    ids = frozenset([*(each.thread for each in threads), *(t.thread_id for t in totals.threads)])
    return Scan(
        store.name,
        reader.backend,
        totals,
        questions,
        shown,
        breakdowns,
        sizes,
        others,
        learnt,
        ids,
        expiry_seconds=expiry,
    )


def scan_thread(store: UserStore, id_: str, questions: Questions) -> Scan:
    with contextlib.closing(store.open(questions.group_keys)) as opened:
        reader = ThreadReader(opened)
        if not (thread := reader.thread(id_)).rows:
            raise InputError(f"{store.name} has no thread {id_!r}")
        questions = replace(questions, known=survey_thread(thread))
        totals = _count(reader, [thread], questions)
        breakdowns = _account(opened, totals, questions)
    totals.settle_lone_threads()
    rows = [row for each in thread.checkpoints for row in (each.row, *each.blobs, *each.writes)]
    return Scan(store.name, opened.backend, totals, questions, [*rows, *thread.orphans], breakdowns)


def _account(store: StoreReader, totals: StoreTotals, questions: Questions) -> Breakdowns:
    breakdowns = read_breakdowns(store, totals, questions.known.reduced)
    totals.take_changes(count_without_repeats(breakdowns, questions, disk_model_of(store.backend)))
    return breakdowns


def _count(reader: ThreadReader, threads: Iterable[Thread], questions: Questions) -> StoreTotals:
    """It takes over the reader's count of lost rows."""
    totals = count_threads(threads, questions, disk_model_of(reader.store.backend))
    totals.sums.lost_rows.update(reader.lost)
    reader.lost.clear()
    return totals


def _checkpoints(spans: Sequence[Span]) -> int:
    return sum(span.checkpoints for span in spans)


@contextlib.contextmanager
def _counted(
    store: UserStore, questions: Questions, work: Sequence[Sequence[Span]], jobs: int
) -> Iterator[Iterator[StoreTotals]]:
    """The totals of each batch, in order."""
    with contextlib.ExitStack() as opened:

        @functools.cache  # One for each process. A new connection would start with cold caches.
        def reader() -> ThreadReader:
            own = store.open(questions.group_keys)
            return ThreadReader(opened.enter_context(contextlib.closing(own)))

        def count(spans: Sequence[Span]) -> StoreTotals:
            return weighted_sum(
                (_count(reader(), reader().threads(span.threads), questions), span.weight)
                for span in spans
            )

        with mapped(count, work, jobs) as parts:
            yield parts


def survey(store: StoreReader, threads: Sequence[ThreadCount]) -> ChannelTraits:
    """The graph's channels, from a few threads, since a short or pruned one shows too little."""
    short = [each for each in threads if each.checkpoints <= _SURVEYED_CHECKPOINTS]
    short.sort(key=lambda each: -each.checkpoints)
    stride = min(_WIDEST_STRIDE, len(short) // _SURVEYED_THREADS + 1)
    reader = ThreadReader(store)
    found = ChannelTraits()
    for each in short[: stride * _SURVEYED_THREADS : stride]:
        found.add(survey_thread(reader.thread(each.thread)))
    return found


def survey_thread(thread: Thread) -> ChannelTraits:
    traits = traits_of(thread)
    traits.reduced = reduced_in(thread)
    return traits
