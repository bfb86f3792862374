"""Divide a store into ranges of threads, and read one in short requests."""

import contextlib
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from ckptbench.analysis.store.thread import Thread
from ckptbench.backends.reader import (
    STATEMENT_SECONDS,
    RowKey,
    RowPage,
    StoreReader,
    ThreadCount,
    ThreadRange,
)
from ckptbench.model.rows import Row
from ckptbench.support.errors import InputError

_THREADS_A_PAGE = 2000
_MOST_CHECKPOINTS, _FEWEST_CHECKPOINTS, _FEWEST_BATCHES = 4000, 500, 16
_FIRST_ROWS, _MOST_ROWS, _FASTEST_GROWTH = 200, 5000, 4
_FEWEST_SAMPLED, _SAMPLED_A_BATCH = 30, 100


class Span(NamedTuple):
    """A span is a range of thread ids, so that rows without a checkpoint are met too."""

    threads: ThreadRange
    checkpoints: int
    weight: float = 1.0
    """How many such spans it stands for, in a sample."""


@contextlib.contextmanager
def unless_damaged(store: StoreReader) -> Iterator[None]:
    """The block ends early, and quietly, where the database says that a row is corrupt."""
    try:
        yield
    except Exception as error:
        if not store.is_damage(error):
            raise


def threads_of(store: StoreReader) -> list[ThreadCount]:
    found: list[ThreadCount] = []
    while page := store.thread_counts(found[-1].thread if found else None, _THREADS_A_PAGE):
        found += page
    return found


def every_thread(threads: Sequence[ThreadCount]) -> list[list[Span]]:
    total = sum(each.checkpoints for each in threads)
    size = min(_MOST_CHECKPOINTS, max(total // _FEWEST_BATCHES, _FEWEST_CHECKPOINTS))
    spans, after, held = [], None, 0
    for each in threads[:-1]:
        held += each.checkpoints
        if held >= size:
            spans.append(Span(ThreadRange(after, each.thread), held))
            after, held = each.thread, 0
    spans.append(Span(ThreadRange(after), total - sum(span.checkpoints for span in spans)))
    return [[span] for span in spans]


def sampled(threads: Sequence[ThreadCount], share: float, seed: int = 0) -> list[list[Span]]:
    """A stratified sample: one thread from each stretch of threads of like length.

    Half of it is spread evenly, and half by the square of a thread's length, as its bytes are.
    """
    squares, rng = sum(each.checkpoints**2 for each in threads), Random(seed)
    wanted, spans = max(share * len(threads), _FEWEST_SAMPLED), []
    afters = [None, *(each.thread for each in threads)]
    chances = [wanted * (1 / len(threads) + each.checkpoints**2 / squares) / 2 for each in threads]
    # The stretches come out even, since a last one that is partly empty would add to the error.
    stretches = sum(chance for chance in chances if chance < 1)
    evening = max(1, math.floor(stretches)) / (stretches or 1)
    covered, pick = 0.0, rng.random()
    for index in sorted(range(len(threads)), key=lambda index: threads[index].checkpoints):
        each, chance, weight = threads[index], evening * chances[index], 1.0
        if chances[index] < 1:
            covered, weight = covered + chance, 0
            while pick < covered:  # A thread on the border of two stretches may be picked twice.
                weight, pick = weight + 1 / chance, math.floor(pick) + 1 + rng.random()
        if weight:
            last = each.thread if index + 1 < len(threads) else None
            spans.append(Span(ThreadRange(afters[index], last), each.checkpoints, weight))
    size = math.ceil(len(spans) / max(1, len(spans) // _SAMPLED_A_BATCH))
    return [spans[start : start + size] for start in range(0, len(spans), size)]


class ThreadReader:
    """A thread reader gathers whole threads from a store, and reads on past damaged rows."""

    def __init__(self, store: StoreReader) -> None:
        self.store = store
        self.lost: Counter[str] = Counter()
        """For each table, the rows that the database itself could not give."""
        self._incomplete: set[str] = set()
        self._limits = dict.fromkeys(store.tables, _FIRST_ROWS)

    def thread(self, id_: str) -> Thread:
        return next(self.threads(ThreadRange(only=id_)), None) or Thread(id_, [])

    def threads(self, threads: ThreadRange) -> Iterator[Thread]:
        """Checkpoints are read last, so that a write just made is not taken for an orphan."""
        found: dict[str, list[Row]] = defaultdict(list)
        for table in reversed(self.store.tables):
            for row in self._rows(table, threads):
                if (id_ := row.thread) is None or row.namespace is None or None in row.key:
                    raise InputError(
                        f"some {table} have NULL in their key, which no LangGraph saver "
                        "writes, so they cannot be matched to their threads"
                    )
                found[id_].append(row)
        return (Thread(id_, own, str(id_) not in self._incomplete) for id_, own in found.items())

    def _rows(self, table: str, threads: ThreadRange) -> list[Row]:
        rows: list[Row] = []
        with unless_damaged(self.store):
            for page in self._pages(table, threads):
                rows += page
            return rows
        if threads.only is None:  # The index is damaged, so try each thread by its own keys.
            each = [ThreadRange(only=id_) for id_ in self._ids(threads)]
            return [row for one in each for row in self._rows(table, one)]
        self._lose(table, threads.only)
        return rows

    def _ids(self, threads: ThreadRange) -> list[str]:
        ids = [each.thread for each in self.store.thread_counts(threads.after, _MOST_CHECKPOINTS)]
        return ids[: ids.index(threads.last) + 1] if threads.last in ids else ids

    def _pages(self, table: str, threads: ThreadRange) -> Iterator[list[Row]]:
        after: RowKey | None = None
        while True:
            limit, start = self._limits[table], time.perf_counter()
            page = self._page(table, threads, after, limit)
            # Rows may be bytes or megabytes, so the page is sized by how long the last one took.
            pace = min(STATEMENT_SECONDS / (time.perf_counter() - start), _FASTEST_GROWTH)
            if page.resume_after or pace < 1:
                self._limits[table] = max(1, min(_MOST_ROWS, int(len(page.rows) * pace)))
            yield page.rows
            if not (after := page.resume_after):
                return

    def _page(self, table: str, threads: ThreadRange, after: RowKey | None, limit: int) -> RowPage:
        """Row by row, if it cannot be read at once."""
        with unless_damaged(self.store):
            return self.store.page(table, threads, after, limit)
        keys = self.store.keys(table, threads, after, limit)
        rows = [row for key in keys if (row := self._row(table, key))]
        return RowPage(rows, keys[-1] if len(keys) == limit else None)

    def _row(self, table: str, key: RowKey) -> Row | None:
        with unless_damaged(self.store):
            return self.store.row(table, key)
        thread, *_ = key
        self._lose(table, str(thread))
        return None

    def _lose(self, table: str, thread: str) -> None:
        self.lost[table] += 1
        self._incomplete.add(thread)
