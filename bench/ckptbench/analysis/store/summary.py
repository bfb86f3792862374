"""From a scan to the rows of each CSV."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from ckptbench.analysis.store.causes import causes, deletions
from ckptbench.analysis.store.changes import StoreChange
from ckptbench.analysis.store.expiry import expiry_caveats
from ckptbench.analysis.store.scan import Scan
from ckptbench.analysis.store.totals import TODAY, StoreTotals, Sums, TurnSums
from ckptbench.backends import disk_model_of
from ckptbench.backends.reader import TableSize
from ckptbench.model.cleanup_policy import Reason
from ckptbench.model.finding import code
from ckptbench.model.rows import Row, is_state
from ckptbench.results import inspect_tables as tables
from ckptbench.results.store_growth import growth_rows
from ckptbench.support.units import DAY, format_bytes, plural

_NEGLIGIBLE = 0.02
"""A part this small that cannot be told leaves the answer good."""
_LARGE_TABLE = 0.01
"""Another table is listed if it has this share of the disk that all tables take."""
_LARGE_CHANNEL = 0.1
_RECENT_DAYS = 14
_SPARED: dict[Reason, str] = {
    "busy": "It leaves whole {threads} that may be running.",
    "doubtful": "It leaves whole {threads} with damaged or missing rows.",
    "paused": "Retention spares {threads} waiting for a human.",
    "maybe paused": "Retention spares {threads} that may be waiting for a human.",
}


def summarise(scan: Scan, against_delta: str = "") -> dict[str, Sequence[object]]:
    """By the names of `tables.TABLES`. `against_delta` is a fault of its saver, as a clause."""
    totals, sums, store = scan.totals, scan.totals.sums, _store(scan)
    every_table = sum(size.disk_bytes or 0 for size in (*scan.table_sizes, *scan.other_tables))
    others = [s for s in scan.other_tables if (s.disk_bytes or 0) >= _LARGE_TABLE * every_table]
    channels = sums.bytes.channels
    return {
        "store": [store],
        "tables": [
            *(_table(size, sums) for size in scan.table_sizes),
            *(_table(size, None) for size in sorted(others, key=lambda s: -(s.disk_bytes or 0))),
        ],
        "channels": [
            tables.ChannelBytesRow(
                *key, round(channels[key]), totals.margin(totals.variances.channels[key])
            )
            for key in sorted(channels, key=lambda key: -channels[key])
        ],
        "threads": sorted(totals.threads, key=lambda row: (-row.logical_bytes, row.thread_id)),
        "lengths": [tables.LengthRow(n, round(k)) for n, k in sorted(sums.turns.ending.items())],
        "turns": list(_turns(sums.turns)),
        "growth": list(growth_rows(_turns(sums.turns), store)),
        "days": [
            tables.DayRow(tables.utc(day * DAY)[:10], round(sums.day_threads[day]), round(size))
            for day, size in sorted(sums.day_bytes.items())
        ],
        "groups": _groups(sums),
        "causes": causes(scan, store, against_delta),
        "deletions": list(deletions(scan)),
        "classes": [tables.ClassRow(*key, round(n)) for key, n in scan.breakdowns.classes.items()],
        "what_if": [_what_if(change, scan) for change in scan.questions.changes],
        "rows": [_stored_row(row) for row in scan.shown_rows],
        "caveats": list(expiry_caveats(scan)),
    }


def _table(size: TableSize, sums: Sums | None) -> tables.TableRow:
    """There are no sums for a table that is not the saver's."""
    name, rows, logical, stored = size.table, None, None, None
    if sums and size.holds_rows:
        logical = round(sum(n for key, n in sums.bytes.channels.items() if key.table == name))
        rows, stored = round(sums.rows[name]), round(sums.stored[name])
    return tables.TableRow(
        name, rows, logical, stored,
        size.heap_bytes, size.toast_bytes, size.index_bytes, size.disk_bytes, size.dead_rows,
        in_store=1 if sums else 0,
    )  # fmt: skip


def _groups(sums: Sums) -> list[tables.GroupRow]:
    rows = [
        tables.GroupRow(key, value, round(sums.group_threads[key, value]), round(size))
        for (key, value), size in sums.group_bytes.items()
    ]
    return sorted(rows, key=lambda row: -row.logical_bytes) if any(r.key for r in rows) else []


def _stored_row(row: Row) -> tables.StoredRow:
    """A checkpoint goes by its largest channel."""
    parent, source = (row.facts.parent or "", row.facts.source or "") if row.facts else ("", "")
    sizes = dict(row.parts)
    return tables.StoredRow(
        row.table, row.thread, row.namespace, " ".join(map(str, row.key)), parent, source,
        max(sizes, key=sizes.__getitem__), row.type or "", row.logical, row.stored,
    )  # fmt: skip


