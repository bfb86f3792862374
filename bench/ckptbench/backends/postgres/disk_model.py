"""What rows take in a large Postgres database."""

from collections.abc import Mapping

import numpy as np

from ckptbench.backends.disk_model import Costs, DiskModel, Logged, Sizes, Written, page_slack

# postgresql.org/docs/current/storage-page-layout.html and storage-toast.html.
_PAGE = 8192
_TOAST_THRESHOLD = 2032
_TOAST_CHUNK = 1996
_TOAST_POINTER = 18
_TOAST_INDEX_ENTRY = 20 / 0.9

# Measured on stores of many threads. Postgres splits an index page in half, and a thread's keys
# only rise, so the left half stays as it is.
_INDEX_FILL = 0.56
_THREAD_INDEX_ENTRY = 12.0
_AUTOVACUUM_SCALE_FACTOR = 0.2

# Measured over threads' whole life on Postgres 15 and 18, with a CHECKPOINT between its stages.
_INDEX_BYTES_A_ROW = 190
_VACUUM_WAL_A_ROW = 110
_HINTED_AFTER_DELETE = 0.75
"""The share of the pages that the VACUUM after a delete logs whole, where hints are logged."""
_INDEX_PAGES_A_TURN = 7
"""Each goes whole into the WAL, if the turn is the first to touch it after a CHECKPOINT."""


def _table_bytes(stored: Sizes, keys: Sizes, indexed: Sizes) -> Costs:
    fixed = 24 + keys + 10
    toasted = fixed + stored > _TOAST_THRESHOLD
    tuples = _item(fixed + np.where(toasted, _TOAST_POINTER, stored))
    heap = tuples * page_slack(tuples, _PAGE, header=24, reuse=True)

    chunks, rest = np.divmod(np.where(toasted, stored, 0), _TOAST_CHUNK)
    whole, tails = _item(np.array(36 + _TOAST_CHUNK)), np.where(rest, _item(36 + rest), 0)
    # Four whole chunks fill a page, so only those beyond a multiple of four can leave slack.
    loose = np.column_stack([*(np.where(chunks % 4 > n, whole, 0) for n in range(3)), tails])
    slack = page_slack(loose[loose > 0], _PAGE, header=24, reuse=True)
    toast = chunks // 4 * _PAGE + loose.sum(axis=1) * slack

    indexes = _item(12 + indexed) / _INDEX_FILL + _THREAD_INDEX_ENTRY
    return np.asarray(heap + toast + indexes + (chunks + (rest > 0)) * _TOAST_INDEX_ENTRY)


def _item(size: Sizes) -> Sizes:
    """Aligned to 8 bytes, with its line pointer."""
    return -(-size // 8) * 8 + 4


def _wal(written: Written, deleted: bool, settings: Mapping[str, str]) -> Logged:
    """The first change to a page after a CHECKPOINT logs all of it.

    With data checksums even a hint bit counts as a change, so each VACUUM logs whole pages too.
    """
    whole_pages = settings.get("full_page_writes") != "off"
    pages = max(written.disk_bytes - _INDEX_BYTES_A_ROW * written.rows, written.stored_bytes)
    pages = pages if whole_pages else 0
    plain = written.disk_bytes if written.wal_bytes is None else written.wal_bytes
    hints = pages
    if deleted:
        plain += pages + _VACUUM_WAL_A_ROW * written.rows
        hints += _HINTED_AFTER_DELETE * pages
    indexes = written.turns * _INDEX_PAGES_A_TURN * _PAGE if whole_pages else 0
    if "data_checksums" not in settings:
        said = "WAL assumes data checksums, the default from Postgres 18."
    elif "on" in (settings["data_checksums"], settings.get("wal_log_hints")):
        said = "WAL is for a server with data checksums or `wal_log_hints`, like the one measured."
    else:
        said = (
            "WAL is for a server without data checksums, like the one measured. With them, the "
            "default from Postgres 18, it is nearly twice as much."
        )
        hints = 0
    if settings.get("wal_compression", "off") != "off":
        said += " What `wal_compression` saves is not taken off."
    return Logged(plain + hints, plain + hints + indexes, said)


MODEL = DiskModel(
    _table_bytes,
    marginal=1.037,
    empty_bytes=30 * _PAGE,  # First pages, and free space maps.
    dead_share=_AUTOVACUUM_SCALE_FACTOR,
    wal=_wal,
    logged=1.03,  # Measured on long plain threads.
    logged_by_commit=40,  # A record of 34 bytes, aligned to 8.
)
