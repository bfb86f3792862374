"""Write the tables of a forecast."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ckptbench.analysis.forecast.advice import Advice
from ckptbench.analysis.forecast.fleet import Fleet
from ckptbench.analysis.forecast.forecast import Forecast
from ckptbench.backends import backend_named
from ckptbench.model.option import flag
from ckptbench.report.size.advice import advice_row
from ckptbench.report.size.wording import setting_names
from ckptbench.results.cells import as_frame, write_rows
from ckptbench.results.inspect_tables import LengthRow
from ckptbench.results.manifest import Manifest
from ckptbench.results.size_tables import AdviceRow, CourseRow, SizingRow

_OF_THE_APP = ("python", "recording", "profile", "set")
_THREADS_IN_LENGTHS = 1_000_000


def save_forecasts(
    folder: Path, forecasts: Sequence[Forecast], fleet: Fleet, source: Manifest, lengths: str | None
) -> None:
    """`lengths` are as they were typed. Where none were, the store's own are written out."""
    if lengths is None:
        counts = (round(share * _THREADS_IN_LENGTHS) for share in fleet.lengths.shares)
        rows = (LengthRow(turns, count) for turns, count in enumerate(counts, 1) if count)
        write_rows(rows, LengthRow, folder / "lengths.csv")
        lengths = os.path.relpath(folder / "lengths.csv")
    sized = (
        replace(each.row, capacity_command=_capacity_command(each.row, source, lengths))
        for each in forecasts
    )
    write_rows(sized, SizingRow, folder / "sizing.csv")
    write_rows((day for each in forecasts for day in each.course), CourseRow, folder / "course.csv")


def save_advice(
    folder: Path,
    advice: Sequence[Advice],
    forecasts: Sequence[Forecast],
    fleet: Fleet,
    source: Manifest,
) -> None:
    """With each distinct patch."""
    table = as_frame([each.row for each in forecasts], SizingRow)
    settings = dict(zip(table["case_id"], setting_names(table), strict=True))
    files, rows = {"": ""}, []
    for each in advice:
        patch = each.edits.patch if each.edits and each.verdict == "change" else ""
        if patch not in files:
            files[patch] = f"edits-{len(files)}.patch" if len(files) > 1 else "edits.patch"
            (folder / files[patch]).write_text(patch, "utf-8", newline="")
        app = _app(source, each.case.scenario)
        rows.append(advice_row(each, fleet, settings[each.case.case_id], app, files[patch]))
    write_rows(rows, AdviceRow, folder / "advice.csv")


def _app(run: Manifest, scenario: str) -> str:
    """The argument of a run that names one of its scenarios."""
    named = (typed for typed in run.arguments if typed.endswith(scenario))
    return next(named, run.arguments[0] if run.arguments else scenario)


def _capacity_command(row: SizingRow, source: Manifest, lengths: str) -> str:
    """It tests the fleet's peak. A store's app is not known, so that has `APP` to fill in."""
    if not row.peak_turns_per_second or row.backend != backend_named(row.backend).name:
        return ""
    rate = f"{float(f'{row.peak_turns_per_second:.2g}'):f}".rstrip("0").rstrip(".")
    words = ["--rate", rate, "--lengths", lengths, "--backend", row.backend]
    if source.verb == "inspect":
        return shlex.join(["ckptbench", "capacity", "APP", *words])
    words += ["--reducer", row.reducer]
    words += [] if row.durability == "async" else ["--durability", row.durability]
    for name in (name for name in _OF_THE_APP if name in source.settings):
        values = source.settings[name]
        for value in values if isinstance(values, list) else [values]:
            words += [flag(name), value]
    return shlex.join(["ckptbench", "capacity", _app(source, row.scenario), *words])
