"""Read a run's cases as thread models."""

import math
from typing import Any

import pandas as pd

from ckptbench.analysis.forecast.history import History, Place
from ckptbench.analysis.forecast.thread_model import ThreadModel
from ckptbench.model.reducer import Reducer
from ckptbench.report.naming import NAMING_COLUMNS
from ckptbench.report.run.result import Run
from ckptbench.results.cells import read_frame
from ckptbench.results.sheet import find_table
from ckptbench.results.tables import GrowthRow
from ckptbench.support.errors import InputError

MORE_GROWTH = "more_growth"
"""The table of the further threads that `size` grows beside a run's one. It is like growth.csv."""

_ROUNDING = 1e-3
"""A spreadsheet may have saved fewer digits of a figure."""


def outcomes(run: Run) -> pd.DataFrame:
    """One row of summary.csv for each case: its first failure, or else its longest."""
    by_turns = run.summary.sort_values("turns", kind="stable")
    rows = pd.concat([by_turns[by_turns["status"] != "ok"], by_turns[::-1]])
    rows = rows.drop_duplicates("case_id").sort_index()
    if "api" in run.manifest.settings:
        return rows
    # A case that failed early never learnt that its graph needs the async API.
    is_ok = rows["status"] == "ok"
    known = rows["api"].where(is_ok).groupby(rows["scenario"]).transform("first")
    return rows.assign(api=rows["api"].where(is_ok | known.isna(), known))


def family(case: Any, *without: str) -> tuple[str, ...]:
    """The same for cases that differ only on these axes."""
    axes = (axis for axis in NAMING_COLUMNS if axis not in without and hasattr(case, axis))
    return tuple(str(getattr(case, axis)) for axis in axes)


def thread_models(run: Run) -> list[ThreadModel]:
    """For each case that failed at no length."""
    rows, growth = outcomes(run), run.growth
    cases: list[Any] = list(rows[rows["status"] == "ok"].itertuples())
    if find_table(run.folder, MORE_GROWTH):
        growth = pd.concat([growth, read_frame(run.folder, MORE_GROWTH, GrowthRow)])
    histories = {}
    for case in cases:
        own = growth[growth["case_id"] == case.case_id]
        history = histories[case.case_id] = History.of(own)
        is_whole = len(own) and history.is_complete and history.turns >= case.turns
        first = run.growth[
            (run.growth["case_id"] == case.case_id) & (run.growth["turn"] <= case.turns)
        ]
        adds_up = math.isclose(
            first["logical_bytes"].sum(), case.logical_bytes * case.threads, rel_tol=_ROUNDING
        )
        lacks_pages = pd.notna(case.disk_bytes) and own["rows"][own["page_bytes"].isna()].any()
        if not (is_whole and adds_up) or lacks_pages or _lacks_rows(run, case):
            raise InputError(
                f"rows or cells of the case {case.case_id} are missing from growth.csv, "
                f"channels.csv or samples.csv in {run.folder}, or are there twice"
            )
    return [
        ThreadModel(
            case,
            histories[case.case_id],
            _frequencies(run, case, histories[case.case_id]),
            run.manifest.environments[case.environment].superstep_bound,
            tuple(
                histories[other.case_id]
                for other in cases
                if family(other, "reducer", "durability") == family(case, "reducer", "durability")
            ),
        )
        for case in cases
    ]


def _lacks_rows(run: Run, case: Any) -> bool:
    """Whether the channels or the restores differ from those behind the case's summary."""
    channels, samples = (
        table[(table["case_id"] == case.case_id) & (table["turns"] == case.turns)]
        for table in (run.channels, run.samples)
    )
    adds_up = math.isclose(channels["logical_bytes"].sum(), case.logical_bytes, rel_tol=_ROUNDING)
    return not adds_up or bool((samples["metric"] == "restore").sum() < case.restore_samples)


def _frequencies(run: Run, case: Any, history: History) -> dict[Place, int]:
    own = run.channels[run.channels["case_id"] == case.case_id].dropna(subset="snapshot_frequency")
    found = {("", row["channel"]): int(row["snapshot_frequency"]) for row in own.to_dict("records")}
    # A subgraph that keeps its own state was swapped along with the root.
    if (reducer := Reducer.parse(case.reducer)).is_delta:
        default = run.manifest.environments[case.environment].default_snapshot_frequency
        found |= {
            (namespace, name): reducer.frequency or default or 1
            for namespace, name in history.states
            if namespace and history.places[namespace, name]["updates"].any()
        }
    return found
