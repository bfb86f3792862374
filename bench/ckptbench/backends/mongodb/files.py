"""What a collection's files take, as WiredTiger, MongoDB's storage engine, reports it."""

import re
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from pymongo.collection import Collection

from ckptbench.support.errors import InputError

_UNWRITTEN = 0.005
"""The share of a collection that may be only in memory while its files stand for it."""
_WAIT_SECONDS, _POLL_SECONDS = 150, 0.5
"""A server writes its files every 60 seconds, unless it is told otherwise."""


class Files(NamedTuple):
    """Files are those of one collection and its indexes."""

    document_bytes: int
    """Before compression."""
    live_bytes: int
    """Of the collection's own file, without its free blocks."""
    index_bytes: int
    """Likewise."""
    free_bytes: int
    compression: str
    dirty_bytes: int
    """In memory, and not yet in the files."""
    flushes: int


def files_of(collection: Collection[Any]) -> Files:
    [found] = collection.aggregate([{"$collStats": {"storageStats": {}}}])
    try:
        stats = found["storageStats"]
        own = stats["wiredTiger"]
        blocks = [each["block-manager"] for each in (own, *stats["indexDetails"].values())]
        free = [int(each["file bytes available for reuse"]) for each in blocks]
        live = [int(each["file size in bytes"]) - n for each, n in zip(blocks, free, strict=True)]
        [compression] = re.findall(r"block_compressor=(\w*)", own["creationString"])
        return Files(
            document_bytes=int(stats["size"]),
            live_bytes=live[0],
            index_bytes=sum(live[1:]),
            free_bytes=sum(free),
            compression=compression or "none",
            dirty_bytes=int(own["cache"]["tracked dirty bytes in the cache"]),
            flushes=int(own["btree"]["btree checkpoint generation"]),
        )
    except KeyError:
        raise InputError(
            "that server does not say what its files take, as MongoDB's own storage engine does"
        ) from None


def is_written(files: Files) -> bool:
    """Until the server writes them, megabytes of new documents take no disk at all."""
    return files.dirty_bytes <= _UNWRITTEN * files.document_bytes


def await_written(collections: Sequence[Collection[Any]]) -> None:
    """Wait for the server's next flush, unless the files hold nearly all that there is."""
    first, deadline = list(map(files_of, collections)), time.monotonic() + _WAIT_SECONDS
    if all(map(is_written, first)):
        return
    for collection, before in zip(collections, first, strict=True):
        while not is_written(now := files_of(collection)) and now.flushes == before.flushes:
            if time.monotonic() > deadline:
                raise InputError(
                    "the server has not written its newest documents to its files, so their size "
                    "is unknown. Run db.adminCommand({fsync: 1}) on it, and try again"
                )
            time.sleep(_POLL_SECONDS)
    time.sleep(2 * _POLL_SECONDS)  # The same flush has the indexes to write, and blocks to free.
