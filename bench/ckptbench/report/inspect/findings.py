"""What an inspection found, in sentences: why the store is large, then what would free space."""

import json
from collections.abc import Iterator
from typing import Any

import pandas as pd

from ckptbench.analysis.store.causes import CLEANUPS, FREE_SPACE
from ckptbench.backends import backend_named
from ckptbench.model.finding import Finding, code
from ckptbench.model.rows import UNREADABLE
from ckptbench.report.causes import cause_finding, share_of
from ckptbench.report.inspect.result import Inspection
from ckptbench.report.naming import listing
from ckptbench.report.row_limits import DELTA_DELAYS
from ckptbench.support.units import format_bytes, format_limit, plural

_WORTH_SAYING = 0.05
"""The share of the store below which a cause is left to its table."""
_MUCH_MORE = 0.1
_MOST_NAMED = 3
_GUARD = " It first installs a trigger, by which a run from a deleted checkpoint fails."


def findings(store: Inspection) -> Iterator[Finding]:
    facts = store.facts
    yield from _alarms(store)
    yield _size(store)
    if facts.broken_threads:
        has_script = backend_named(facts.backend).has_cleanup
        guard = ", or let cleanup.sql install its guard" if has_script else ""
        yield Finding(
            "broken",
            facts.name,
            f"State is missing from {plural(facts.broken_threads, 'thread')}, because rows that "
            "a restore reads have been deleted.",
            f"Stop the job that deletes them{guard}; threads.csv says which threads.",
        )
    yield from _near_row_limit(store)
    yield from _other_tables(store)
    yield from _largest_cause(store)
    yield from _cleanup(store) if len(store.cleanup) else _most_to_free(store)
    yield from _saver_prune(store)


def _alarms(store: Inspection) -> Iterator[Finding]:
    facts = store.facts
    for alarm in store.alarms:
        evidence = f"state is missing from {plural(facts.broken_threads, 'thread')}"
        if alarm.kind == "disk":
            evidence = (
                f"the store takes {format_bytes(facts.disk_bytes)} on disk, and the limit is "
                f"{format_bytes(alarm.limit)}"
            )
        yield Finding("alarm", alarm.kind, f"The audit fails: {evidence}.")


def _near_row_limit(store: Inspection) -> Iterator[Finding]:
    """That no thread is near it is said only to those who asked."""
    if not store.row_limit:
        return
    facts, near = store.facts, store.near_row_limit.to_dict("records")
    limit = f"the limit of {format_limit(store.row_limit)} on a row"
    read = f" of the {facts.threads_read:,} that were read" if facts.logical_bytes_error else ""
    if not near:
        if "row_limit" in store.manifest.settings:
            text = f"No thread{read} is past half of {limit}."
            yield Finding("within_row_limit", facts.name, text)
        return
    text = f"{plural(len(near), 'thread')}{read} {'is' if len(near) == 1 else 'are'} past half of "
    text += f"{limit}: {listing(map(_nearness, near), _MOST_NAMED)}."
    if over := sum(thread["largest_row_bytes"] > store.row_limit for thread in near):
        text += f" {plural(over, 'thread')} {'has' if over == 1 else 'have'} passed it already."
    remedy = f"Trim or summarize their state, or start new threads for them. {DELTA_DELAYS}"
    yield Finding("row_limit", facts.name, text, remedy)


def _nearness(thread: dict[Any, Any]) -> str:
    size = format_bytes(thread["largest_row_bytes"])
    if thread["next_snapshot_bytes"] > thread["largest_row_bytes"]:
        size = f"up to {format_bytes(thread['next_snapshot_bytes'])} at its next snapshot"
    return f"{code(thread['thread_id'])} ({size})"


def _saver_prune(store: Inspection) -> Iterator[Finding]:
    total, sizes = store.facts.logical_bytes, store.deletions.set_index("kind")
    if "links" in sizes.index and (more := sizes["logical_bytes"]["links"]) >= _MUCH_MORE * total:
        ours = sizes["logical_bytes"].get("history", 0)
        text = (
            f"The saver's own `prune` would free {share_of(ours + more, total)}, against "
            f"{share_of(ours, total)} for `--cleanup prune`, which only deletes."
        )
        yield Finding("links", store.facts.name, text, sizes["remedy"]["links"])


def _size(store: Inspection) -> Finding:
    facts = store.facts
    text = (
        f"The store holds {plural(facts.threads, 'thread')} and {format_bytes(facts.logical_bytes)}"
    )
    if facts.logical_bytes_error:
        text += f" \N{PLUS-MINUS SIGN} {format_bytes(facts.logical_bytes_error)}"
    text += " of logical bytes"
    text += f", in {format_bytes(facts.disk_bytes)} on disk." if facts.disk_bytes else "."
    if rate := facts.logical_bytes_per_day:
        text += f" Up to {facts.newest[:10]} it was gaining {format_bytes(rate)} a day."
    return Finding("size", facts.name, text)


def _other_tables(store: Inspection) -> Iterator[Finding]:
    others = store.tables.query("in_store == 0").to_dict("records")
    for table in others[:1]:
        if table["disk_bytes"] > store.facts.disk_bytes:
            yield Finding(
                "other_table",
                table["table"],
                f"The table {code(table['table'])} takes {format_bytes(table['disk_bytes'])}, "
                "which is more than all of the checkpoints.",
                "Look there first: no cleanup of checkpoints touches it.",
            )


