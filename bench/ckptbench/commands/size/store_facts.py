"""What an inspected store says of its own past: its whole threads, its trend and its files."""

import numpy as np
import pandas as pd
from scipy.stats import linregress

from ckptbench.analysis.forecast.course import Existing
from ckptbench.model.finding import Finding
from ckptbench.report.inspect.result import Inspection
from ckptbench.results.inspect_tables import ThreadRow
from ckptbench.results.sheet import find_table, read_sheet
from ckptbench.support.errors import InputError

_WEEK, _MONTH = 7, 365 / 12
_FEWEST_WEEKS = 3
_CHANCE = 0.05
_LEAST_TREND = 0.01
_MOST_PRUNED = 0.01
"""With more of its threads pruned, a store's own lengths would lack the long ones."""


def whole_threads(store: Inspection) -> pd.DataFrame:
    threads = store.threads
    return threads[(threads["whole"] == 1) & (threads["turns"] > 0)]


def pruning_caveats(store: Inspection, lengths_given: bool) -> list[Finding]:
    """It refuses a store whose whole threads cannot stand for all."""
    threads, caveats = store.threads, []
    if store.turns.empty or whole_threads(store).empty:
        raise InputError(
            f"{store.folder} holds no thread with its whole history, so what a turn adds is "
            "unknown. If the store is pruned, give `size` the graph, with --prune-after"
        )
    if pruned := int(((threads["whole"] == 0) | threads["turns"].isna()).sum()):
        said = f"{pruned:,} of the {len(threads):,} threads that were read have been pruned"
        if not lengths_given and pruned > _MOST_PRUNED * len(threads):
            raise InputError(f"{said}, so the store does not show their lengths; give --lengths")
        evidence = f"{said}. The forecast rests on the others, and is for threads kept whole."
        caveats.append(
            Finding("pruned_store", "threads", evidence, "`--what-if prune` sizes pruning.")
        )
    file = find_table(store.folder, "threads")
    if (
        store.facts.delta_threads
        and file
        and "whole" not in read_sheet(file, ThreadRow).header.names
    ):
        evidence = (
            "This folder does not say which delta threads the saver's `prune` has shortened. "
            "If any were, the forecast is too low."
        )
        caveats.append(Finding("pruned_store", "threads", evidence, "Run `inspect` again."))
    return caveats


def idle_days(store: Inspection) -> "pd.Series[float]":
    """Of each thread when the store was read. One without a time counts as live."""
    times = pd.to_datetime(store.threads["last"].replace("", None), utc=True, format="mixed")
    return ((pd.Timestamp(store.manifest.started) - times) / pd.Timedelta(days=1)).fillna(0.0)


def existing(store: Inspection) -> Existing:
    """Free space is counted with the threads, so it is reused only as they are deleted."""
    tables, threads = store.tables, store.threads
    other = float(tables.loc[tables["in_store"] == 0, "disk_bytes"].sum())
    files = float(max(store.facts.disk_bytes, tables["disk_bytes"].sum()))
    idle = idle_days(store).sort_values()
    shares = threads.loc[idle.index, "logical_bytes"] / threads["logical_bytes"].sum()
    return Existing(
        files, other, np.asarray((files - other) * shares, np.float64), np.asarray(idle, np.float64)
    )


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
