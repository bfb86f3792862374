"""A run's figures as tables, with a row for each case at its longest thread."""

from dataclasses import replace

import pandas as pd

from ckptbench.model.finding import code
from ckptbench.report.naming import METRICS, TURNS, backend_title, listing
from ckptbench.report.page import Column, Table
from ckptbench.report.run.settings import setting_words, usual_setting, varying_axes
from ckptbench.report.terms import AT_LEAST_MARK, BUSY_MARK
from ckptbench.results.tables import WITH_FIGURES
from ckptbench.support.units import plural

_MOST_ROWS = 18
"""With more cases than this, the first table has only the usual setting."""
_TIMES = ("restore_p50_ms", "restore_p95_ms")
_ON_REQUEST = ("first_restore_ms", "old_restore_ms", "history_ms", "peak_memory_bytes")
_SETTLED_AT_ONCE = ("durability", "environment", "params")
"""A case that never started has these, but has not had its API or its serializer settled."""


def figure_tables(rows: pd.DataFrame) -> list[Table]:
    """From summary.csv. The first has every scenario, reducer and backend."""
    rows = rows[rows["scenario"].isin(rows.loc[rows["status"].isin(WITH_FIGURES), "scenario"])]
    if rows.empty:
        return []
    every = shown = _with_shown_columns(_longest(rows))
    if len(every) > _MOST_ROWS:
        scenarios = every.groupby("scenario", sort=False)
        shown = pd.concat(usual_setting(own, without=["backend"]) for _, own in scenarios)
    # A store that has not yet filled its first pages shows no disk at all.
    has_disk = (shown["disk_bytes"] > 0) | ~shown["status"].isin(WITH_FIGURES)
    sizes = ["disk_bytes"] if (shown["disk_bytes"] > 0).any() else []
    if not has_disk.all() or shown["scenario"].nunique() == 1:
        sizes.append("logical_bytes")
    keys = [*sizes, "doubling_ratio", *_TIMES]
    tables = [_table(shown, keys, _caption(shown, every))]
    if shown[list(_ON_REQUEST)].notna().any(axis=None):
        tables.append(_table(shown, list(_ON_REQUEST), "What `--measure` asked for"))
    if len(shown) < len(every):
        table = _table(every, keys, _caption(every, every))
        tables.append(replace(table, brief=False, folded="Every setting"))
    return tables


def _longest(rows: pd.DataFrame) -> pd.DataFrame:
    """Each case at the most turns that its scenario reached, or where it failed before that."""
    reached = rows["turns"].where(rows["status"].isin(WITH_FIGURES))
    reached = reached.groupby(rows["scenario"]).transform("max")
    within = rows["turns"] <= reached
    return rows[within].groupby("case_id", sort=False).tail(1)


def _with_shown_columns(rows: pd.DataFrame) -> pd.DataFrame:
    has_figures = rows["status"].isin(WITH_FIGURES)
    named = (*varying_axes(rows[has_figures]), *_SETTLED_AT_ONCE)
    words = setting_words(rows, [axis for axis in varying_axes(rows) if axis in named])
    others = words.drop(columns="backend").to_numpy()
    is_least = (rows["status"] == "incomplete") & (rows["too_high"] != 1)
    rows = rows.assign(
        store=rows["backend"].map(backend_title),
        setting=[" ".join(filter(None, own)) for own in others],
        bytes_mark=is_least.map({True: AT_LEAST_MARK, False: ""}).where(
            has_figures, rows["status"]
        ),
        time_mark=(has_figures & (rows["busy"] == 1)).map({True: BUSY_MARK, False: ""}),
        tone=rows["status"].mask(rows["status"] == "ok", ""),
        **{key: rows[key].where(has_figures) for key in METRICS},
    )
    groups = [rows[key].factorize()[0] for key in ("scenario", "store", "setting")]
    return pd.concat(own for _, own in rows.groupby(groups))


def _table(rows: pd.DataFrame, keys: list[str], caption: str) -> Table:
    """What all rows share is left to the caption."""
    shared = [Column("scenario", "graph"), TURNS, Column("store", "backend")]
    shared.append(Column("setting", "setting"))
    columns = [c for c in shared if c.key == "store" or rows[c.key].nunique() > 1]
    columns.append(Column("reducer", "reducer", code=True))
    for key in keys:
        if key.endswith("_ms"):
            columns.append(replace(METRICS[key], mark="time_mark"))
        elif key in ("disk_bytes", "logical_bytes"):
            columns.append(replace(METRICS[key], mark="bytes_mark", verdict="tone"))
        else:
            columns.append(METRICS[key])
    return Table(rows, columns, brief=True, terminal_rows=None, caption=caption)


def _caption(shown: pd.DataFrame, every: pd.DataFrame) -> str:
    text = "One thread"
    if shown["scenario"].nunique() == 1:
        text += f" of {code(shown['scenario'].iloc[0])}"
    if shown["turns"].nunique() == 1:
        text += f" after {plural(shown['turns'].iloc[0], 'turn')}"
    if len(shown) < len(every):
        settings = listing(map(code, filter(None, shown["setting"].unique())), 2)
        text += f", with {settings}" if settings else ""
        text += f": {len(shown):,} of the {len(every):,} cases"
    marks = {"bytes_mark": (AT_LEAST_MARK, "at least"), "time_mark": (BUSY_MARK, "busy machine")}
    used = [f"{mark}: {said}" for key, (mark, said) in marks.items() if (shown[key] == mark).any()]
    return f"{text} ({'; '.join(used)})" if used else text
