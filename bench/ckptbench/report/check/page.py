"""The result of `check`, and its page."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import pandas as pd

from ckptbench.analysis.comparison.matrix import Matrix
from ckptbench.model.finding import Finding, code
from ckptbench.report.naming import STATUS, backend_title, listing, oldest_release_first
from ckptbench.report.page import Column, Page, Plot, Section, Table
from ckptbench.report.result import Result, csv_table
from ckptbench.results.verdict_tables import BAD, BY_DESIGN, CheckRow
from ckptbench.support.units import plural

CHECK = Column("check", "check", code=True)
MEANING = Column("meaning", "passing means")
TERMS = {
    "failing steps": "`node(append) under sync -> plain: …` reads: after a node appended to the "
    "state, with `sync` durability, this went wrong with the plain reducer.",
    "delivery": "A delivery is a way for a change to reach the state, such as a node's result or "
    "`update_state`. “Right by any delivery” means that the change restores correctly by each.",
    "check": "A check runs a small graph on the real saver and tests the state that comes back.",
    BY_DESIGN: f"`{BY_DESIGN}` is no failure: delta departs from `add_messages` there by design.",
    "unsupported": "`unsupported` means that the release or the saver lacks the feature.",
}
_MOST_NAMED = 3
_CRASH_ROWS = 5


class Checks(Result):
    """Checks are a results folder that holds verdicts on correctness."""

    checks = csv_table("checks", CheckRow)
    """One row for each check, release and backend."""

    @property
    def failed(self) -> bool:
        return bool(self.checks["status"].isin(BAD).any())


def page(result: Checks) -> Page:
    rows = oldest_release_first(result.checks)
    rows = rows.assign(
        name=rows["environment"].where(rows["environment"] != "current", rows["release"]),
        backend=rows["backend"].map(backend_title),
    )
    releases = list(rows["name"].unique())
    matrix, last = Matrix.of(rows), rows[rows["name"] == releases[-1]]
    with_figures = (rows["status"] == "pass") & (rows["detail"] != "")
    sections = [
        Section(
            f"What fails on {releases[-1]}",
            tables=[_details(last, last["status"].isin(BAD), _MOST_NAMED)],
        ),
        Section("What differs between releases", tables=[_grid(rows, matrix, matrix.differs)]),
        Section(
            "What fails on the other releases",
            tables=[
                replace(
                    _details(rows, rows["status"].isin(BAD) & (rows["name"] != releases[-1])),
                    brief=False,
                )
            ],
            folded=True,
        ),
        Section(
            "What passed, with figures",
            tables=[_details(rows, with_figures, 0 if len(releases) > 1 else _CRASH_ROWS)],
        ),
        Section(
            "What is not supported, or differs by design",
            tables=[_details(rows, rows["status"].isin([BY_DESIGN, "unsupported"]))],
            folded=True,
        ),
        Section("Every check", tables=[_grid(rows, matrix)], folded=True),
    ]
    caption = "A check counts with its gravest result on any backend."
    return Page(
        "Correctness checks",
        [_outcome(last), *_changes(rows, releases)],
        sections,
        result.manifest.notes,
        result.caveats,
        [Plot("checks", caption, "report.release_plots:counts", [matrix.gravest])],
        TERMS,
    )


def named(checks: Iterable[str]) -> str:
    return listing(map(code, dict.fromkeys(checks)), _MOST_NAMED)


def _outcome(rows: pd.DataFrame) -> Finding:
    """Of one release."""
    release, backends = rows["name"].iloc[0], listing(rows["backend"].unique())
    counts = Matrix.of(rows).gravest[release].value_counts()
    failing = rows.loc[rows["status"].isin(BAD), "check"].unique()
    place, total = f"On langgraph {release} with {backends}", plural(counts.sum(), "check")
    others = [
        f"{counts[status]} {one if counts[status] == 1 else several}"
        for status, one, several in (
            ("pass", "passes", "pass"),
            (BY_DESIGN, "differs by design", "differ by design"),
            ("unsupported", "is unsupported", "are unsupported"),
        )
        if status in counts
    ]
    if not len(failing):
        said = f"nothing fails: of {total}, {listing(others)}"
        if list(counts.index) == ["pass"]:
            said = "the one check that ran passes" if counts.sum() == 1 else f"all {total} pass"
        return Finding(
            "checks_pass",
            release,
            f"{place}, {said}.",
            "These checks give no reason to avoid this release.",
        )
    verb = "fails" if len(failing) == 1 else "fail"
    return Finding(
        "checks_fail",
        release,
        f"{place}, {len(failing)} of {total} {verb}: {named(failing)}."
        + (f" Of the others, {listing(others)}." if others else ""),
        _remedy(rows[rows["status"].isin(BAD)]),
    )


def _remedy(failing: pd.DataFrame) -> str:
    avoid = "If your app does what a failing check does, avoid that"
    bisect = "find a release that passes with `ckptbench bisect OLD NEW --check NAME`."
    own = failing[failing["savers_fault"] == 1]
    if own.empty:
        return f"{avoid}, or {bisect}"
    said = (
        f"{avoid}. The saver of {listing(own['backend'].unique())} is at fault in "
        f"{named(own['check'])}, so only a change of saver can mend that."
    )
    others = failing.loc[failing["savers_fault"] == 0, "check"]
    return f"{said} For {named(others)}, {bisect}" if len(others) else said


def _changes(rows: pd.DataFrame, releases: list[str]) -> Iterator[Finding]:
    """Between the earlier releases and the last."""
    *earlier, last = releases
    if not earlier:
        return
    status = rows.pivot_table("status", ["check", "backend"], "name", aggfunc="first")
    failed, passed = status[earlier].isin(BAD), status[earlier].eq("pass")
    fixed = failed.any(axis="columns") & status[last].eq("pass")
    broken = passed.any(axis="columns") & status[last].isin(BAD)
    if broken.any():
        checks = broken[broken].index.unique("check")
        yield Finding(
            "checks_broken",
            last,
            f"{last} newly fails {plural(len(checks), 'check')}: {named(checks)}.",
            f"Do not move to {last} if your app relies on {'it' if len(checks) == 1 else 'them'}.",
        )
    if fixed.any():
        checks = fixed[fixed].index.unique("check")
        last_failing = [name for name in earlier if failed.loc[fixed, name].any()][-1]
        since = releases[releases.index(last_failing) + 1]
        yield Finding(
            "checks_fixed",
            since,
            f"{last} passes {plural(len(checks), 'check')} that an earlier release fails: "
            f"{named(checks)}.",
            f"Use {since} or later to have {'that fix' if len(checks) == 1 else 'these fixes'}.",
        )
    if not Matrix.of(rows).differs.any():
        yield Finding("checks_same", last, f"All {len(releases)} releases give the same results.")


def _grid(rows: pd.DataFrame, matrix: Matrix, chosen: "pd.Series[bool] | None" = None) -> Table:
    frame = matrix.statuses.join(matrix.gravest.add_suffix(" gravest"))
    frame = frame.join(rows.groupby("check")["meaning"].first())
    releases = [Column(name, name, verdict=f"{name} gravest") for name in matrix.statuses.columns]
    # Beside many releases a long text would be out of sight, and yet make every row tall.
    wide = len(releases) > _MOST_NAMED
    columns = [CHECK, MEANING, *releases] if wide else [CHECK, *releases, MEANING]
    if wide and chosen is not None:
        columns.remove(MEANING)
    caption = ""
    if matrix.statuses.ne(matrix.gravest).to_numpy().any():
        caption = f"Results that differ by backend are for {' / '.join(rows['backend'].unique())}"
    return Table(
        (frame if chosen is None else frame[chosen]).reset_index(),
        columns,
        brief=chosen is not None,
        caption=caption,
    )


def _distinct(names: "pd.Series[str]") -> str:
    return listing(names.unique(), _MOST_NAMED)


def _details(rows: pd.DataFrame, chosen: "pd.Series[bool]", terminal_rows: int = 0) -> Table:
    """A row for each check and what it found, however many backends and releases found that."""
    merged = rows[chosen].groupby(["check", "status", "detail", "meaning"], sort=False)
    frame = merged[["backend", "name"]].agg(_distinct)
    where = [Column("backend", "backend"), Column("name", "release")]
    columns = [
        CHECK,
        STATUS,
        Column("detail", "what happened"),
        *(column for column in where if rows[column.key].nunique() > 1),
        MEANING,
    ]
    return Table(frame.reset_index(), columns, brief=True, terminal_rows=terminal_rows)
