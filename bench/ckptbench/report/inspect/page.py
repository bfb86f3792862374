"""The page of an inspection."""

from collections.abc import Iterator

import pandas as pd

from ckptbench.analysis.store.causes import FREE_SPACE
from ckptbench.report.causes import class_table, unknown_bytes
from ckptbench.report.inspect.findings import cause_shares, caveats, findings
from ckptbench.report.inspect.result import Inspection
from ckptbench.report.naming import TURNS, percent, whole
from ckptbench.report.page import Column, Page, Plot, Section, Table
from ckptbench.support.units import format_bytes, plural

_BRIEF_ROWS, _PAGE_ROWS, _THREAD_ROWS, _PLOTTED_CAUSES = 4, 50, 2000, 6
_LEAST_CAUSE, _LEAST_CHANNEL = 0.01, 0.001
"""Smaller shares are left to the CSVs."""
_PLOTS = "report.inspect.plots"
_TERMS = {
    "orphaned": "An orphaned write or blob is one whose checkpoint has been deleted.",
    "orphans": "`orphans` deletes the writes and blobs whose checkpoint is gone.",
    "keep": "`keep:20` deletes what each thread does not need for its last 20 turns.",
    "prune": "`prune` deletes the earlier checkpoints that a thread's newest state does not need "
    "(`prune:7d`: in threads idle for 7 days).",
    "retention": "`retention:30d` deletes the threads that have been idle for 30 days.",
    "exit": "`exit` is the durability that saves once at the end of a turn, not after every step.",
    "no-repeats": "`no-repeats` is the app without its writes that change nothing.",
    "time travel": "Time travel is reading or replaying a thread from an earlier checkpoint.",
}


def _text(*keys: str) -> list[Column]:
    return [Column(key, key.replace("_", " ")) for key in keys]


def _names(*keys: str) -> list[Column]:
    return [Column(key, key.removesuffix("_id").replace("_", " "), code=True) for key in keys]


def _bytes(*stems: str) -> list[Column]:
    return [Column(f"{stem}_bytes", stem.replace("toast", "TOAST"), format_bytes) for stem in stems]


_ERROR = Column("logical_bytes_error", "\N{PLUS-MINUS SIGN}", format_bytes)
_SHARE = Column("share", "share", percent)
_BY_ROW = [
    *_names("table", "channel"),
    *_bytes("logical", "stored"),
    *_names("namespace", "key", "parent", "source", "type"),
]


def page(store: Inspection) -> Page:
    facts, thread = store.facts, store.manifest.settings.get("thread")
    causes = cause_shares(store)
    causes = causes[(causes["share"] >= _LEAST_CAUSE) | (causes["kind"] == "broken")]
    sections = [*_answers(store, causes), *_evidence(store)]
    sections += _of_store(store) if thread is None else _of_thread(store)
    return Page(
        f"What fills {facts.name}" if thread is None else f"Thread {thread} in {facts.name}",
        list(findings(store)),
        sections,
        list(_notes(store)),
        [*store.caveats, *caveats(store)],
        _lead(store, causes),
        _TERMS,
    )


