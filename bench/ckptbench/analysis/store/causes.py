"""Why a store is large, and what would free space in it."""

from collections.abc import Iterator
from typing import NamedTuple

from ckptbench.analysis.store.counting import IDLE_DAYS, KEPT_TURNS, Scan
from ckptbench.analysis.store.totals import TODAY, CauseKind
from ckptbench.backends import backend_named, disk_model_of
from ckptbench.backends.reader import FREE
from ckptbench.results.inspect_tables import CauseRow, StoreRow
from ckptbench.support.units import format_bytes

ORPHANS, FREE_SPACE = "orphaned writes and blobs", "free and dead space"
STRUCTURAL = ("growing", "trimmed", "unchanged", "rewritten", "sends", "subgraph")
"""The causes that lie in how the app stores its state."""
_DELETABLE = ("history", "idle", "orphans")
_MODEL_ERROR = 0.15
"""A smaller gap between the files and their rows may be the disk model's own error."""
_TRIMMED_SHARE = 0.1
"""With this share of a channel's copies in threads that trim it, the others are just short."""


class _Wording(NamedTuple):
    cause: str
    remedy: str


_WORDING: dict[CauseKind, _Wording] = {
    "growing": _Wording(
        "a growing channel is saved whole at every step",
        "Make it a `DeltaChannel`, or trim it; `--what-if delta:100` gives the saving.",
    ),
    "trimmed": _Wording(
        "a channel of bounded size is saved whole at every step",
        "Make it a `DeltaChannel`, or save once a turn; `--what-if delta:100,exit` sizes both.",
    ),
    "unchanged": _Wording(
        "an unchanged channel is saved again and again",
        "Keep it in a store or in the context, and only its key in the state.",
    ),
    "rewritten": _Wording(
        "a channel is rewritten at the same size",
        "If its value is the same too, stop passing it in and returning it from nodes.",
    ),
    "sends": _Wording("Send payloads", "Send each task the part of the state that it needs."),
    "subgraph": _Wording(
        "subgraph history",
        "Give the subgraph less state, or compile it with `checkpointer=False` if it never pauses.",
    ),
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
    "broken": _Wording(
        "broken threads, which restore with state missing",
        "Stop the job that deletes rows, and restore these threads from a backup; see threads.csv.",
    ),
}
_WITHOUT_SCRIPT: dict[CauseKind, str] = {
    "history": f"Keeping each thread's last {KEPT_TURNS} turns would free {{old_turns}}. ckptbench "
    "writes no script for this database, and a delta thread needs some of its older rows.",
    "idle": "Delete each with the saver's `delete_thread`, unless it is paused; see threads.csv.",
    "orphans": "Have the job that deletes checkpoints delete their writes too.",
}
"""The remedies on a backend that has no `--cleanup`."""


def causes(scan: Scan, store: StoreRow) -> Iterator[CauseRow]:
    """The structural ones first, and each part by size."""
    sums = scan.totals.sums
    sizes = dict(sums.causes)
    for (kind, channel), size in sums.causes.items():
        if kind == "trimmed":
            both = size + sizes.get(("growing", channel), 0)
            sizes["growing", channel] = sizes["trimmed", channel] = 0
            sizes["trimmed" if size >= _TRIMMED_SHARE * both else "growing", channel] = both
    exact = next((table for table in scan.table_sizes if table.table == FREE), None)
    free = (exact.disk_bytes or 0) if exact else _estimated_free(scan, store)
    sizes["free", "" if exact else "estimated"] = free
    sizes["history", ""] = sums.freed["history"]
    sizes["links", ""] = sums.freed["links"] if backend_named(scan.backend).prunes else 0
    freed = {kind: round(sums.freed[kind]) for kind in _WORDING if kind in _DELETABLE}
    ordered = sorted(sizes, key=lambda key: (key[0] not in STRUCTURAL, -sizes[key]))
    for kind, subject in ordered:
        if size := round(sizes[kind, subject]):
            cause, remedy = _WORDING[kind]
            if not backend_named(scan.backend).has_cleanup:
                remedy = _WITHOUT_SCRIPT.get(kind, remedy)
            remedy = remedy.format(old_turns=format_bytes(sums.freed["old turns"]))
            if kind == "idle" and scan.own_retention:
                remedy = scan.own_retention
            yield CauseRow(cause, subject, size, remedy, kind, freed.get(kind))


def _estimated_free(scan: Scan, store: StoreRow) -> float:
    """The gap between the files and their rows is free, if all else in the files was counted."""
    totals, added = scan.totals, [table.added_bytes for table in scan.table_sizes]
    if None in added or any(totals.sums.lost_rows.values()):
        return 0
    used = store.fresh_disk_bytes + disk_model_of(store.backend).empty_bytes
    gap = store.disk_bytes - used - sum(filter(None, added))
    margin = totals.margin(totals.variances.disk[TODAY]) or 0
    return gap if gap - margin > _MODEL_ERROR * store.disk_bytes else 0
