"""What a row of an inspection's what_if.csv means for threads that are yet to be written."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ckptbench.analysis.forecast.history import DISK, LOGICAL, METRICS
from ckptbench.analysis.forecast.lengths import Floats
from ckptbench.backends import disk_model_of
from ckptbench.commands.size.store_facts import idle_days
from ckptbench.report.inspect.result import Inspection
from ckptbench.support.errors import InputError
from ckptbench.support.units import DAY, parse_seconds

_WRITING = ("exit", "delta")
"""These change what is written. The other changes delete."""


@dataclass(frozen=True, eq=False)
class WhatIf:
    """A what-if is how a change scales each new thread, and when it prunes and deletes one."""

    factors: Floats = field(default_factory=lambda: np.ones(len(METRICS)))
    retention: str = ""
    retention_days: float | None = None
    prune_after_days: float | None = None
    pruned_share: float = 1.0
    makes_exit: bool = False
    makes_delta: bool = False


def read_what_if(store: Inspection, typed: str) -> WhatIf:
    """The row also counts what its deletes remove from today's store, which is taken out here."""
    row, parts = _row(store, typed), _parts(typed)
    days = {
        kind: parse_seconds(parts[kind], "--what-if") / DAY
        for kind in ("retention", "prune")
        if parts.get(kind)
    }
    threads, idle = store.threads, idle_days(store)
    orphans = threads["orphan_bytes"] if "orphans" in parts else 0
    shares = (threads["logical_bytes"] - orphans) / threads["logical_bytes"].sum()
    is_spared = (threads["paused"] == 1) & ("include_paused" not in store.manifest.settings)
    kept = shares[(idle < days.get("retention", np.inf)) | is_spared]
    writing = "+".join(f"{k}:{parts[k]}".rstrip(":") for k in parts if k in _WRITING)
    factors = np.ones(len(METRICS))
    if writing and (_find(store, writing) or "prune" in parts or not kept.sum()):
        factors = _left(store, _row(store, writing))
    elif writing:
        factors = _left(store, row) / kept.sum()
    pruned_share = 1.0
    if "prune" in parts:
        old = kept[idle[kept.index] >= days.get("prune", -np.inf)].sum()
        if not old:
            raise InputError(f"no thread of the store is old enough to show what {typed} leaves")
        left = (_left(store, row) / factors)[DISK]
        pruned_share = float(np.clip((left - (kept.sum() - old)) / old, 0, 1))
    return WhatIf(
        factors,
        parts.get("retention", ""),
        days.get("retention"),
        days.get("prune", 1.0) if "prune" in parts else None,  # Without an age, a daily job.
        pruned_share,
        "exit" in parts,
        "delta" in parts,
    )


def _parts(change: str) -> dict[str, str]:
    split = (part.partition(":") for part in change.lower().split("+"))
    return {kind.strip(): amount.strip() for kind, _, amount in split}


def _find(store: Inspection, change: str) -> dict[Any, Any] | None:
    rows = store.what_if.to_dict("records")
    return next((row for row in rows if _parts(row["change"]) == _parts(change)), None)


def _row(store: Inspection, change: str) -> dict[Any, Any]:
    if (row := _find(store, change)) is None:
        raise InputError(
            f"{store.folder} has no what-if for {change}; run `inspect` again, and add "
            f"{change} to its --what-if"
        )
    if pd.isna(row["disk_bytes"]):
        raise InputError(f"--what-if {change}: {row['detail']}")
    return row


def _left(store: Inspection, row: dict[Any, Any]) -> Floats:
    """By metric, as a share of the store. Those that the row lacks go with the disk."""
    facts = store.facts
    disk = row["disk_bytes"] - disk_model_of(facts.backend).empty_bytes
    shares = np.full(len(METRICS), disk / facts.fresh_disk_bytes)
    shares[LOGICAL] = row["logical_bytes"] / facts.logical_bytes
    return shares
