"""The page of a forecast."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from ckptbench.backends import USUAL, backend_named
from ckptbench.model.finding import Finding, code
from ckptbench.report.naming import CASE, names, percent, usual, whole
from ckptbench.report.page import Column, Page, Plot, Section, Table
from ckptbench.report.size import wording
from ckptbench.report.size.result import Sizing
from ckptbench.results.size_tables import AT_LEAST
from ckptbench.results.store_growth import STORE_CASE
from ckptbench.results.tables import WITH_FIGURES
from ckptbench.support.units import format_bytes, format_ms, format_number

_BRIEF = [
    CASE,
    Column("total_bytes", "disk", format_bytes),
    Column("logical_only", "logical", format_bytes),
    Column("range", "range"),
    Column("restore", "restore p95", figures=True),
    Column("full", "disk full"),
    Column("monthly_cost", "cost a month", format_number),
    Column("growth_bytes_per_day", "new a day", format_bytes),
]
_MORE = [
    CASE,
    Column("disk_bytes", "new threads", format_bytes),
    Column("bloat_bytes", "bloat", format_bytes),
    Column("wal_bytes_per_day", "WAL a day", format_bytes),
    Column("rows", "rows", lambda rows: f"{format_number(rows / 1e6)} M"),
    Column("longest_1_percent_share", "in the longest 1%", percent),
    Column("peak_commits_per_second", "peak commits a second", format_number),
]
_MEASURED = [
    CASE,
    Column("threads_run", "threads", whole),
    Column("measured_turns", "longest", whole),
    Column("extrapolated_share", "extrapolated", percent),
    Column("growth", "growth of one thread"),
]
_VERIFIED = [
    CASE,
    Column("verify_disk_bytes", "written", format_bytes),
    Column("verify_forecast_bytes", "forecast", format_bytes),
    Column("verify_error", "error", "{:+.1%}".format),
    Column("verify_in_range", "in range", verdict="verify_in_range"),
]
_RETENTION = [
    CASE,
    Column("method", "method", code=True),
    Column("restore", "threads restore"),
    Column("disk_bytes", "before", format_bytes),
    Column("reusable_bytes", "reusable", format_bytes),
    Column("vacuum_returned_bytes", "in passing", format_bytes),
    Column("vacuum_full_returned_bytes", "by a rewrite", format_bytes),
    Column("seconds", "time", lambda seconds: format_ms(seconds * 1000)),
    Column("wal_bytes", "WAL", format_bytes),
]
_MEANING = (
    "Disk is what the database's files take: the new threads, bloat, and what it holds already. "
    "The cost and the day on which the disk is full count the same."
)


def page(result: Sizing) -> Page:
    settings, table = result.manifest.settings, result.table
    table = table.assign(
        case=names(table, always=["reducer", "backend"]),
        setting=wording.setting_names(table),
    )
    rows = table[table["status"].isin(WITH_FIGURES)]
    rows = rows.iloc[rows["setting"].factorize()[0].argsort(kind="stable")]
    rows = _with_shown_columns(rows, result.course, settings)
    leading = [
        usual(usual(group, "backend", USUAL), "durability", "async").to_dict("records")[0]
        for _, group in rows.groupby("scenario", sort=False)
    ]
    advice = {row["setting"]: row for row in result.advice.to_dict("records")}
    findings = [
        wording.headline(row, settings, advice.get(row["setting"], {}).get("text", ""))
        for row in leading
    ]
    findings += _remarks(table)
    thin = [note for row in leading[:1] for note in wording.thin_basis(row)]
    details = [
        finding
        for row in leading[:1]
        for finding in (*wording.peak(row, settings), *wording.basis(row))
    ]
    timed = rows[rows["restore_p95_ms"].notna() & (rows["busy"] == 0) & rows["disk_bytes"].notna()]
    timed = timed[timed.duplicated("setting", keep=False)]  # One point shows no trade-off.
    caption = "The p95 is over all requests. A line is a range, where there is one."
    tradeoff = Plot("tradeoff", caption, "report.size.plots:tradeoff", (timed, settings))
    on_disk = rows[rows["disk_bytes"].notna()]
    caption = "The forecast, with bloat. A band is a range, where there is one."
    lead = Plot("disk", caption, "report.size.plots:over_time", (on_disk, result.course, settings))
    assumed = list(filter(None, rows["wal_assumption"].unique()))
    sections = [
        Section("Forecast", [_MEANING], [Table(rows, _BRIEF, True, None)]),
        *_advice(advice, {row["setting"] for row in leading}),
        Section("Storage against restore time", plots=[tradeoff] if len(timed) else []),
        Section(
            "Against a fleet that was really written",
            tables=[Table(rows[rows["verify_error"].notna()], _VERIFIED, True, None)],
        ),
        *_retention(result.retention.merge(rows[["case_id", "case"]])),
        Section(
            "WAL, bloat and commits" if assumed else "Bloat and commits",
            assumed,
            [Table(rows, _MORE)],
        ),
        Section("What was measured", tables=[Table(rows, _MEASURED)], folded=True),
    ]
    return Page(
        "Production storage",
        findings,
        sections,
        [*thin, *_orders(on_disk), *result.manifest.notes],
        result.caveats,
        [lead] if len(on_disk) else [],
        details=details,
    )


def _orders(rows: pd.DataFrame) -> Iterator[str]:
    for name in rows.loc[rows["case_id"] != STORE_CASE, "backend"].unique():
        if (model := backend_named(name).disk_model()) and model.order:
            yield model.order.assumption


def _with_shown_columns(
    rows: pd.DataFrame, course: pd.DataFrame, settings: Mapping[str, Any]
) -> pd.DataFrame:
    """`size`, `low` and `high` are where the plot's line and its band end."""
    last = rows[["case_id"]].join(course.groupby("case_id").last(), on="case_id")
    # Earlier folders have no course, and their plot rises straight to these.
    total = rows["disk_bytes"] + rows["bloat_bytes"]
    total = rows["total_bytes"].fillna(total.clip(lower=rows["existing_bytes"]))
    size, low, high = (
        # An earlier folder's course may end before all the bloat has built up.
        (total * (last[f"total_bytes{end}"] / last["total_bytes"]) if end else total)
        .fillna(total * rows[f"disk_bytes{end}"] / rows["disk_bytes"])
        .fillna(rows[f"logical_bytes{end}"].where(total.isna()))
        for end in ("", "_low", "_high")
    )
    return rows.assign(
        total_bytes=total,
        size=size,
        low=low,
        high=high,
        logical_only=size.where(rows["disk_bytes"].isna()),
        range=list(map(_range, low, high, rows["doubt"])),
        restore=[
            f"{format_ms(ms)} (busy)" if busy else format_ms(ms)
            for ms, busy in zip(rows["restore_p95_ms"], rows["busy"], strict=True)
        ],
        full=list(map(_full, rows["disk_full_day"], rows["doubt"])) if "disk" in settings else "",
    )


