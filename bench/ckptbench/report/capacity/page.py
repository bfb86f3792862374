"""The result of `capacity`, and its page."""

from collections.abc import Iterator

import pandas as pd

from ckptbench.backends import backend_named
from ckptbench.model.finding import Finding, code
from ckptbench.model.load import USUAL_LENGTHS
from ckptbench.report.capacity.answers import LIMIT_TITLES, findings_of
from ckptbench.report.naming import names, percent, whole
from ckptbench.report.page import Column, Page, Plot, Section, Table
from ckptbench.report.result import Result, csv_table
from ckptbench.report.run.caveats import busy_machine
from ckptbench.report.terms import AT_LEAST_MARK
from ckptbench.results.capacity_tables import CapacityRow, OfferedTurnRow, RemedyRow
from ckptbench.results.tables import FAILED
from ckptbench.support.units import format_bytes, format_ms, format_number, plural

_OUTCOMES = {"served": "yes", "behind": "no, behind", "slow": "no, slow", "errors": "no, errors"}
_TURNS_FOR_A_P95 = 40
"""With fewer, it is little more than the slowest one."""
_SETUP = Column("name", "setup")
_OFFERED = Column("rate", "offered", "{:g}".format)
_RESULTS = (
    _OFFERED,
    Column("turns_per_second", "done", format_number),
    Column("served", "served", verdict="tone"),
    Column("restore_p50_ms", "p50", format_ms, group="restore", mark="mark"),
    Column("restore_p95_ms", "p95", format_ms, group="restore", mark="mark"),
    Column("turn_p50_ms", "p50", format_ms, group="turn", mark="mark"),
    Column("turn_p95_ms", "p95", format_ms, group="turn", mark="mark"),
    Column("limit_title", "limit"),
)
_STORE = (
    _OFFERED,
    Column("commits_per_turn", "commits a turn", format_number),
    Column("wal_bytes_per_second", "WAL a second", format_bytes),
    Column("connections", "connections", whole),
    Column("turns", "turns measured", whole),
    Column("errors", "errors", whole),
    Column("given_up", "given up", whole),
    Column("verified_threads", "threads verified", whole),
)
_EVIDENCE = (
    _OFFERED,
    Column("cpu_share", "process", percent, group="CPU"),
    Column("machine_share", "machine", percent, group="CPU"),
    Column("lock_share", "held", percent, group="lock"),
    Column("lock_wait_ms", "wait a turn", format_ms, group="lock"),
    Column("pool_share", "in use", percent, group="pool"),
    Column("pool_wait_ms", "wait a turn", format_ms, group="pool"),
    Column("database_share", "working", percent, group="database"),
    Column("blocked_share", "blocked", percent, group="database"),
)
_METHOD = (
    "Turns arrive at random on their own clock, so a slow store does not slow the load. Each "
    "restores its thread with `get_state` and then runs the graph. Both times count from when the "
    "turn was due.",
    "A rate is served if the turns keep up with it, none fails, and restore p95 is within the "
    "budget, where there is one. A turn that was given up counts with the time that it had waited, "
    "so the latencies of its row are lower bounds.",
    "The store holds only the test's threads, so it fits in memory. A larger one may be slower.",
)


class Capacity(Result):
    """A capacity result is what each setup did at each offered rate."""

    table = csv_table("capacity", CapacityRow)
    """capacity.csv: one row for each setup and rate."""

    remedies = csv_table("remedies", RemedyRow)
    """Each change that was tried against a limit."""

    turns = csv_table("turns", OfferedTurnRow)
    """Every measured turn."""

    @property
    def failed(self) -> bool:
        return bool(self.table["status"].isin(FAILED).any())


