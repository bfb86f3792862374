"""A forecast's answer and its conditions, in sentences."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from ckptbench.analysis.forecast import quantities
from ckptbench.analysis.forecast.variation import ASSUMED_SPREAD
from ckptbench.backends import backend_named
from ckptbench.model.finding import Finding, code
from ckptbench.report.naming import names, percent
from ckptbench.results.size_tables import AT_LEAST
from ckptbench.support.units import format_bytes, format_number, plural

Row = Mapping[Any, Any]
_WIDE = 1.1
"""A range is called wide if either end is further than this factor from the forecast."""
_FEW_THREADS = 5
_RULE_OF_THREE = 3
"""What N trials never showed has, with 95% confidence, a chance of less than 3 in N."""
_WHY_NO_RANGE = {
    "incomplete": "work was skipped, so no range is given",
    "too_high": "the run wrote far more than the app is known to, so no range is given",
    "unfinished": "even the store's oldest threads still grow, so a range needs `--lengths`",
    "assumed_sizes": "no range, as the sizes are assumed",
    "large_inputs": "its rare large inputs could not be run, so no range is given",
}
UNCAPPED = (
    "`--lengths` has no max, so a few very long threads weigh heavily. Give one if threads have a "
    "limit."
)


def setting_names(table: pd.DataFrame) -> "pd.Series[str]":
    """For each case, the name that it shares with those that get the same advice."""
    return names(table, without=["reducer", "durability"], always=["scenario", "backend"])


def load(settings: Mapping[str, Any]) -> str:
    """As it was read, which shows a slip in typing it."""
    typed = settings["threads_per_day"]
    try:
        rate = float(typed)  # Also a Python number with three decimals, which as text is ambiguous.
    except ValueError:
        rate = quantities.amount(typed, "--threads-per-day")
    days = quantities.retention(settings["retention"], "--retention")
    kept = "forever" if math.isinf(days) else f"{round(days, 2):,.12g} days"
    kept = "1 day" if days == 1 else kept
    rising = f" changing by {settings['growth']}" if "growth" in settings else ""
    return f"{round(rate, 2):,.12g} threads a day{rising}, kept {kept}"


def headline(row: Row, settings: Mapping[str, Any], advice: str) -> Finding:
    backend = backend_named(row["backend"])
    store = backend.title if backend.is_database else code(row["backend"])
    what = f"{code(row['scenario'])} on {store}" if row["durability"] else f"this {store} store"
    how = f" with `{row['reducer']}`" if row["durability"] else ""
    how += f" after {code(settings['what_if'])}" if "what_if" in settings else ""
    horizon: float = row["horizon_days"]
    when = "" if math.isnan(horizon) else f" after {plural(horizon, 'day')}"
    is_logical = math.isnan(row["disk_bytes"])
    unit = " of logical bytes" if is_logical else ""
    bloat = ", bloat included" if row["bloat_bytes"] > 0 else ""
    is_wide = max(row["high"] / row["size"], row["size"] / row["low"]) > _WIDE
    margin = (
        _WHY_NO_RANGE.get(row["doubt"]) or f"{'a wide range: ' if is_wide else ''}{row['range']}"
    )
    at_least = "at least " if row["doubt"] in AT_LEAST else ""
    said = [
        f"At {load(settings)}, {what} is forecast to take {at_least}{format_bytes(row['size'])}"
        f"{unit}{how}{when}{bloat} ({margin})."
    ]
    if row["doubt"] == "large_inputs":
        said.append(
            "For those, `turn_input` must depend on its turn and seed alone, and time must be left."
        )
    if row["extrapolated_share"] > 0:
        said.append(
            f"Of that, {percent(row['extrapolated_share'])} is extrapolated past turn "
            f"{row['measured_turns']:,.0f}, and is less if the growth stops."
        )
    if row["existing_bytes"] > 0:
        said.append(f"The database takes {format_bytes(row['existing_bytes'])} already.")
        if (new := row["disk_bytes"] + row["bloat_bytes"]) < row["existing_bytes"]:
            said.append(f"New threads need only {format_bytes(new)}, but its files do not shrink.")
    if "disk" in settings and not is_logical:
        fills = "never fills" if row["full"] == "never" else f"is full on {row['full']}"
        if at_least:
            fills = "may still fill" if pd.isna(row["disk_full_day"]) else f"is full {row['full']}"
        said.append(f"A disk of {settings['disk']} {fills}.")
    return Finding("forecast", row["setting"], " ".join(said), advice)


def peak(row: Row, settings: Mapping[str, Any]) -> Iterator[Finding]:
    if not pd.isna(row["peak_turns_per_second"]):
        commits = row["peak_commits_per_second"]
        also = "" if pd.isna(commits) else f" ({format_number(commits)} commits)"
        yield Finding(
            "peak_load",
            row["setting"],
            f"At peak, the database must serve {format_number(row['peak_turns_per_second'])} turns "
            f"a second{also}, if peak traffic "
            f"is {settings.get('peak', 3)} times the average.",
            row["capacity_command"] and f"Run {code(row['capacity_command'])} to test it.",
        )


def basis(row: Row) -> Iterator[Finding]:
    """What the range rests on, and what it cannot know."""
    if pd.isna(row["turns_run"]) or pd.isna(row["threads_run"]):
        return
    text = f"The forecast rests on {plural(row['threads_run'], 'thread')}"
    rarity = max(row["turns_run"] // _RULE_OF_THREE, 1)
    yield Finding(
        "basis",
        row["setting"],
        f"{text} and {plural(row['turns_run'], 'turn')}. An event rarer than 1 turn in "
        f"{rarity:,.0f}, such as a large result of a tool, may have gone unseen.",
    )


def thin_basis(row: Row) -> Iterator[str]:
    """A note, where the forecast rests on little."""
    if pd.isna(row["turns_run"]) or pd.isna(row["threads_run"]):
        return
    text = f"The forecast rests on {plural(row['threads_run'], 'thread')}"
    if "recording=" in row["params"]:
        turns = plural(row["turns_run"], "recorded turn")
        yield f"{text} of {turns} in all. Record more to narrow it."
    elif row["threads_run"] == 1 and not row["doubt"]:
        yield f"{text}, so conversations are assumed to vary by {percent(ASSUMED_SPREAD)}."
    elif row["threads_run"] < _FEW_THREADS:
        yield f"{text}, which is few."
