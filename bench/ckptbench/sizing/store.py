"""Project an inspected store forward, from what each turn adds in it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ckptbench.errors import InputError
from ckptbench.inspecting.inspection import Inspection
from ckptbench.options import SizeOptions, flag
from ckptbench.results.cells import write_rows
from ckptbench.results.command import manifest_of
from ckptbench.results.folder import new_folder
from ckptbench.results.tables import AdviceRow, RetentionRow, SizingRow
from ckptbench.sizing import curves
from ckptbench.sizing.fleet import read_fleet
from ckptbench.sizing.forecast import Demand, with_forecast
from ckptbench.stores.pages import MARGINAL
from ckptbench.units import format_number

_MARGIN = 1.05
# Beyond the longest thread, the store cannot say when the next snapshot or trim would come.
_MARGIN_A_DOUBLING = 1.25


def project_store(path: Path, options: SizeOptions) -> Path:
    for name in ("verify", "measure_retention", "prune_after", "restore_p95"):
        if getattr(options, name):
            raise InputError(
                f"{flag(name)} needs a graph to run; for a store, use `inspect --what-if`"
            )
    store = Inspection(path)
    facts, turns = store.facts, store.turns
    if turns.empty:
        raise InputError(f"{path} holds no thread with its whole history, so its growth is unknown")
    notes = []
    if options.threads_per_day is None and facts.threads_per_day:
        options = replace(options, threads_per_day=facts.threads_per_day)
        notes.append(f"Threads a day are the store's own: {format_number(facts.threads_per_day)}.")
    if options.lengths is None:
        options = replace(options, lengths=path / "lengths.csv")
        notes.append("Thread lengths are the store's own, in which live threads are still short.")
    fleet = read_fleet(options)

    longest, each = (
        fleet.lengths.longest,
        turns[["logical_bytes", "stored_bytes", "rows"]].div(turns["threads"], axis=0).to_numpy().T,
    )
    extended = (curves.rising if curves.trends(each[:1]) else curves.level)(each).over(
        max(longest, len(turns))
    )
    extended[:, : len(turns)] = each
    logical, stored, rows = extended[:, :longest]
    marginal = MARGINAL[facts.backend]
    disk = (
        stored * marginal
        + rows * (facts.fresh_disk_bytes - facts.stored_bytes * marginal) / facts.rows
    )
    doublings = np.log2(np.maximum(np.arange(1, longest + 1) / len(turns), 1))
    margin = (
        _MARGIN
        * fleet.lengths.mean(disk * _MARGIN_A_DOUBLING**doublings)
        / fleet.lengths.mean(disk)
    )
    margin *= 1 + facts.logical_bytes_error / facts.logical_bytes
    wal = disk if facts.backend == "postgres" else None  # Whatever is stored is logged once.
    demand = Demand(disk, logical, rows, wal, len(turns), margin, existing_bytes=facts.disk_bytes)

    blank = SizingRow(
        "store",
        "store",
        "",
        "as-is",
        "",
        facts.backend,
        "",
        "",
        "",
        None,
        round(facts.threads),
        "",
        "",
        "ok",
    )
    folder = new_folder(options.out, "size")
    manifest_of("size", [path], options, notes=notes).write(folder)
    write_rows([with_forecast(blank, demand, fleet)], SizingRow, folder / "sizing.csv")
    write_rows([], AdviceRow, folder / "advice.csv")
    write_rows([], RetentionRow, folder / "retention.csv")
    return folder
