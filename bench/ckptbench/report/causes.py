"""The causes and the classes of bytes, as the pages of `run` and `inspect` both show them."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from ckptbench.model.finding import Finding, code
from ckptbench.model.rows import INPUT, INPUT_NODE, SENDS, is_overhead
from ckptbench.report.naming import listing, percent
from ckptbench.report.page import Column, Table
from ckptbench.support.units import format_bytes

_KINDS = {
    "new": "new content",
    "history": "history saved again",
    "unchanged": "unchanged, saved again",
    "written back": "written back unchanged",
    "copy": "copy of other state",
    "overhead": "overhead",
    "unknown": "not known",
}
OWN_RECORDS = "LangGraph's own records"
CHANNEL_WORDS = {SENDS: "`Send` payloads", INPUT: "the graph's input"}
_MOST_CHANNELS, _LEAST_SHARE, _MUCH_UNKNOWN = 8, 0.005, 0.1


def share_of(size: float, total: float) -> str:
    return f"{format_bytes(size)} ({percent(size / max(total, 1))})"


def cause_finding(
    cause: Mapping[Any, Any], total: float, title: str = "The largest cause"
) -> Finding:
    """For a row of causes.csv. Those of earlier folders have no saving apart from their bytes."""
    is_earlier = pd.isna(cause["class_bytes"])
    size = share_of(cause["logical_bytes" if is_earlier else "class_bytes"], total)
    where = f" in {code(cause['subject'])}" if cause["subject"] else ""
    evidence = f"{title}, at {size}{where}: {cause['cause']}."
    if nodes := cause["nodes"]:
        evidence += f" It comes from {writers(nodes)}."
    if not is_earlier:
        saving = share_of(cause["logical_bytes"], total)
        if saving == size:
            saving = "all of that"
        elif cause["logical_bytes"] > cause["class_bytes"]:
            saving += ", since other bytes go with it"
        evidence += f" Mending it saves {saving}."
    return Finding(cause["kind"] or "cause", cause["subject"], evidence, cause["remedy"])


def writers(nodes: str) -> str:
    named = {INPUT_NODE: "the input"}
    words = [n if n.startswith("and ") else named.get(n, code(n)) for n in nodes.split(", ")]
    return listing(word.removeprefix("and ") for word in words)


def unknown_bytes(classes: pd.DataFrame) -> list[str]:
    """A note, where much could not be put in a class."""
    sizes = classes["logical_bytes"]
    if (unknown := sizes[classes["kind"] == "unknown"].sum()) <= _MUCH_UNKNOWN * sizes.sum():
        return []
    return [
        f"{share_of(unknown, sizes.sum())} is in values that are encrypted, orphaned or beyond "
        "what is fetched of one thread, so a cause in them may be missing."
    ]


def class_table(classes: pd.DataFrame, reducer: str = "") -> Table:
    """One store's rows of classes.csv, by channel and class."""
    names = classes["channel"].map(
        lambda name: OWN_RECORDS if is_overhead(name) else CHANNEL_WORDS.get(name, code(name))
    )
    sizes = classes.groupby([names, "kind"])["logical_bytes"].sum().unstack()
    totals = sizes.sum(axis=1)
    shown = sizes.loc[totals[totals >= _LEAST_SHARE * totals.sum()].nlargest(_MOST_CHANNELS).index]
    if len(shown) < len(sizes):
        shown.loc["all else"] = sizes.drop(shown.index).sum(min_count=1)
    shown = shown.assign(total=shown.sum(axis=1)).rename_axis("channel").reset_index()
    columns = [Column(key, title, format_bytes) for key, title in _KINDS.items() if key in shown]
    return Table(
        shown,
        [Column("channel", "channel"), Column("total", "all", format_bytes), *columns],
        caption=f"Logical bytes by channel and class{f', with {code(reducer)}' if reducer else ''}",
    )