def page(result: Capacity) -> Page:
    rows, remedies = _shown(result.table), _shown(result.remedies)
    several = rows["setup"].nunique() > 1
    rows["name"] = _names(rows) if several else ""
    remedies["name"] = remedies["setup"].map(dict(zip(rows["setup"], rows["name"], strict=True)))
    findings = [
        finding
        for number, own in rows.groupby("setup")
        for finding in findings_of(
            _subject(own, several), own, remedies[remedies["setup"] == number]
        )
    ]
    measured = rows.dropna(subset="rate")
    changes = [Column("change", "change"), *_RESULTS, Column("options", "options", code=True)]
    lead = Plot(
        "latency",
        "Where a line bends upwards, turns queue. A cross marks a rate that was not served.",
        "report.capacity.plots:latency",
        [measured, remedies.dropna(subset="turn_p95_ms"), result.manifest.settings],
    )
    served = Table(measured, [_SETUP, *_RESULTS], brief=True, terminal_rows=None)
    return Page(
        "Capacity under load",
        findings,
        [
            Section("Turns a second", tables=[served]),
            Section(
                "Changes that were tried",
                tables=[Table(remedies, [_SETUP, *changes, Column("detail", "failure")])],
            ),
            Section("What the store did", tables=[Table(measured, [_SETUP, *_STORE])]),
            Section(
                "Evidence for the limit",
                tables=[Table(measured, [_SETUP, *_EVIDENCE])],
                folded=True,
            ),
            Section("How the load works", _METHOD, folded=True),
        ],
        notes=[*_assumptions(result), *result.manifest.notes],
        caveats=[*_busy(measured), *result.caveats],
        leads=[lead] if len(measured) else [],
        terms={AT_LEAST_MARK: f"{AT_LEAST_MARK} means at least: some turns were given up."},
    )


def _busy(rows: pd.DataFrame) -> Iterator[Finding]:
    for caveat in busy_machine(rows):
        yield caveat._replace(
            evidence=f"Other processes competed for the CPU at {int(rows['busy'].sum())} of "
            f"{plural(len(rows), 'rate')}, so latencies are inflated, and any limit may be too low."
        )


def _shown(rows: pd.DataFrame) -> pd.DataFrame:
    ok = rows["status"] == "ok"
    return rows.assign(
        served=rows["outcome"].map(_OUTCOMES).where(ok, rows["status"]),
        tone=(ok & (rows["outcome"] == "served")).map({True: "good", False: "bad"}),
        mark=(rows["given_up"] > 0).map({True: AT_LEAST_MARK, False: ""}),
        limit_title=rows["limit"].map(LIMIT_TITLES),
    )


def _names(rows: pd.DataFrame) -> "pd.Series[str]":
    """By what sets each setup apart."""
    words = names(rows)
    for column in ("pool", "processes"):
        if rows[column].nunique() > 1:
            words = words + f" {column}=" + rows[column].astype(str)
    if rows["release"].nunique() > 1:
        words = words + " " + rows["release"]
    return words.str.strip()


def _subject(rows: pd.DataFrame, several: bool) -> str:
    [row] = rows.head(1).to_dict("records")
    if several:
        return f"The setup {code(row['name'])}"
    backend = backend_named(row["backend"])
    store = backend.title if backend.name == row["backend"] else code(row["backend"])
    processes = "one process" if row["processes"] == 1 else f"{row['processes']} processes"
    pool = f"a pool of {row['pool']}" if row["pool"] else "one connection"
    saver = f"the {row['api']} saver" + (f" on {pool}" if backend.pools else "")
    return f"With {store}, {processes} and {saver}, {code(row['scenario'])}"


def _assumptions(result: Capacity) -> Iterator[str]:
    rows, settings = result.table, result.manifest.settings
    said = f"Thread lengths, in turns, are {code(settings.get('lengths', USUAL_LENGTHS))}"
    if rows["model_ms"].max() > 0 and not settings.get("allow_network"):
        said += f", and each model reply takes {format_ms(rows['model_ms'].max())}"
    if verified := rows.groupby("setup")["verified_threads"].max().sum():
        right = (
            ""
            if result.failed
            else f" A sample of {plural(verified, 'thread')} restored correctly."
        )
        said = f"{said}.{right}"
    yield said if said.endswith(".") else f"{said}."
    if (fewest := rows["turns"].min()) < _TURNS_FOR_A_P95:
        yield f"One p95 rests on only {plural(fewest, 'turn')}; a longer `--duration` steadies it."
    private = [name for name, server in result.manifest.servers.items() if server.private]
    if (rows["backend"].isin(private) & (rows["rtt_ms"] == 0)).any():
        yield "The database shared this machine, with no network delay; `--rtt 2ms` adds one."
