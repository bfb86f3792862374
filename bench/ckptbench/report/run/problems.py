"""The cases of a run that gave no figures: why, and what to do."""

import textwrap
from collections.abc import Collection, Iterator

import pandas as pd

from ckptbench.model.finding import Finding, code
from ckptbench.report.naming import CASE, STATUS, backend_title, listing
from ckptbench.report.page import Column, Section, Table
from ckptbench.results.tables import FAILED, WITH_FIGURES
from ckptbench.support.units import plural

_LONGEST_REASON = 240
"""Three lines of a terminal. The table has all of it."""
_FIX_THE_CAUSE = "Fix the cause that is named above, and run again."
_MEANINGS = {
    "wrong_state": (
        "restored a wrong state",
        "Do not run this graph that way; `ckptbench check` on it looks for the cause.",
    ),
    "error": ("ended in an error", "Remove the cause, and run again."),
    "timeout": ("ran out of time", "Raise `--timeout`, or run fewer `--turns`."),
    "too_large": ("outgrew its database", ""),
    "over_budget": ("grew too large", "Find what grows with a run of fewer `--turns`."),
}


def problem_findings(
    rows: pd.DataFrame, already_said: str, diagnosed: Collection[str]
) -> Iterator[Finding]:
    """One for each way of failing, the gravest first.

    `diagnosed` are the scenarios whose runaway growth a caveat explains.
    """
    cases = plural(rows["case_id"].nunique(), "case")
    for status, (meaning, remedy) in _MEANINGS.items():
        own = rows[rows["status"] == status].drop_duplicates("case_id")
        if len(own):
            first = own.iloc[0]
            explained = status == "over_budget" and first["scenario"] in diagnosed
            yield Finding(
                status,
                first["scenario"],
                f"{len(own)} of {cases} failed: {code(first['scenario'])} "
                f"with {code(first['reducer'])} "
                f"on {backend_title(first['backend'])}{', for one,' if len(own) > 1 else ''} "
                f"{meaning} within {plural(first['turns'], 'turn')}. "
                f"{_reason(first['detail'], already_said)}".strip(),
                _FIX_THE_CAUSE if explained else remedy,
            )


def unsupported_findings(rows: pd.DataFrame) -> Iterator[Finding]:
    unsupported = rows[rows["status"] == "unsupported"]
    for detail, own in unsupported.groupby("detail", sort=False):
        reducers = listing(map(code, own["reducer"].unique()))
        count = plural(own["case_id"].nunique(), "case")
        yield Finding(
            "unsupported",
            ", ".join(own["reducer"].unique()),
            f"{count} with {reducers} could not run: {_reason(str(detail), '')}",
        )


def problem_section(rows: pd.DataFrame) -> Section:
    """`rows` have the column `case`."""
    problems = rows[~rows["status"].isin(WITH_FIGURES)].drop_duplicates(["case", "status"])
    return Section(
        "Cases without figures",
        tables=[Table(problems, [CASE, STATUS, Column("detail", "why")])],
        folded=problems["status"].isin(FAILED).sum() <= 1,  # A finding has told of that one.
    )


def _reason(detail: str, already_said: str) -> str:
    sentences = (sentence.removesuffix(".") for sentence in detail.split(". "))
    new = ". ".join(s for s in sentences if s.lower() not in already_said.lower())
    return textwrap.shorten(f"{new}.", _LONGEST_REASON, placeholder=" …") if new else ""
