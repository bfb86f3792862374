"""A folder of `run` as typed rows, with the further tables that `size` keeps in its own."""

import math
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any, get_type_hints

from ckptbench.results.cells import read_frame, write_rows
from ckptbench.results.folder import writing
from ckptbench.results.manifest import Manifest
from ckptbench.results.sheet import find_table
from ckptbench.results.size_tables import GrownRun, LargeInputRow
from ckptbench.results.tables import TABLES, WITH_FIGURES, GrowthRow, Measurement
from ckptbench.support.errors import InputError

_ROUNDING = 1e-3
"""A spreadsheet may have saved fewer digits of a figure."""


def write_grown_run(run: GrownRun, folder: Path) -> None:
    """growth.csv has the threads that summary.csv speaks of, and more_growth.csv the others."""
    folder.mkdir(parents=True)
    further: list[GrowthRow] = []
    with writing(folder) as tables:
        tables.keep(())
        run.manifest.write(folder)
        for found in run.measurements:
            threads = found.summary[0].threads
            tables.add(replace(found, growth=[row for row in found.growth if row.thread < threads]))
            further += [row for row in found.growth if row.thread >= threads]
    write_rows(further, GrowthRow, folder / "more_growth.csv")
    write_rows(run.large_inputs, LargeInputRow, folder / "large_inputs.csv")


def read_grown_run(folder: Path, manifest: Manifest) -> GrownRun:
    """In the order of the grid. It refuses a case whose tables were filtered."""
    if not manifest.cases:
        raise InputError(f"{folder} was written by `{manifest.verb}`, and holds no measured cases")
    tables: dict[str, list[Any]] = {name: _rows(folder, name, TABLES[name]) for name in TABLES}
    tables["growth"] += _further_rows(folder, "more_growth", GrowthRow)
    tables["summary"].sort(key=lambda row: row.turns)
    by_case = defaultdict[str, Measurement](Measurement)
    for name, rows in tables.items():
        for row in rows:
            getattr(by_case[row.case_id], name).append(row)
    if not (found := [by_case[case] for case in manifest.cases if by_case[case].summary]):
        raise InputError(f"{folder} holds no finished case; `ckptbench run --resume` finishes it")
    for each in found:
        if all(row.status in WITH_FIGURES for row in each.summary) and not _is_whole(each):
            raise InputError(
                f"rows or cells of the case {each.summary[0].case_id} are missing from growth.csv, "
                f"channels.csv or samples.csv in {folder}, or are there twice"
            )
    return GrownRun(manifest, found, _further_rows(folder, "large_inputs", LargeInputRow))


def _rows(folder: Path, name: str, record: type) -> list[Any]:
    frame = read_frame(folder, name, record)
    whole = [column for column, hint in get_type_hints(record).items() if hint == int | None]
    frame[whole] = frame[whole].round().astype("Int64")
    cells = frame.astype(object).where(frame.notna(), None)
    return [
        record(**dict(zip(map(str, cells), row, strict=True))) for row in cells.to_numpy().tolist()
    ]


def _further_rows(folder: Path, name: str, record: type) -> list[Any]:
    return _rows(folder, name, record) if find_table(folder, name) else []


def _is_whole(found: Measurement) -> bool:
    """Whether its other tables hold all that is behind its last row of summary.csv."""
    case, played = found.summary[-1], {(row.thread, row.turn) for row in found.growth}
    own = [row for row in found.growth if row.thread < case.threads and row.turn <= case.turns]
    totals = (
        sum(row.logical_bytes for row in own) / case.threads,
        sum(row.logical_bytes for row in found.channels if row.turns == case.turns),
    )
    restores = sum(row.metric == "restore" and row.turns == case.turns for row in found.samples)
    return (
        all(turn == 1 or (thread, turn - 1) in played for thread, turn in played)
        and all(math.isclose(total, case.logical_bytes or 0, rel_tol=_ROUNDING) for total in totals)
        and (case.disk_bytes is None or all(row.page_bytes for row in found.growth if row.rows))
        and restores >= (case.restore_samples or 0)
    )
