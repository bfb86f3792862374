"""Why a store is large, and what would free space in it."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ckptbench.analysis.store.accounting.causes import causes_of
from ckptbench.analysis.store.accounting.wording import allowed_remedy
from ckptbench.analysis.store.scan import IDLE_DAYS, KEPT_TURNS, Scan
from ckptbench.analysis.store.totals import TODAY, CleanupKind
from ckptbench.backends import backend_named, disk_model_of
from ckptbench.backends.reader import FREE
from ckptbench.results.inspect_tables import CauseRow, StoreRow, utc
from ckptbench.support.units import DAY, format_bytes

ORPHANS, FREE_SPACE = "orphaned writes and blobs", "free and dead space"
CLEANUPS = ("history", "links", "idle", "orphans", "free", "broken")
"""The kinds of row that are about what a store keeps, and not about its app."""
_MODEL_ERROR = 0.15
"""A smaller gap between the files and their rows may be the disk model's own error."""


class _Wording(NamedTuple):
    cause: str
    remedy: str


_WORDING: dict[str, _Wording] = {
    "history": _Wording(
        "checkpoints that only time travel needs",
        f"`--cleanup keep:{KEPT_TURNS}` writes a script that keeps each thread's last {KEPT_TURNS} "
        "turns, and frees {old_turns}. `--cleanup prune` keeps only the newest state.",
    ),
    "links": _Wording(
        "checkpoints that only link a delta channel's writes",
        "The saver's own `prune` (3.3.1 or later) frees these too, since it gives checkpoints new "
        "parents. It keeps only the newest state, and a stopped `checkpointer=True` subgraph loses "
        "its memory if the thread is then replayed from its head.",
    ),
    "idle": _Wording(
        f"threads idle for {IDLE_DAYS} days",
        f"`--cleanup retention:{IDLE_DAYS}d` writes a script that deletes them, unless paused.",
    ),
    "orphans": _Wording(
        ORPHANS, "`--cleanup orphans` writes a script that deletes those that no thread can need."
    ),
    "free": _Wording(
        FREE_SPACE,
        "New rows reuse it. Compacting the store returns it to the disk, and locks it meanwhile.",
    ),
}
_WITHOUT_SCRIPT: dict[str, str] = {
    "history": f"Keeping each thread's last {KEPT_TURNS} turns would free {{old_turns}}. ckptbench "
    "writes no script for this database, and a delta thread needs some of its older rows.",
    "idle": "Delete each with the saver's `delete_thread`, unless it is paused; see threads.csv.",
    "orphans": "Have the job that deletes checkpoints delete their writes too.",
}
"""The remedies on a backend that has no `--cleanup`."""


def causes(scan: Scan, store: StoreRow, against_delta: str) -> list[CauseRow]:
    """Those in the app, with the rows and the space that nobody has freed. The largest first."""
    sums = scan.totals.sums
    in_app = causes_of(scan.breakdowns, sums.freed["history"])
    if not backend_named(scan.backend).has_cleanup:
        in_app = [
            row._replace(remedy=_remedy("history", scan)) if row.kind == "before delta" else row
            for row in in_app
        ]
    in_app = [r._replace(remedy=allowed_remedy(r.kind, r.remedy, against_delta)) for r in in_app]
    exact = next((table for table in scan.table_sizes if table.table == FREE), None)
    free = round((exact.disk_bytes or 0) if exact else _estimated_free(scan, store))
    space = CauseRow(FREE_SPACE, "" if exact else "estimated", free, _remedy("free", scan), "free")
    unfreed = [
        row
        for row in deletions(scan)
        if row.kind == "orphans" or (row.kind == "idle" and _is_cause(row, in_app, scan, store))
    ]
    rows = [*in_app, *unfreed, *([space] if free else [])]
    return sorted(rows, key=lambda row: -row.logical_bytes)


def _is_cause(idle: CauseRow, in_app: Sequence[CauseRow], scan: Scan, store: StoreRow) -> bool:
    """Any old store is mostly idle threads, so they must not hide what made each of them large."""
    in_use = store.newest > utc(scan.questions.now - IDLE_DAYS * DAY)
    return in_use and not any(
        2 * (row.class_bytes or 0) > store.logical_bytes
        for row in in_app[:1]
        if row.kind != "overhead" and row.logical_bytes < idle.logical_bytes
    )


def deletions(scan: Scan) -> Iterator[CauseRow]:
    """What each of the usual cleanups would free, whatever put those bytes there."""
    kinds: list[CleanupKind] = ["history", "links", "idle", "orphans"]
    for kind in kinds:
        size = round(scan.totals.sums.freed[kind])
        if size and (kind != "links" or backend_named(scan.backend).prunes):
            freed = None if kind == "links" else size
            yield CauseRow(_WORDING[kind].cause, "", size, _remedy(kind, scan), kind, freed, size)


def _remedy(kind: str, scan: Scan) -> str:
    if kind == "idle" and scan.own_retention:
        return scan.own_retention
    remedy, old_turns = _WORDING[kind].remedy, scan.totals.sums.freed["old turns"]
    if kind == "history" and not old_turns:
        remedy = "`--cleanup prune` writes a script that keeps only the newest state."
    if not backend_named(scan.backend).has_cleanup:
        remedy = _WITHOUT_SCRIPT.get(kind, remedy)
    return remedy.format(old_turns=format_bytes(old_turns))


def _estimated_free(scan: Scan, store: StoreRow) -> float:
    """The gap between the files and their rows is free, if all else in the files was counted."""
    totals, added = scan.totals, [table.added_bytes for table in scan.table_sizes]
    if None in added or any(totals.sums.lost_rows.values()):
        return 0
    used = store.fresh_disk_bytes + disk_model_of(store.backend).empty_bytes
    gap = store.disk_bytes - used - sum(filter(None, added))
    margin = totals.margin(totals.variances.disk[TODAY]) or 0
    return gap if gap - margin > _MODEL_ERROR * store.disk_bytes else 0
