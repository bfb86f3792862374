"""Read a whole store, or a sample of it, with several readers side by side."""

import contextlib
import functools
import importlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ckptbench.analysis.store.counting import Questions, count_spans, count_threads
from ckptbench.analysis.store.totals import StoreTotals
from ckptbench.backends.reader import TableSize
from ckptbench.backends.user_store import UserStore
from ckptbench.commands.inspect import InspectOptions
from ckptbench.engine.reading import batches
from ckptbench.engine.reading.batches import Span, ThreadReader
from ckptbench.engine.reading.learning import Learnt, learn
from ckptbench.engine.reading.survey import survey, survey_thread
from ckptbench.model.rows import Row
from ckptbench.support.errors import InputError
from ckptbench.support.processes import mapped
from ckptbench.support.progress import Progress

_WORTH_PROCESSES = 20_000_000
"""Bytes on disk."""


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


def scan_store(store: UserStore, options: InspectOptions, now: float) -> Scan:
    with contextlib.closing(store.open()) as reader:
        threads, large = batches.threads_of(reader), reader.disk_bytes() > _WORTH_PROCESSES
        questions = Questions(
            options.changes(now), options.group_keys, now, survey(reader, threads)
        )
    share = options.sample or 1
    work = (
        batches.sampled(threads, share) if share < 1 and threads else batches.every_thread(threads)
    )
    work.sort(key=_checkpoints, reverse=True)
    totals = StoreTotals()
    with (
        Progress(sum(map(_checkpoints, work)), options.quiet) as progress,
        _counted(store, questions, work, options.jobs if large else 1) as parts,
    ):
        # Each of these may take a second, so they are done while the readers work.
        with contextlib.closing(store.open()) as reader:
            sizes, others = reader.table_sizes(), reader.other_tables()
            learnt = learn(reader, threads)
        importlib.import_module("ckptbench.report.html")
        for spans, part in zip(work, parts, strict=True):
            totals.add(part)
            progress.advance(_checkpoints(spans), f"{len(totals.threads):,} threads read")
    totals.require_mostly_read()
    totals.settle_lone_threads()
    shown = sorted(totals.largest, key=lambda row: -row.logical)
    return Scan(store.name, reader.backend, totals, questions, shown, sizes, others, learnt)


def scan_thread(store: UserStore, id_: str, options: InspectOptions, now: float) -> Scan:
    with contextlib.closing(store.open(options.group_keys)) as opened:
        reader = ThreadReader(opened)
        if not (thread := reader.thread(id_)).rows:
            raise InputError(f"{store.name} has no thread {id_!r}")
        known = survey_thread(opened, thread)
        questions = Questions(options.changes(now), options.group_keys, now, known)
        totals = count_threads(reader, [thread], questions)
    totals.settle_lone_threads()
    rows = [row for each in thread.checkpoints for row in (each.row, *each.blobs, *each.writes)]
    return Scan(store.name, opened.backend, totals, questions, [*rows, *thread.orphans])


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

        with mapped(lambda spans: count_spans(reader(), spans, questions), work, jobs) as parts:
            yield parts
