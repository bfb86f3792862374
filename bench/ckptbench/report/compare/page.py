"""The page of a comparison."""

import pandas as pd

from ckptbench.analysis.comparison.metrics import COMPARED, OTHER_STATE, STATE
from ckptbench.analysis.comparison.sides import KEY
from ckptbench.model.finding import code
from ckptbench.model.source import GIT
from ckptbench.model.verdicts import REHEARSED
from ckptbench.report.check.page import CHECK, MEANING, TERMS
from ckptbench.report.compare.findings import CHANGED, findings
from ckptbench.report.compare.result import Comparison
from ckptbench.report.naming import CASE, METRICS, TURNS, backend_title, names, times
from ckptbench.report.page import Column, Page, Plot, Section, Table
from ckptbench.report.run.result import Run
from ckptbench.report.run.settings import setting_phrases
from ckptbench.report.terms import BUSY_MARK

_PLOTS = {
    "bytes": (
        ("logical_bytes", "disk_bytes"),
        "Each case at its longest thread. Bytes are exact; a change within the grey band does not "
        "count.",
    ),
    "latency": (
        ("restore_p50_ms", "turn_p50_ms"),
        "Each case at its longest thread. A line is a 95% confidence interval, where there were "
        "enough samples for one; a change within the grey band does not count.",
    ),
}
_CHANGE = [
    CASE,
    TURNS,
    Column("what", "what"),
    Column("before", "before", figures=True),
    Column("after", "after", figures=True),
    Column("ratio", "ratio", times),
    Column("verdict", "verdict", verdict="verdict"),
]
_MAIN_METRICS = ("logical_bytes", "restore_p50_ms")
"""These are shown where nothing changed."""
_LESSER_ROWS = 3
_INTERVAL = [
    Column("paired_ratio", "ratio", times, group="turn by turn"),
    Column("paired_low", "at least", times, group="turn by turn"),
    Column("paired_high", "at most", times, group="turn by turn"),
]
_TERMS = {
    "check": TERMS["check"],
    "case": "A case is one graph with one reducer, backend and other settings.",
    "unsure": "`unsure` means that the measurements neither show a change nor rule one out.",
}


def page(result: Comparison) -> Page:
    old, new = result.manifest.environments
    of_releases = bool(result.manifest.cases)
    table, notes = _in_words(result.table), list(result.manifest.notes)
    if of_releases:
        table = _marked_where_busy(table, Run(result.folder).summary, old, new)
        if result.checks.empty:
            notes.append("The correctness checks were left out.")
    rows = table[table["metric"].isin(COMPARED)]
    changed = rows[rows["verdict"].isin(CHANGED) | (rows["detail"] == OTHER_STATE)]
    plots = [
        Plot(name, caption, "report.release_plots:ratios", (old, new, name, rows, metrics))
        for name, (metrics, caption) in _PLOTS.items()
        if rows["metric"].isin(metrics).any()
    ]
    # The first plot that has a change to show leads.
    plots.sort(key=lambda plot: not changed["metric"].isin(_PLOTS[plot.name][0]).any())
    unlike, odd = (table[table["metric"] == metric] for metric in (STATE, "status"))
    statuses = [_status("old_status", old), _status("new_status", new), Column("detail", "why")]
    is_rehearsed = result.checks["check"].isin(REHEARSED)
    figures = _telling(changed if len(changed) else rows[rows["metric"].isin(_MAIN_METRICS)])
    sections = [
        Section(
            "What changed" if len(changed) else "The main figures",
            tables=[Table(figures, _CHANGE, brief=True)],
        ),
        Section(
            "Final states that are not the same",
            tables=[Table(unlike, [CASE, TURNS, Column("detail", "how")], True, 0)],
        ),
        Section(
            "Cases that could not be compared",
            tables=[Table(odd, [CASE, TURNS, *statuses], True, _LESSER_ROWS)],
        ),
        Section("Existing threads", tables=[_rehearsed_table(result.checks[is_rehearsed])]),
        Section(
            "Checks that changed", tables=_verdict_tables(result.checks[~is_rehearsed], old, new)
        ),
        *(Section(f"The change in {plot.name}", plots=[plot]) for plot in plots[1:]),
        Section(
            "Every metric",
            tables=[Table(rows, [*_CHANGE, *_INTERVAL, Column("detail", "note")])],
            folded=True,
        ),
    ]
    of_commits = old.startswith(GIT) or new.startswith(GIT)
    return Page(
        f"LangGraph {old} to {new}"
        if of_releases and not of_commits
        else f"From {code(old)} to {code(new)}",
        list(findings(result, table)),
        sections,
        notes,
        result.caveats,
        plots[:1],
        _TERMS,
    )