def _store(scan: Scan) -> tables.StoreRow:
    totals, sums = scan.totals, scan.totals.sums
    oldest = min((thread.first for thread in totals.threads if thread.first), default="")
    newest = max((thread.last for thread in totals.threads), default="")
    return tables.StoreRow(
        name=scan.name,
        backend=scan.backend,
        threads=round(sums.threads["any"]),
        rows=round(sum(sums.rows.values())),
        logical_bytes=round(sums.bytes.logical[TODAY]),
        logical_bytes_error=totals.margin(totals.variances.logical[TODAY]) or 0,
        stored_bytes=round(sum(sums.stored.values())),
        disk_bytes=sum(size.disk_bytes or 0 for size in scan.table_sizes),
        fresh_disk_bytes=round(sums.bytes.disk[TODAY]),
        oldest=oldest,
        newest=newest,
        threads_per_day=_recent_rate(sums.day_threads, oldest, newest),
        logical_bytes_per_day=_recent_rate(sums.day_bytes, oldest, newest),
        delta_threads=round(sums.threads["delta"]),
        pruned_threads=round(sums.threads["pruned"]),
        broken_threads=round(sums.threads["broken"]),
        damaged_rows=round(sum(sums.damaged_rows.values()) + sum(sums.lost_rows.values())),
        threads_read=len(totals.threads),
        paused_threads=round(sums.threads["paused"]),
        threads_accounted=len(scan.breakdowns.weighted),
    )


def _recent_rate(by_day: dict[int, float], oldest: str, newest: str) -> float | None:
    if not (oldest and newest):
        return None
    first, last = (datetime.fromisoformat(f"{at}Z").timestamp() / DAY for at in (oldest, newest))
    if last - first < 1:  # Less than a day says nothing of a day.
        return None
    since = max(first, int(last) - _RECENT_DAYS)
    return sum(amount for day, amount in by_day.items() if day >= int(since)) / (last - since)


def _turns(sums: TurnSums) -> Iterator[tables.TurnRow]:
    reaching = sum(sums.ending.values())
    for turn in range(1, max(sums.ending, default=0) + 1):
        logical, stored = round(sums.logical[turn]), round(sums.stored[turn])
        yield tables.TurnRow(turn, reaching, logical, stored, sums.rows[turn])
        reaching -= sums.ending.get(turn, 0)


def _what_if(change: StoreChange, scan: Scan) -> tables.WhatIfRow:
    totals, sums = scan.totals, scan.totals.sums
    logical, notes = sums.bytes.logical[change.typed], []
    if change.reducer and (reduced := {*sums.reduced, *scan.questions.known.reduced}):
        notes.append(f"It is applied to {', '.join(map(code, sorted(reduced)))}.")
        if others := [code(name) for name in _large_channels(sums) if name not in reduced]:
            notes.append(f"The rows show no reducer of {', '.join(others)}.")
    untold = {why: n for (typed, why), n in sums.untold.items() if typed == change.typed and n}
    if untold:
        why = max(untold, key=untold.__getitem__)
        detail = f"{format_bytes(sum(untold.values()))} is in threads with {why}"
        if sum(untold.values()) > _NEGLIGIBLE * logical:
            return tables.WhatIfRow(
                change.typed, None, None, None, f"The rows cannot tell: {detail}."
            )
        notes.append(f"Left as it is: {detail}.")
    model = disk_model_of(scan.backend)
    if model.order:
        notes.append("The disk is not known, since this database compresses rows together.")
    return tables.WhatIfRow(
        change.typed,
        round(logical),
        None if model.order else round(sums.bytes.disk[change.typed] + model.empty_bytes),
        totals.margin(totals.variances.logical[change.typed]),
        " ".join([*notes, *_spared(change, totals)]),
    )


def _large_channels(sums: Sums) -> list[str]:
    sizes: dict[str, float] = defaultdict(float)
    for key, size in sums.bytes.channels.items():
        sizes[key.channel] += size
    least = _LARGE_CHANNEL * sums.bytes.logical[TODAY]
    return sorted(name for name, size in sizes.items() if size >= least and is_state(name))


def _spared(change: StoreChange, totals: StoreTotals) -> Iterator[str]:
    for reason, sentence in _SPARED.items():
        if threads := round(totals.sums.spared[change.typed, reason]):
            yield sentence.format(threads=plural(threads, "thread"))
