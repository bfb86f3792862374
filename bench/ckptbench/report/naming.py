"""Name cases by what sets them apart, and show the columns of summary.csv."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd
from packaging.version import Version

from ckptbench.backends import BACKENDS
from ckptbench.model.case import AXES
from ckptbench.model.option import Axis
from ckptbench.report.page import Column
from ckptbench.support.units import format_bytes, format_ms, format_number

NAMING_COLUMNS = ("scenario", "params", *(axis for axis in AXES if axis != "seed"))
_MOST_PANELS = 24


def times(ratio: float) -> str:
    return f"{format_number(ratio)}\N{MULTIPLICATION SIGN}"


def whole(number: float) -> str:
    return f"{number:,.0f}"


def listing(items: Iterable[str], most: int = 12) -> str:
    """`a, b and c`, or past `most` of them, `a, b and 3 more`."""
    shown = list(items)
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def backend_title(name: str) -> str:
    return BACKENDS[name].title if name in BACKENDS else name


def percent(share: float) -> str:
    return f"{share:.0%}" if abs(share) >= 0.0995 else f"{share:.1%}"


CASE = Column("case", "case")
STATUS = Column("status", "status", verdict="status")
TURNS = Column("turns", "turns", whole)
METRICS = {
    column.key: column
    for column in (
        Column("logical_bytes", "logical", format_bytes),
        Column("stored_bytes", "stored", format_bytes),
        Column("disk_bytes", "disk", format_bytes),
        Column("wal_bytes", "WAL", format_bytes),
        Column("state_bytes", "state", format_bytes),
        Column("doubling_ratio", "doubling", times),
        Column("checkpoints", "checkpoints", whole),
        Column("writes", "writes", whole),
        Column("snapshots", "snapshots", whole),
        Column("restore_p50_ms", "restore p50", format_ms),
        Column("restore_p95_ms", "restore p95", format_ms),
        Column("turn_p50_ms", "turn p50", format_ms),
        Column("turn_p95_ms", "turn p95", format_ms),
        Column("replay_mean", "replayed", format_number),
        Column("first_restore_ms", "first restore", format_ms),
        Column("old_restore_ms", "old restore", format_ms),
        Column("history_ms", "history", format_ms),
        Column("peak_memory_bytes", "restore memory", format_bytes),
    )
}


def names(
    frame: pd.DataFrame, without: Sequence[str] = (), always: Sequence[str] = ()
) -> "pd.Series[str]":
    """For each row, the values of the axes that vary in the frame."""
    parts = []
    for axis in NAMING_COLUMNS:
        if axis in without or axis not in frame:
            continue
        values = frame[axis].map(
            lambda v: "" if pd.isna(v) else f"{v:g}" if isinstance(v, float) else str(v)
        )
        if axis == "params":
            parts.append(varying_params(frame))
        elif axis in always or values[values != ""].nunique() > 1:
            word = AXES.get(axis, Axis("", words="{}")).word
            parts.append(pd.Series([word(axis, value) if value else "" for value in values]))
    joined = [" ".join(filter(None, words)) for words in zip(*parts, strict=True)]
    return pd.Series(joined or [""] * len(frame), index=frame.index, dtype=str)


def varying_params(frame: pd.DataFrame) -> "pd.Series[str]":
    split = frame["params"].map(lambda text: re.split(r" (?=\w+=)", text))
    shared = {
        scenario: set.intersection(*map(set, group))
        for scenario, group in split.groupby(frame["scenario"])
    }
    kept = [
        " ".join(word for word in words if word not in shared[scenario])
        for words, scenario in zip(split, frame["scenario"], strict=True)
    ]
    return pd.Series(kept, index=frame.index, dtype=str)


def oldest_release_first(rows: pd.DataFrame) -> pd.DataFrame:
    """Whatever the order in which the releases were typed."""
    versions = {text: Version(text or "0") for text in rows["release"].unique()}
    return rows.sort_values("release", key=lambda texts: texts.map(versions), kind="stable")


def usual(rows: pd.DataFrame, axis: str, preferred: str) -> pd.DataFrame:
    """The rows with the preferred value of an axis, or else with its first."""
    values = list(rows[axis])
    return rows[rows[axis] == (preferred if preferred in values else values[0])]


def by_panel(rows: pd.DataFrame, *without: str) -> dict[str, pd.DataFrame]:
    """Rows by their setting apart from the reducer, at the usual durability."""
    titles = names(rows, without=["reducer", *without], always=["backend"])
    if "durability" not in without:
        rows = usual(rows, "durability", "async")
    groups = rows.groupby(titles.loc[rows.index], sort=False)
    return {str(title): group for title, group in list(groups)[:_MOST_PANELS]}


def slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-").lower()[:40] or "scenario"


def uncapitalized(sentence: str) -> str:
    """A sentence, to follow some opening words."""
    return sentence[:1].lower() + sentence[1:]