def _range(low: float, high: float, doubt: str) -> str:
    if doubt:
        return "or more" if doubt in AT_LEAST else ""
    return f"{format_bytes(low)} to {format_bytes(high)}"


def _full(day: float, doubt: str) -> str:
    if pd.isna(day):
        return "not known" if doubt in AT_LEAST else "never"
    return f"{'by ' if doubt in AT_LEAST else ''}day {day // 1 + 1:,.0f}"


def _remarks(table: pd.DataFrame) -> Iterator[Finding]:
    said = table[table["detail"] != ""]
    for (status, detail), cases in said.groupby(["status", "detail"], sort=False)["case"]:
        subject, sentence = ", ".join(cases), f"{str(detail).rstrip('.')}."
        if status in WITH_FIGURES:
            yield Finding("remark", subject, f"For {subject}: {sentence}")
        else:
            yield Finding(
                str(status), subject, f"There is no forecast for {subject} ({status}): {sentence}"
            )


def _advice(advice: Mapping[str, Any], leading: set[str]) -> Iterator[Section]:
    """The leading settings come first, and the others do not repeat their code or caveats."""
    said: set[str] = set()
    for setting, row in sorted(advice.items(), key=lambda item: item[0] not in leading):
        text = [] if setting in leading else [row["text"]]
        text += [line for line in row["caveats"].splitlines() if line not in said]
        listing = "" if row["code"] in said else row["code"]
        if listing and row["patch"]:
            command = code(f"patch -p0 < {row['patch']}")
            text.append(f"These edits were tried, and are in the results folder: {command}")
        said |= {*text, listing}
        yield Section(f"Advice for {setting}", text, code=listing, brief=setting in leading)


def _retention(rows: pd.DataFrame) -> Iterator[Section]:
    if rows.empty:
        return
    restoring = [
        "" if pd.isna(count) else f"{count:.0f} of {threads}"
        for count, threads in zip(rows["threads_restoring"], rows["threads"], strict=True)
    ]
    rows = rows.assign(restore=rows["status"].where(rows["status"] != "ok", restoring))
    text = "Freed space goes back to the system in passing, or by a rewrite of the tables."
    yield Section(
        "Ways to delete, measured in scratch stores", [text], [Table(rows, _RETENTION, True, None)]
    )
