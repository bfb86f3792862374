"""An inspected store as growth: its mean whole thread, and what its files hold already."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import linregress

from ckptbench.analysis.forecast.course import Existing
from ckptbench.analysis.forecast.growth import Growth
from ckptbench.analysis.forecast.history import METRICS, History, Pool
from ckptbench.analysis.forecast.inspected import Inspected
from ckptbench.analysis.forecast.lengths import Lengths
from ckptbench.analysis.forecast.thread_model import ThreadModel, commits_per_turn
from ckptbench.analysis.forecast.unfinished import Lifetimes
from ckptbench.analysis.forecast.variation import ASSUMED_SPREAD
from ckptbench.analysis.forecast.what_if import WhatIf
from ckptbench.results.store_growth import STORE_CASE
from ckptbench.results.tables import CASE_COLUMNS, SummaryRow
from ckptbench.support.errors import InputError
from ckptbench.support.units import plural

_MOST_PRUNED = 0.01
"""With more of its threads pruned, a store's own lengths would lack the long ones."""
_MOST_BEYOND_DELTA = 0.1
_WEEK, _MONTH = 7, 365 / 12
_FEWEST_WEEKS = 3
_CHANCE = 0.05
_LEAST_TREND = 0.01


def store_growth(
    store: Inspected, what_if: WhatIf, lifetimes: Lifetimes, given: Lengths | None
) -> Growth:
    """For threads of the `given` lengths, or else of the store's own."""
    facts, threads, lengths = store.facts, store.whole_threads, given or lifetimes.lengths
    if not given and store.pruned_threads > _MOST_PRUNED * len(store.threads):
        raise InputError(
            f"{store.pruned_threads:,} of the {len(store.threads):,} threads that were read have "
            "been pruned, so the store does not show their lengths; give --lengths"
        )
    growth = store.growth.copy()
    growth[METRICS] = growth[METRICS] * what_if.factors
    # A sample's counts have been scaled up to the whole store.
    read = store.reaching * min(facts.threads_read / max(facts.threads, 1), 1)
    history = replace(History.of(growth), pool=Pool(np.maximum(read, 1), _spread(store)))
    columns: dict[str, Any] = dict.fromkeys(CASE_COLUMNS, "") | {
        "case_id": STORE_CASE,
        "scenario": "the store",
        "reducer": "as-is",
        "params": what_if.change.typed,
        "backend": facts.backend,
        "rtt_ms": None,
        "threads": facts.threads,
    }
    case = SummaryRow(**columns, turns=history.turns, status="ok")
    commits = commits_per_turn(*threads[["checkpoints", "writes", "turns"]].sum())
    model = ThreadModel(
        case,
        history,
        1.0 if what_if.change.at_exit else commits,
        doubt="unfinished" if lifetimes.go_on and not given else "",
    )
    found = Growth(
        store.manifest, [case], {STORE_CASE: model}, _existing(store), what_if.pruned_share
    )
    found = found.up_to(lengths.longest)
    if found.models and (facts.delta_threads or what_if.change.reducer):
        added = model.turn_bytes(lengths.longest).expected[model.metric]
        if lengths.share_beyond(added, history.turns) > _MOST_BEYOND_DELTA:
            raise InputError(
                f"this store's threads end at {plural(history.turns, 'turn')}, and its rows cannot "
                "say where longer delta threads would snapshot; give `size` the graph instead"
            )
    return found


def trend(days: pd.DataFrame) -> float | None:
    """The monthly rise in new threads, if it is clear. Whole weeks even out the weekdays."""
    if days.empty:
        return None
    counts = days.set_index(pd.to_datetime(days["day"]))["threads"].resample("D").sum()
    whole_days = counts.to_numpy()[1:-1]
    weeks = whole_days[len(whole_days) % _WEEK :].reshape(-1, _WEEK).sum(axis=1)
    if len(weeks) < _FEWEST_WEEKS or not weeks.all():
        return None
    line = linregress(np.arange(len(weeks)) * _WEEK, np.log(weeks))
    monthly = float(np.expm1(line.slope * _MONTH))
    return monthly if line.pvalue < _CHANCE and abs(monthly) >= _LEAST_TREND else None


def _spread(store: Inspected) -> float:
    """From how far each whole thread is from the mean of those of its length."""
    threads = store.whole_threads
    if len(threads) == 1:
        return ASSUMED_SPREAD
    expected = np.cumsum(store.logical)[threads["turns"].to_numpy(int) - 1]
    misses = threads["logical_bytes"].to_numpy() - expected
    return float(
        np.sqrt(np.sum(misses**2) / np.sum(expected**2) * len(threads) / (len(threads) - 1))
    )


def _existing(store: Inspected) -> Existing:
    """Free space is counted with the threads, so it is reused only as they are deleted."""
    tables, threads = store.tables, store.threads
    other = float(tables.loc[tables["in_store"] == 0, "disk_bytes"].sum())
    files = float(max(store.facts.disk_bytes, tables["disk_bytes"].sum()))
    idle = store.idle_days.sort_values()
    shares = threads.loc[idle.index, "logical_bytes"] / threads["logical_bytes"].sum()
    return Existing(
        files, other, np.asarray((files - other) * shares, np.float64), np.asarray(idle, np.float64)
    )
