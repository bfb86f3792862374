"""The findings of row_limits.csv, for whichever command wrote it."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from ckptbench.model.finding import Finding, code
from ckptbench.model.reducer import Reducer
from ckptbench.model.rows import is_state
from ckptbench.report.naming import backend_title, listing, names
from ckptbench.report.page import Page
from ckptbench.results.row_limit_table import FEWEST_TURNS
from ckptbench.support.units import format_bytes, format_limit, plural

Row = Mapping[Any, Any]
_MOST_SETTINGS = 2
"""Of one scenario. Those that pass the limit later are left to the table."""
_LEAST_PERCENT = 0.001
DELTA_DELAYS = "A `DeltaChannel` only puts this off until its next snapshot, which is as large."


def with_row_limits(page: Page, table: pd.DataFrame, was_asked: bool) -> Page:
    """That a database's own limit is not passed is a mere detail, unless a limit was asked for."""
    found = list(_findings(table))
    main = [each for each in found if was_asked or each.kind == "row_limit"]
    details = [each for each in found if each not in main]
    return replace(page, findings=[*page.findings, *main], details=[*page.details, *details])


def _findings(table: pd.DataFrame) -> Iterator[Finding]:
    """For each scenario, the settings that pass the limit first. Those alike are told together."""
    for scenario, rows in table.groupby("scenario", sort=False):
        others = names(rows, without=["scenario", "reducer", "backend"])
        settings = (rows["backend"].map(backend_title) + " " + others).str.strip()
        by_text: dict[str, list[tuple[str, pd.DataFrame]]] = {}
        for setting in settings[rows["turn"].sort_values(kind="stable").index].unique():
            own = rows[settings == setting]
            by_text.setdefault(_evidence(own), []).append((setting, own))
        for number, (text, alike) in enumerate(list(by_text.items())[:_MOST_SETTINGS], 1):
            where, own = listing((setting for setting, _ in alike), 3), alike[0][1]
            if number == _MOST_SETTINGS < len(by_text):
                text += " The other settings pass it no sooner; see row_limits.csv."
            kind = "row_limit" if own["turn"].notna().any() else "within_row_limit"
            yield Finding(kind, str(scenario), f"On {where}, {text}", _remedy(own))


def _evidence(own: pd.DataFrame) -> str:
    """Of one setting, which has a row for each reducer."""
    rows = own.to_dict("records")
    limit = f"the limit of {format_limit(rows[0]['limit_bytes'])}"
    subject = f"a row of {code(rows[0]['scenario'])}"
    passing = [row for row in rows if not pd.isna(row["turn"])]
    said = []
    if passing:
        said.append(f"{subject} passes {limit} {listing(map(_when, passing))}.")
    for basis, own_rows in own[own["turn"].isna()].groupby("basis"):
        reducers = listing(map(code, own_rows["reducer"]))
        largest, turns = own_rows["largest_row_bytes"].max(), own_rows["measured_turns"].min()
        text = f"with {reducers}, {subject} takes at most {format_bytes(largest)} in "
        text += f"{plural(turns, 'turn')}, and "
        text += (
            f"is not forecast to pass {limit}."
            if basis == "never"
            else f"a forecast against {limit} needs {FEWEST_TURNS} turns."
        )
        said.append(text[0].upper() + text[1:] if said else text)
    if shares := [_share(row) for row in rows if row["percent_of_threads"] > 0]:
        said.append(f"It is forecast to be reached by {listing(shares)}.")
        if any(row["basis"] == "refused" for row in rows):
            said.append("Any forecast of bytes takes those threads to go on.")
    elif passing and own["percent_of_threads"].notna().all():
        said.append("Threads of these lengths are forecast to end before that.")
    return " ".join(said)


def _with_reducer(row: Row) -> str:
    return f"with {'the advised ' if row['advised'] else ''}{code(row['reducer'])}"


def _when(row: Row) -> str:
    turn = f"turn {row['turn']:,.0f} {_with_reducer(row)}"
    if row["basis"] == "forecast":
        return f"at about {turn} (a forecast from {plural(row['measured_turns'], 'turn')})"
    how = "the database refused it" if row["basis"] == "refused" else "measured"
    return f"at {turn} ({how})"


def _share(row: Row) -> str:
    percent = row["percent_of_threads"]
    amount = f"under {_LEAST_PERCENT}" if percent < _LEAST_PERCENT else f"{percent:.3g}"
    return f"{amount}% of threads {_with_reducer(row)}"


def _remedy(own: pd.DataFrame) -> str:
    passing = own[own["turn"].notna()].sort_values("turn")
    if passing.empty:
        return ""
    channel = passing["channel"].iloc[0]
    if not is_state(channel.rpartition("/")[2]) or not channel:
        return "Keep large content outside the graph, and pass only its key."
    remedy = f"Trim or summarize {code(channel)}, or keep large content outside the state."
    delta_is_spared = any(
        Reducer.parse(text).is_delta for text in own.loc[own["turn"].isna(), "reducer"]
    )
    return remedy if delta_is_spared else f"{remedy} {DELTA_DELAYS}"