def _in_words(table: pd.DataFrame) -> pd.DataFrame:
    def shown(side: str) -> list[str]:
        pairs = zip(table["metric"], table[side], strict=True)
        return [METRICS[m].show(value) if m in METRICS else "" for m, value in pairs]

    graphs = table["scenario"].map(code) + " with " + table["reducer"].map(code)
    return table.assign(
        case=names(table, always=["reducer", "backend"]),
        phrase=graphs + " " + setting_phrases(table),
        what=table["metric"].map({key: column.title for key, column in METRICS.items()}),
        before=shown("old"),
        after=shown("new"),
    )


def _marked_where_busy(
    table: pd.DataFrame, summary: pd.DataFrame, old: str, new: str
) -> pd.DataFrame:
    """With a mark on each time that had no undisturbed round to be taken from."""
    keys = [column for column in KEY if column in table]
    for column, side in (("before", old), ("after", new)):
        rounds = summary[summary["environment"] == side]
        busy = rounds[rounds.groupby(keys, dropna=False)["busy"].transform("min") == 1]
        found = table[keys].merge(busy[keys].drop_duplicates(), how="left", indicator=True)
        marked = table["metric"].str.endswith("_ms") & found["_merge"].eq("both").to_numpy()
        table = table.assign(**{column: table[column].mask(marked, BUSY_MARK + table[column])})
    return table


def _telling(changed: pd.DataFrame) -> pd.DataFrame:
    """Each change at the longest thread that shows it, the worse ones first."""
    longest = changed.groupby(["case", "metric", "verdict"])["turns"].transform("max")
    rows = changed[changed["turns"] == longest]
    # Where nothing is compressed, stored bytes only repeat the logical ones.
    figures = rows.assign(metric=rows["metric"].replace("stored_bytes", "logical_bytes"))
    rows = rows[~figures.duplicated(["case", "metric", "before", "after"])]
    return rows.sort_values("verdict", key=lambda verdict: verdict != "worse", kind="stable")


def _status(key: str, title: str) -> Column:
    return Column(key, title, verdict=key)


def _backends(backends: "pd.Series[str]") -> str:
    return ", ".join(map(backend_title, backends))


def _rehearsed_table(checks: pd.DataFrame) -> Table:
    merged = checks.groupby(["check", "new", "detail", "meaning"], sort=False)["backend"]
    columns = [CHECK, _status("new", "status"), Column("backend", "backend")]
    columns += [Column("detail", "what happened"), MEANING]
    return Table(merged.agg(_backends).reset_index(), columns, brief=True, terminal_rows=0)


def _verdict_tables(checks: pd.DataFrame, old: str, new: str) -> list[Table]:
    checks = checks[checks["old"] != checks["new"]]
    checks = checks.sort_values("new", key=lambda status: status == "pass", kind="stable")
    merged = checks.groupby(["check", "old", "new", "meaning"], sort=False)["backend"]
    columns = [CHECK, _status("old", old), _status("new", new), Column("backend", "backend")]
    return [
        Table(merged.agg(_backends).reset_index(), [*columns, MEANING], True, _LESSER_ROWS),
        Table(
            checks.drop_duplicates("check"),
            [CHECK, Column("detail", "the failure")],
            folded="How each one fails",
        ),
    ]
