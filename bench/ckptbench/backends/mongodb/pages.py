"""What compression leaves of each document, as part of a store with many threads.

MongoDB compresses whole pages, and says only what a collection takes. A thread's checkpoints are
nearly copies of each other, so in a store of few threads they take far less than in production,
where other threads come between them. So a case's documents are laid out in pages here, with each
turn among other threads' turns, and compressed as the server does it.
"""

import hashlib
import math
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from random import Random
from typing import NamedTuple, TypeVar

import cramjam
from bson.raw_bson import RawBSONDocument

Id = TypeVar("Id")
COMPRESSORS: dict[str, Callable[[bytes], int]] = {
    "snappy": lambda data: len(cramjam.snappy.compress_raw(data)),
    "zstd": lambda data: len(cramjam.zstd.compress(data, level=6)),
    "zlib": lambda data: len(zlib.compress(data)),
    "none": len,
}
"""Each gives the compressed size, at the server's default level."""

# source.wiredtiger.com/develop/tune_page_size_and_comp.html, with MongoDB's settings.
_PAGE_BYTES = 0.9 * 4 * 32_768
"""Before compression: `split_pct` of four times `leaf_page_max`."""
_PAGE_OVERHEAD = 64 + 4096 / 2
"""Its header, and on average half of the block that it ends in."""
_CELL_BYTES = 3
_SNAPPY_BLOCK = 65_536
"""Snappy forgets what it has seen at each such distance from a page's start."""
_SMALL_TURN, _LIKE_SIZE = 4096, 1.1
_HOLDS_STATE = 1500
"""A smaller checkpoint has little in common with its thread's others but the names of its keys."""


class Written(NamedTuple):
    """Written is a document, with the turn that wrote it."""

    turn: int
    document: RawBSONDocument


def in_page_order(documents: Iterable[tuple[Id, int, int]]) -> Iterator[Id]:
    """From each one's id, turn and size. A turn's documents stay together, and turns are mixed.

    Only turns of like size share a page, so that none is charged for a different neighbour.
    """
    ids: dict[int, list[Id]] = defaultdict(list)
    sizes: dict[int, int] = defaultdict(int)
    for id_, turn, size in documents:
        ids[turn].append(id_)
        sizes[turn] += size
    turns = Random(0).sample(list(ids), len(ids))
    turns.sort(key=lambda turn: round(math.log(max(sizes[turn], _SMALL_TURN), _LIKE_SIZE)))
    return (id_ for turn in turns for id_ in ids[turn])


def kept_shares(documents: Iterable[Written], compression: str) -> Iterator[tuple[Written, float]]:
    """Each document, in the same order, with its bytes on disk for each of its own."""
    page: list[Written] = []
    size = 0
    for each in documents:
        # A page that is less than half full grows to take a large document.
        if size + len(each.document.raw) > _PAGE_BYTES and size >= _PAGE_BYTES / 2:
            yield from _shares(page, compression, _PAGE_OVERHEAD / size)
            page, size = [], 0
        page.append(each)
        size += len(each.document.raw)
    yield from _shares(page, compression, _PAGE_OVERHEAD / max(size, _PAGE_BYTES))


def _shares(
    page: list[Written], compression: str, overhead: float
) -> Iterator[tuple[Written, float]]:
    compressed, offset = COMPRESSORS[compression], 0
    for run in _without_copies(page):
        data = b"".join(map(_with_own_thread, run))
        cut = -offset % _SNAPPY_BLOCK if compression == "snappy" else 0
        size = sum(map(compressed, filter(None, (data[:cut], data[cut:]))))
        kept, offset = (size + _CELL_BYTES * len(run)) / len(data), offset + len(data)
        yield from ((each, kept + overhead) for each in run)


def _with_own_thread(written: Written) -> bytes:
    """Its bytes, with a thread id that no other turn has, as neighbours in production have none."""
    thread = written.document["thread_id"].encode()
    own = hashlib.shake_128(b"%d" % written.turn).hexdigest(len(thread))[: len(thread)].encode()
    return bytes(written.document.raw).replace(thread + b"\0", own + b"\0", 1)


def _without_copies(page: list[Written]) -> Iterator[list[Written]]:
    """Stretches of a page, of which none has the state of two turns of one thread."""
    run: list[Written] = []
    turns: dict[str, int] = {}
    for each in page:
        if len(each.document.get("checkpoint", b"")) > _HOLDS_STATE:
            thread = each.document["thread_id"]
            if turns.setdefault(thread, each.turn) != each.turn:
                yield run
                run, turns = [], {thread: each.turn}
        run.append(each)
    if run:
        yield run
