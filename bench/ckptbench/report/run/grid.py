"""One scenario's figures as a table to compare by: reducers across, and equal settings folded."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ckptbench.model.finding import code
from ckptbench.report.naming import METRICS, percent
from ckptbench.report.page import TONES, Column, Table
from ckptbench.report.run.settings import Fold, folded, setting_words, varying_axes
from ckptbench.report.terms import AT_LEAST_MARK, BUSY_MARK
from ckptbench.results.tables import WITH_FIGURES
from ckptbench.support.units import format_bytes, plural

EQUAL_BYTES = 0.01
"""Bytes jitter by about 0.1% from run to run, and three digits are shown."""
_EQUAL_TIMES = 0.10
"""The least change in time that `compare` counts."""
_MEASURES = (
    "disk_bytes", "doubling_ratio", "restore_p95_ms", "logical_bytes",
    "first_restore_ms", "old_restore_ms", "history_ms", "peak_memory_bytes",
)  # fmt: skip
FOLDING = (
    f"Settings share a row where their bytes agree within {EQUAL_BYTES:.0%}, or their times "
    f"within {percent(_EQUAL_TIMES)}."
)


def grid(rows: pd.DataFrame) -> Table:
    """From a scenario's rows of summary.csv, at the most turns that any of its cases reached."""
    turns = rows.loc[rows["status"].isin(WITH_FIGURES), "turns"].max()
    last = rows[rows["turns"] <= turns].groupby("case_id", sort=False).tail(1)
    last = last[(last["turns"] == turns) | ~last["status"].isin(WITH_FIGURES)]
    reducers = list(rows["reducer"].unique())
    settings = _by_setting(last)
    lines: list[dict[str, str]] = []
    for measure in _MEASURES:
        # A store that has not yet filled its first pages shows no disk at all.
        if last[measure].gt(0).any():
            lines += _lines(measure, settings, reducers)
    columns = [Column("measure", ""), Column("setting", "")]
    columns += [Column(r, code(r), verdict=f"{r} status", figures=True) for r in reducers]
    caption = f"One thread of {code(rows['scenario'].iloc[0])} after {plural(turns, 'turn')}"
    if any(BUSY_MARK in line[reducer] for line in lines for reducer in reducers):
        caption += f" ({BUSY_MARK}: on a busy machine)"
    return Table(pd.DataFrame(lines), columns, brief=True, caption=caption)


Settings = dict[tuple[tuple[str, str], ...], dict[str, dict[Any, Any]]]
"""Rows of summary.csv, by each axis's word and then by reducer."""


def _by_setting(rows: pd.DataFrame) -> Settings:
    # A case that never started has not had its API or its serializer settled.
    axes = varying_axes(rows[rows["status"].isin(WITH_FIGURES)])
    named = ("backend", "durability", "environment", "params")
    axes = [axis for axis in varying_axes(rows) if axis in (*axes, *named)]
    # A fold shows the figures of its first setting, which should be those that the findings quote.
    rows = rows.sort_values("durability", key=lambda own: own != "async", kind="stable")
    words = setting_words(rows, axes).to_dict("records")
    settings: Settings = {}
    for own, row in zip(words, rows.to_dict("records"), strict=True):
        settings.setdefault(tuple((a, own[a]) for a in axes), {})[row["reducer"]] = row
    return dict(sorted(settings.items(), key=lambda item: dict(item[0])["backend"]))


def _lines(measure: str, settings: Settings, reducers: list[str]) -> Iterator[dict[str, str]]:
    is_time, column = measure.endswith("_ms"), METRICS[measure]
    folds = [
        Fold(
            {axis: (word,) for axis, word in words},
            tuple(_value(cases.get(reducer), measure) for reducer in reducers),
            tuple(is_time and r in cases and bool(cases[r]["busy"]) for r in reducers),
        )
        for words, cases in settings.items()
    ]
    for fold in folded(folds, _EQUAL_TIMES if is_time else EQUAL_BYTES):
        line = {"measure": column.title, "setting": fold.label}
        for reducer, value, busy in zip(reducers, fold.values, fold.busy, strict=True):
            text = value if isinstance(value, str) else column.show(value)
            line[reducer] = f"{BUSY_MARK}{text}" if busy and text not in ("", *TONES) else text
            line[f"{reducer} status"] = text
        if any(value != "" for value in fold.values):
            yield line


def _value(row: dict[Any, Any] | None, measure: str) -> float | str:
    if row is None:
        return ""
    if row["status"] not in WITH_FIGURES:
        return str(row["status"])
    if pd.isna(row[measure]):
        return ""
    if row["status"] == "incomplete" and not row["too_high"] and measure.endswith("_bytes"):
        return AT_LEAST_MARK + format_bytes(row[measure])
    return float(row[measure])
