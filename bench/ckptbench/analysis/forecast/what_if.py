"""What a row of an inspection's what_if.csv means for threads that are yet to be written."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ckptbench.analysis.forecast.history import DISK, LOGICAL, METRICS
from ckptbench.analysis.forecast.inspected import Inspected
from ckptbench.analysis.forecast.lengths import Floats
from ckptbench.analysis.store.changes import StoreChange, parse_change
from ckptbench.backends import disk_model_of
from ckptbench.model.cleanup_policy import CleanupPolicy
from ckptbench.support.errors import InputError
from ckptbench.support.units import DAY


@dataclass(frozen=True, eq=False)
class WhatIf:
    """A what-if is how a change scales each new thread, and when it prunes one."""

    change: StoreChange = field(default_factory=lambda: StoreChange(""))
    factors: Floats = field(default_factory=lambda: np.ones(len(METRICS)))
    prune_after_days: float | None = None
    pruned_share: float | None = None

    @property
    def retention_days(self) -> float | None:
        seconds = self.change.cleanup.retention
        return seconds and seconds / DAY


def what_if_of(store: Inspected, typed: str | None) -> WhatIf:
    """The row also counts what its deletes remove from today's store, which is taken out here."""
    if not typed:
        return WhatIf()
    found = WhatIf(change := parse_change(typed, "--what-if"))
    left, cleanup = _left(store, change), change.cleanup
    if cleanup.deletes and store.manifest.settings.keys() & {"only", "except_"}:
        raise InputError(
            f"--what-if {typed} was sized for some threads only, which says nothing of new ones; "
            "run `inspect` again without --only and --except"
        )
    prunes = cleanup.prune_after is not None or cleanup.keep is not None
    threads, idle = store.threads, store.idle_days
    orphans = threads["orphan_bytes"] if cleanup.orphans else 0
    shares = (threads["logical_bytes"] - orphans) / threads["logical_bytes"].sum()
    is_spared = (threads["paused"] == 1) & ("include_paused" not in store.manifest.settings)
    kept = shares[(idle < (found.retention_days or np.inf)) | is_spared]
    if change.edits_app:
        parts = {
            change.reducer: change.reducer,
            "exit": change.at_exit,
            "no-repeats": change.drops_repeats,
        }
        named = "+".join(str(part) for part, is_made in parts.items() if is_made)
        writing = replace(change, typed=named, cleanup=CleanupPolicy())
        needs_own_row = prunes or not kept.sum() or not _rows(store, writing).empty
        found = replace(
            found, factors=_left(store, writing) if needs_own_row else left / kept.sum()
        )
    if not prunes:
        return found
    after_days = 0 if cleanup.keep else (cleanup.prune_after or 0) / DAY
    if not (old := kept[idle[kept.index] >= (after_days or -np.inf)].sum()):
        raise InputError(f"no thread of the store is old enough to show what {typed} leaves")
    share = ((left / found.factors)[DISK] - (kept.sum() - old)) / old
    # Without an age, it is a daily job.
    return replace(
        found, prune_after_days=after_days or 1, pruned_share=float(np.clip(share, 0, 1))
    )


def _rows(store: Inspected, change: StoreChange) -> pd.DataFrame:
    """However the change was typed."""
    known = [parse_change(typed, "what_if.csv") for typed in store.what_if["change"]]
    return store.what_if.loc[[replace(each, typed=change.typed) == change for each in known]]


def _left(store: Inspected, change: StoreChange) -> Floats:
    """By metric, as a share of the store. Those that its row lacks go with the disk."""
    if (rows := _rows(store, change)).empty:
        raise InputError(
            f"the folder has no what-if for {change.typed}; run `inspect` again, and add "
            f"{change.typed} to its --what-if"
        )
    row, facts = rows.iloc[0], store.facts
    if pd.isna(row["disk_bytes"]):
        raise InputError(f"--what-if {change.typed}: {row['detail']}")
    disk = row["disk_bytes"] - disk_model_of(facts.backend).empty_bytes
    shares = np.full(len(METRICS), disk / facts.fresh_disk_bytes)
    shares[LOGICAL] = row["logical_bytes"] / facts.logical_bytes
    return shares
