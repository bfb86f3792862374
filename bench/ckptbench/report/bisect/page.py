"""The result of `bisect`, and its page."""

import re

from ckptbench.model.finding import Finding, code
from ckptbench.model.verdicts import REHEARSED
from ckptbench.report.check.page import TERMS, named
from ckptbench.report.naming import listing
from ckptbench.report.page import Column, Page, Plot, Section, Table
from ckptbench.report.result import Result, csv_table
from ckptbench.results.verdict_tables import BAD, BisectRow
from ckptbench.support.units import split_list

_STATUS = re.compile(r"(\w+) on ([^;]+): (\w+)")
"""A check, its backend and its status, in a row's `detail`."""
_SIDES = {"old": "before", "new": "after"}


class Boundary(Result):
    """A boundary is a results folder that says at which release something changed."""

    table = csv_table("bisect", BisectRow)
    """The releases that were tried, oldest first."""

    @property
    def first_new(self) -> str | None:
        """None if the two ends are alike."""
        return next(iter(self.table[self.table["side"] == "new"]["release"]), None)


def page(result: Boundary) -> Page:
    rows = result.table.assign(when=result.table["side"].map(_SIDES))
    columns = [Column("release", "release"), Column("detail", "what was found")]
    note = "Only the two ends were tried, so a change that was undone between them is not seen."
    if result.first_new:
        columns.insert(1, Column("when", "the change"))
        note = "The search halves the range, so it assumes that there is only one such change."
    caption = "Only the releases that the search had to try are shown."
    table = Table(rows, columns, brief=True, terminal_rows=None)
    return Page(
        f"Where {_subject(result)} changes",
        [_finding(result)],
        [Section("The releases that were tried", tables=[table])],
        [*result.manifest.notes, note],
        leads=[Plot("releases", caption, "report.release_plots:sides", [rows])],
        terms=TERMS,
    )


def _subject(result: Boundary) -> str:
    settings = result.manifest.settings
    if checks := split_list(settings.get("check")):
        return f"the result of the check {listing(map(code, checks))}"
    limits = (limit.partition(":") for limit in split_list(settings.get("fail_on")))
    return " or ".join(code(metric) for metric, _, _ in limits) or "the result"


def _fixed_or_broken(before: str, after: str, result: Boundary) -> Finding | None:
    """None unless checks went one way only, from failing to passing or the reverse."""
    details = result.table.set_index("release")["detail"]
    old, new = (
        {(check, backend): status for check, backend, status in _STATUS.findall(details[release])}
        for release in (before, after)
    )
    fixed = [key[0] for key in old if old[key] in BAD and new.get(key) == "pass"]
    broken = [key[0] for key in old if old[key] == "pass" and new.get(key) in BAD]
    if bool(fixed) == bool(broken):
        return None
    checks = f"the check{'s' if len({*fixed, *broken}) > 1 else ''} {named(fixed or broken)}"
    meaning = next(iter(result.table.get("meaning", ())), "")
    tests = f" Passing means: {meaning}" if meaning else ""
    more = f"`ckptbench compare {before} {after}` shows what else changes there."
    if fixed:
        evidence = f"langgraph {after} fixed {checks}, which failed on {before}.{tests}"
        remedy = f"Require `langgraph>={after}` to have the fix. {more}"
        return Finding("checks_fixed", after, evidence, remedy)
    evidence = f"langgraph {after} broke {checks}, which passed on {before}.{tests}"
    if REHEARSED.keys() & broken:
        evidence += f" OLD is {details.index[0]}."
    if failure := result.table.set_index("release")["failure"][after]:
        evidence += f" What happened: {failure.removesuffix('.')}."
    remedy = f"Stay on {before} if your app relies on that. {more}"
    return Finding("checks_broken", after, evidence, remedy)


def _finding(result: Boundary) -> Finding:
    old, new = (result.table[result.table["side"] == side] for side in _SIDES)
    first, before, subject = old["release"].iloc[0], old.iloc[-1], _subject(result)
    subject = subject[0].upper() + subject[1:]
    if new.empty:
        return Finding(
            "no_boundary",
            before["release"],
            f"{subject} does not change between langgraph {first} and {before['release']}: "
            f"the search found “{before['detail']}”.",
            "If you expected a change, search a wider range of releases.",
        )
    after = new.iloc[0]
    if turned := _fixed_or_broken(before["release"], after["release"], result):
        return turned
    found = [
        f"On {row['release']} the search found “{row['detail']}”."
        for row in (before, after)
        if row["detail"]
    ]
    return Finding(
        "boundary",
        after["release"],
        " ".join([f"{subject} first changes in langgraph {after['release']}.", *found]),
        f"Require `langgraph>={after['release']}` if you want the change, or stay on "
        f"{before['release']} if not. `ckptbench compare {before['release']} {after['release']}` "
        "shows what else changes there.",
    )
