"""Project an inspected store forward, from what each turn adds to its whole threads."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ckptbench.analysis.forecast import extrapolation
from ckptbench.analysis.forecast.fleet import read_fleet
from ckptbench.analysis.forecast.forecast import Demand, forecast
from ckptbench.analysis.forecast.history import DISK, LOGICAL
from ckptbench.analysis.forecast.lengths import Floats, Lengths
from ckptbench.analysis.forecast.thread_model import TurnBytes
from ckptbench.analysis.forecast.variation import ASSUMED_SPREAD, error_from_spread
from ckptbench.backends import disk_model_of
from ckptbench.commands.size import SizeOptions
from ckptbench.commands.size.peak import with_capacity_command
from ckptbench.commands.size.saving import save_tables
from ckptbench.commands.size.store_facts import existing, pruning_caveats, trend, whole_threads
from ckptbench.commands.size.store_what_if import WhatIf, read_what_if
from ckptbench.engine.recording import manifest_of
from ckptbench.model.option import flag
from ckptbench.report.inspect.result import Inspection
from ckptbench.results.folder import new_folder
from ckptbench.results.size_tables import SizingRow
from ckptbench.results.tables import CASE_COLUMNS
from ckptbench.support.errors import InputError
from ckptbench.support.units import format_number, plural

_MOST_BEYOND_DELTA = 0.1


def project_store(path: Path, options: SizeOptions) -> Path:
    for name in ("verify", "measure_retention", "prune_after", "restore_p95"):
        if getattr(options, name):
            raise InputError(f"{flag(name)} needs a graph to run; for a store, use --what-if")
    store = Inspection(path)
    facts, caveats = store.facts, pruning_caveats(store, options.lengths is not None)
    what_if = read_what_if(store, options.what_if) if options.what_if else WhatIf()
    options, notes = _with_defaults(store, options, what_if)
    fleet = replace(read_fleet(options), prune_after_days=what_if.prune_after_days)

    case: dict[str, Any] = dict.fromkeys(CASE_COLUMNS, "") | {
        "case_id": "store",
        "scenario": "the store",
        "reducer": "as-is",
        "params": options.what_if or "",
        "backend": facts.backend,
        "rtt_ms": None,
        "threads": facts.threads,
    }
    read = store.turns["threads"] * _share_read(store)
    row = SizingRow(**case, status="ok", threads_run=round(read.max()), turns_run=round(read.sum()))
    found = forecast(row, _demand(store, fleet.lengths, what_if), fleet)
    has_delta = facts.delta_threads or what_if.makes_delta
    if has_delta and (found.row.extrapolated_share or 0) > _MOST_BEYOND_DELTA:
        raise InputError(
            f"this store's threads end at {plural(len(store.turns), 'turn')}, and its rows cannot "
            "say where longer delta threads would snapshot; give `size` the graph instead"
        )
    folder = new_folder(options.out, "size")
    manifest_of("size", [path], options, notes=notes).write(folder)
    save_tables(folder, [with_capacity_command(found, None, options)], [*store.caveats, *caveats])
    return folder


def _with_defaults(
    store: Inspection, options: SizeOptions, what_if: WhatIf
) -> tuple[SizeOptions, list[str]]:
    """What was not given is the store's own."""
    facts, typed, notes = store.facts, dict(options.typed), []
    if options.threads_per_day is None and facts.threads_per_day:
        typed["threads_per_day"] = facts.threads_per_day
        rate = format_number(facts.threads_per_day)
        notes.append(f"Threads a day are the store's own up to {facts.newest[:10]}: {rate}.")
    if options.lengths is None:
        typed["lengths"] = store.folder / "lengths.csv"
        notes.append("Thread lengths are the store's own, in which live threads are still short.")
    if options.growth is None and (monthly := trend(store.days)):
        notes.append(
            f"The store's new threads {'rose' if monthly > 0 else 'fell'} by {abs(monthly):.0%} "
            f"a month. The forecast holds them level; `--growth={monthly:.0%}/month` goes on so."
        )
    if what_if.retention:
        typed.setdefault("retention", what_if.retention)
    filled = SizeOptions.of(typed)
    if what_if.retention and filled.retention != what_if.retention_days:
        raise InputError("--retention differs from the retention in --what-if; give one of them")
    return filled, notes


def _demand(store: Inspection, lengths: Lengths, what_if: WhatIf) -> Demand:
    facts, turns = store.facts, store.turns.sort_values("turn")
    counts = turns["threads"].to_numpy()
    logical, stored, rows = (
        turns[column].to_numpy() / counts for column in ("logical_bytes", "stored_bytes", "rows")
    )
    marginal = disk_model_of(facts.backend).marginal
    per_row = (facts.fresh_disk_bytes - facts.stored_bytes * marginal) / facts.rows
    added = np.array([logical, stored, stored * marginal + rows * per_row, rows])
    error = _sampling_error(store, added[LOGICAL], counts, lengths)
    added *= what_if.factors[:, None]
    threads = whole_threads(store)
    checkpoints, played = threads["checkpoints"].sum(), threads["turns"].sum()
    # Each checkpoint but a turn's last is taken to be followed by one task's writes.
    commits = (checkpoints + min(threads["writes"].sum(), checkpoints - played)) / played
    server = store.manifest.servers.get(facts.backend)
    return Demand(
        _extended(added, counts, lengths.longest),
        len(turns),
        error,
        1.0 if what_if.makes_exit else float(commits),
        settings=server.settings if server else {},
        pruned_share=what_if.pruned_share,
        existing=existing(store),
    )


def _extended(added: Floats, counts: Floats, longest: int) -> TurnBytes:
    measured = added.shape[1]
    if longest <= measured:
        return TurnBytes(*[added[:, :longest]] * 3)
    if measured < extrapolation.FEWEST_TURNS:
        raise InputError(
            f"the store's longest whole thread has {plural(measured, 'turn')}, so the growth of "
            f"one of {longest:,} is unknown; leave out --lengths, or give `size` the graph"
        )

    # What a turn adds stands in for the state's size, which the rows do not show.
    size, turn = added[DISK], np.arange(longest, dtype=float)
    used = extrapolation.telling_turns(turn[:measured])
    straight = extrapolation.following(added, turn, used, weights=counts)
    curved = extrapolation.going_on(size, longest, steepest=True)
    steepest = [extrapolation.following(added, by, used, True, counts) for by in (turn, curved)]
    ends = extrapolation.stopped(added, straight), np.maximum.reduce(steepest)
    return TurnBytes(*(np.hstack([added, rest]) for rest in (straight, *ends)))


def _share_read(store: Inspection) -> float:
    """Less than 1 for a sample, whose counts have been scaled up to the whole store."""
    return float(min(store.facts.threads_read / max(store.facts.threads, 1), 1))


def _sampling_error(store: Inspection, logical: Floats, counts: Floats, lengths: Lengths) -> float:
    """From how far each whole thread is from the mean of those of its length."""
    threads, spread = whole_threads(store), ASSUMED_SPREAD
    if len(threads) > 1:
        expected = np.cumsum(logical)[threads["turns"].to_numpy(int).clip(1, len(logical)) - 1]
        misses = threads["logical_bytes"].to_numpy() - expected
        spread = float(
            np.sqrt(np.sum(misses**2) / np.sum(expected**2) * len(threads) / (len(threads) - 1))
        )
    shares = np.pad(lengths.reaching, (0, len(logical)))[: len(logical)] * logical
    read = counts * _share_read(store)
    return error_from_spread(spread, np.maximum(read, 1), shares / shares.sum())
