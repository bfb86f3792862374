"""Measure one way to delete a grown store's threads."""

import time

from ckptbench.backends import backend_named
from ckptbench.backends.disk_model import page_bytes
from ckptbench.backends.scratch import Scratch
from ckptbench.engine import remote
from ckptbench.results.tables import RetentionRow

METHODS = ("delete_thread", "prune", "keep_newest_sql")


def measure_deletion(
    row: RetentionRow, backend: str, store: Scratch, session: "remote.session.Session"
) -> RetentionRow:
    """Fill in a row that names the method."""
    expectations = session.expectations()
    store.age()
    before, live = store.disk_use(), _live_bytes(backend, store)
    start = time.perf_counter()
    if not (
        store.keep_newest() if row.method == "keep_newest_sql" else session.clean_up(row.method)
    ):
        return row._replace(status="unsupported")
    seconds, after = time.perf_counter() - start, store.disk_use()
    restoring = None if row.method == "delete_thread" else session.count_restoring(expectations)
    disk = before.disk_bytes or 0
    reusable = round(disk * (1 - _live_bytes(backend, store) / live))

    def returned(rewrite: bool) -> int | None:
        if not store.compact(rewrite):
            return None
        return max(disk - (store.disk_use().disk_bytes or 0), 0)

    return row._replace(
        disk_bytes=disk,
        reusable_bytes=reusable,
        vacuum_returned_bytes=returned(rewrite=False),
        vacuum_full_returned_bytes=returned(rewrite=True),
        seconds=seconds,
        wal_bytes=None if after.wal_bytes is None else after.wal_bytes - (before.wal_bytes or 0),
        threads_restoring=restoring,
    )


def _live_bytes(backend: str, store: Scratch) -> float:
    rows = list(store.all_rows())
    return float(page_bytes(backend_named(backend).disk_model(), rows).sum())
