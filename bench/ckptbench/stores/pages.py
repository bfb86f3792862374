"""What rows take on disk as part of a large store: headers, page slack and indexes included.

A lone thread's own files are rounded up to whole pages in each table and index, and its
indexes fill in one ascending run. Neither holds among many threads, so forecasts use this.
"""

import bisect
from collections import defaultdict
from collections.abc import Sequence

from ckptbench.records import Row

# sqlite.org/fileformat.html, "B-tree Pages", at the default page size.
_SQLITE_PAGE = 4096
_SQLITE_MAX_LOCAL = _SQLITE_PAGE - 35
_SQLITE_MIN_LOCAL = (_SQLITE_PAGE - 12) * 32 // 255 - 23
# postgresql.org/docs/current/storage-page-layout.html and storage-toast.html.
_POSTGRES_PAGE = 8192
_TOAST_THRESHOLD = 2032
_TOAST_CHUNK = 1996
_TOAST_POINTER = 18
_TOAST_INDEX_ENTRY = 20 / 0.9

# How full index pages end up, measured on stores of many threads. Postgres splits a page in
# half, and a thread's keys only rise, so the left half stays as it is. SQLite evens out siblings.
_SQLITE_INDEX_FILL = 0.87
_POSTGRES_INDEX_FILL = 0.56
_POSTGRES_THREAD_INDEX_ENTRY = 12.0

MARGINAL = {"sqlite": _SQLITE_PAGE / (_SQLITE_PAGE - 4), "postgres": 1.037}
"""Disk bytes for each further stored byte of a large value."""


def page_bytes(backend: str, rows: Sequence[Row]) -> list[float]:
    """For each row, given in the order written. Zeros for a backend that has no pages."""
    costs = [0.0] * len(rows)
    tables: dict[str, list[int]] = defaultdict(list)
    for index, row in enumerate(rows):
        tables[row.table].append(index)
    if model := {"sqlite": _sqlite, "postgres": _postgres}.get(backend):
        for indexes in tables.values():
            for index, cost in zip(indexes, model([rows[i] for i in indexes]), strict=True):
                costs[index] = cost
    return costs


def _index_key(row: Row) -> int:
    return len(row.thread) + len(row.namespace) + len(row.key)


def _sqlite(rows: Sequence[Row]) -> list[float]:
    cells, others = [], []
    for row in rows:
        payload = local = (row.stored or 0) + row.key_bytes + 11
        if payload > _SQLITE_MAX_LOCAL:
            local = _SQLITE_MIN_LOCAL + (payload - _SQLITE_MIN_LOCAL) % (_SQLITE_PAGE - 4)
            local = local if local <= _SQLITE_MAX_LOCAL else _SQLITE_MIN_LOCAL
        overflow = -((local - payload) // (_SQLITE_PAGE - 4)) * _SQLITE_PAGE
        cells.append(local + (10 if overflow else 6))
        others.append(overflow + (_index_key(row) + 10) / _SQLITE_INDEX_FILL)
    slack = _slack(cells, _SQLITE_PAGE, header=8, reuse=False)
    return [cell * slack + other for cell, other in zip(cells, others, strict=True)]


def _postgres(rows: Sequence[Row]) -> list[float]:
    tuples, tails, others = [], [], []
    for row in rows:
        stored, fixed = row.stored or 0, 24 + row.key_bytes + 10
        toasted = fixed + stored > _TOAST_THRESHOLD
        chunks, tail = divmod(stored, _TOAST_CHUNK) if toasted else (0, 0)
        tuples.append(_item(fixed + (_TOAST_POINTER if toasted else stored)))
        tails.append((chunks, _item(36 + tail) if tail else 0))
        indexes = _item(11 + _index_key(row)) / _POSTGRES_INDEX_FILL + _POSTGRES_THREAD_INDEX_ENTRY
        others.append(indexes + (chunks + bool(tail)) * _TOAST_INDEX_ENTRY)
    whole = _item(36 + _TOAST_CHUNK)
    # Four whole chunks fill a page, so only those beyond a multiple of four can leave slack.
    loose = [size for chunks, tail in tails for size in [whole] * (chunks % 4) + [tail] if size]
    heap, toast = (
        _slack(sizes, _POSTGRES_PAGE, header=24, reuse=True) for sizes in (tuples, loose)
    )
    return [
        size * heap + chunks // 4 * _POSTGRES_PAGE + (chunks % 4 * whole + tail) * toast + other
        for size, (chunks, tail), other in zip(tuples, tails, others, strict=True)
    ]


def _item(size: int) -> int:
    """Aligned to 8 bytes, with its line pointer."""
    return -(-size // 8) * 8 + 4


def _slack(sizes: Sequence[int], page: int, header: int, reuse: bool) -> float:
    """Page bytes for each byte of these items. With `reuse`, earlier pages' gaps are filled."""
    gaps: list[int] = []
    free = pages = 0
    for size in sizes:
        if size > free:
            if reuse:
                bisect.insort(gaps, free)
            fits = bisect.bisect_left(gaps, size)
            free, pages = (
                (gaps.pop(fits), pages) if fits < len(gaps) else (page - header, pages + 1)
            )
        free -= size
    return (pages * page - free) / sum(sizes) if sizes else 1.0