def _with_shares(store: Inspection, frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(share=frame["logical_bytes"] / max(store.facts.logical_bytes, 1))


def _lead(store: Inspection, causes: pd.DataFrame) -> list[Plot]:
    rows = causes[causes["cause"] != FREE_SPACE].head(_PLOTTED_CAUSES).to_dict("records")
    labels = [f"{r['cause']} ({r['subject']})" if r["subject"] else r["cause"] for r in rows]
    caption = "Each bar is what that cause's remedy saves. Two remedies may save the same bytes."
    arguments = [store, labels, [row["logical_bytes"] for row in rows]]
    return [Plot("causes", caption, f"{_PLOTS}:causes", arguments)] if rows else []


def _answers(store: Inspection, causes: pd.DataFrame) -> Iterator[Section]:
    if len(store.what_if):
        columns = [
            *_names("change"), *_bytes("logical"), _ERROR, Column("share", "of today's", percent),
            *_bytes("disk"), *_text("detail"),
        ]  # fmt: skip
        caption = "What each change would leave"
        yield Section(
            "What if",
            [
                "These are forecasts of what would be left, with the disk once it is compacted. "
                "A change to how the app saves is applied as if these conversations had been "
                "written that way: in a real store it changes only new rows."
            ],
            [Table(_with_shares(store, store.what_if), columns, True, None, caption=caption)],
        )
    saves = [Column("logical_bytes", "saves", format_bytes), _SHARE, *_text("remedy")]
    if store.classes.empty:  # An earlier folder has what each cause takes.
        saves[:1] = _bytes("logical")
    columns = [*_text("cause"), *_names("subject"), *saves]
    caption = "Each share is of all logical bytes. For free space, it is a share of the disk."
    tables = [Table(causes.head(_PAGE_ROWS), columns, caption=caption)]
    if len(store.classes):
        others = store.deletions[~store.deletions["kind"].isin(causes["kind"])]
        columns = [Column("cause", "could also be deleted"), *saves]
        tables += [class_table(store.classes), Table(_with_shares(store, others), columns)]
    yield Section("Causes", tables=tables)
    columns = [*_names("key", "value"), Column("threads", "threads", whole), *_bytes("logical")]
    groups = _with_shares(store, store.groups).head(_PAGE_ROWS)
    groups["value"] = groups["value"].mask(groups["key"] == "", "(none)")
    yield Section("By metadata", tables=[Table(groups, [*columns, _SHARE], True, _BRIEF_ROWS)])


def _evidence(store: Inspection) -> Iterator[Section]:
    channels = _with_shares(store, store.channels)
    channels = channels[channels["share"] >= _LEAST_CHANNEL].head(_PAGE_ROWS)
    columns = [*_names("channel", "table", "namespace"), *_bytes("logical"), _ERROR, _SHARE]
    in_terminal = 0 if len(store.what_if) else _BRIEF_ROWS
    yield Section("Largest channels", tables=[Table(channels, columns, True, in_terminal)])
    tables = store.tables[store.tables["disk_bytes"] != 0]
    tables = tables.assign(note=tables["in_store"].map({0: "not the saver's", 1: ""}))
    columns = [
        *_names("table"), *_bytes("disk"), Column("rows", "rows", whole),
        *_bytes("logical", "heap", "toast", "index"), Column("dead_rows", "dead rows", whole),
        *_text("note"),
    ]  # fmt: skip
    yield Section("Tables", tables=[Table(tables, columns)])


def _growth(store: Inspection) -> list[Plot]:
    caption = "Each point is the mean over the threads that reach that turn."
    return [Plot("growth", caption, f"{_PLOTS}:growth", [store])] if len(store.turns) > 1 else []


def _of_store(store: Inspection) -> Iterator[Section]:
    plots = _growth(store)
    if len(store.days) > 1:
        caption = "Bytes count towards the day on which their turn began, in UTC."
        plots.append(Plot("days", caption, f"{_PLOTS}:days", [store]))
    yield Section("Growth", plots=plots)
    threads = store.threads.assign(state=store.threads["paused"].map({0: "", 1: "paused"}))
    columns = [
        *_names("thread_id"), *_bytes("logical"), TURNS,
        Column("checkpoints", "checkpoints", whole), *_text("last", "state"),
        *_names("broken_channels"),
    ]  # fmt: skip
    broken = threads.query("broken == 1").head(_PAGE_ROWS)
    yield Section("Broken threads", tables=[Table(broken, columns)])
    sizes = [
        Column("largest_row_bytes", "largest row", format_bytes),
        Column("next_snapshot_bytes", "next snapshot, at most", format_bytes),
        Column("share_of_limit", "of the limit", percent),
    ]
    near = Table(
        store.near_row_limit.head(_PAGE_ROWS), [*_names("thread_id"), *sizes, TURNS, *_text("last")]
    )
    yield Section("Threads near the limit on a row", tables=[near])
    yield Section("Largest threads", tables=[Table(threads.head(_PAGE_ROWS), columns)], folded=True)
    largest = Table(store.rows, [*_names("thread_id"), *_BY_ROW])
    yield Section("Largest rows", tables=[largest], folded=True)


def _of_thread(store: Inspection) -> Iterator[Section]:
    more = ["All are in rows.csv."] if len(store.rows) > _THREAD_ROWS else []
    rows = Table(store.rows.head(_THREAD_ROWS), _BY_ROW, True, _BRIEF_ROWS)
    yield Section("Row by row", more, [rows], _growth(store))


def _notes(store: Inspection) -> Iterator[str]:
    yield from store.manifest.notes
    if 0 < (accounted := store.facts.threads_accounted or 0) < store.facts.threads:
        yield (
            f"The classes of bytes, the causes in the app and `no-repeats` are estimated from "
            f"{plural(accounted, 'thread')}, drawn in proportion to their bytes."
        )
    yield from unknown_bytes(store.classes)
    if pruned := store.facts.pruned_threads:
        yield f"The turns of {plural(pruned, 'pruned thread')} are unknown, and not in lengths.csv."