def _largest_cause(store: Inspection) -> Iterator[Finding]:
    """If that is not in the app, the largest that is comes after it. Free space is told apart."""
    total, causes = store.facts.logical_bytes, store.causes
    causes = causes[(causes["cause"] != FREE_SPACE) & (causes["kind"] != "broken")]
    large = causes[causes["logical_bytes"] >= _WORTH_SAYING * total].to_dict("records")
    if large:
        yield cause_finding(large[0], total)
    in_app = next((cause for cause in large if cause["kind"] not in CLEANUPS), None)
    if in_app and in_app is not large[0]:
        yield cause_finding(in_app, total, "The largest cause in the app")


def _whole_of(cause: dict[Any, Any], store: Inspection) -> float:
    facts = store.facts
    return float(facts.disk_bytes if cause["cause"] == FREE_SPACE else facts.logical_bytes)


def cause_shares(store: Inspection) -> pd.DataFrame:
    """Free space is no part of the logical bytes, so its share is of the files."""
    rows = store.causes.to_dict("records")
    shares = [row["logical_bytes"] / max(_whole_of(row, store), 1) for row in rows]
    return store.causes.assign(share=pd.Series(shares, dtype=float))


def _most_to_free(store: Inspection) -> Iterator[Finding]:
    causes, facts = store.causes, store.facts
    for cause in store.deletions.nlargest(1, "freed_bytes").to_dict("records"):
        is_told = cause["freed_bytes"] in list(causes["logical_bytes"][:1]) and len(store.classes)
        if not is_told and cause["freed_bytes"] >= _WORTH_SAYING * facts.logical_bytes:
            size = share_of(cause["freed_bytes"], facts.logical_bytes)
            text = f"Deleting {cause['cause']} would free {size}."
            yield Finding(cause["kind"], facts.name, text, cause["remedy"])
    for cause in causes[causes["kind"] == "free"].to_dict("records"):
        if cause["logical_bytes"] >= _WORTH_SAYING * facts.disk_bytes:
            size = share_of(cause["logical_bytes"], facts.disk_bytes)
            text = f"The files hold {size} of {FREE_SPACE}."
            yield Finding("free", facts.name, text, cause["remedy"])


def _cleanup(store: Inspection) -> Iterator[Finding]:
    [cleanup] = store.cleanup.to_dict("records")
    [forecast] = store.what_if[store.what_if["change"] == cleanup["change"]].to_dict("records")
    guarded = (store.folder / "guard.sql").exists()
    freed = share_of(cleanup["freed_bytes"], store.facts.logical_bytes)
    yield Finding(
        "cleanup",
        cleanup["change"],
        f"{cleanup['file']} would free {freed}, and leave {format_bytes(forecast['disk_bytes'])} "
        f"on disk once compacted. {cleanup['lost']} {forecast['detail']}".strip(),
        f"Take a backup, then run {code(cleanup['command'])}.{_GUARD if guarded else ''}",
    )
    yield Finding(
        "rehearsal",
        cleanup["change"],
        f"It was rehearsed on a scratch copy of {plural(cleanup['rehearsed_threads'], 'thread')}, "
        "without decoding values: each thread that it kept restores from the same rows.",
    )
    yield Finding("cleanup_cost", cleanup["change"], cleanup["log_cost"], cleanup["reclaiming"])


def caveats(store: Inspection) -> Iterator[Finding]:
    facts = store.facts
    if facts.logical_bytes_error:
        yield Finding(
            "sample",
            facts.name,
            f"Figures are estimated from {plural(facts.threads_read, 'thread')}, with 95% "
            "intervals. The files' sizes are exact.",
        )
    if facts.damaged_rows:
        yield Finding(
            "damaged",
            facts.name,
            f"{plural(facts.damaged_rows, 'damaged row')} could not be read in full; the rest was.",
        )
    if (store.channels["channel"] == UNREADABLE).any():
        yield Finding(
            "unreadable",
            UNREADABLE,
            "Checkpoints that are encrypted, pickled or damaged cannot be split by channel; they "
            f"stand under {code(UNREADABLE)}.",
        )
    if (key := store.manifest.settings.get("by")) and store.groups.empty:
        yield Finding(
            "no_key",
            key,
            f"No checkpoint has text or a number under the metadata key {code(key)}.",
            "Check its spelling and its letter case.",
        )
    for left_out in filter(None, store.cleanup["left_out"]):
        threads = json.loads(left_out)
        yield Finding(
            "rehearsal",
            facts.name,
            f"The script leaves whole {plural(len(threads), 'thread')} that failed its rehearsal, "
            f"such as {code(threads[0])}; cleanup.csv lists them. All others were rehearsed.",
            "Have a new script written before each run, since a later thread may be like these.",
        )
    if unforecast := store.cleanup["unforecast_bytes"].sum():
        yield Finding(
            "rehearsal",
            facts.name,
            f"In its rehearsal the script left {format_bytes(unforecast)} more than was forecast.",
        )
