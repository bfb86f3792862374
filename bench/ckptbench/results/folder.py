"""Make a results folder, and add to it so that its CSVs are whole at every moment."""

import contextlib
import csv
import itertools
import os
import threading
from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from ckptbench.results.cells import as_csv, columns, named_cells, table_file, without_secrets
from ckptbench.results.manifest import read_manifest
from ckptbench.results.sheet import Sheet, find_table, read_sheet
from ckptbench.results.tables import TABLES, Measurement
from ckptbench.support.errors import InputError

HOME = Path("results")


def require_unused(out: str | Path | None) -> None:
    folder = Path(out or "")
    if out and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        is_run = (folder / "summary.csv").exists()
        remedy = ", or add --resume to finish that run" if is_run else ""
        raise InputError(f"{out} is in use, and is never overwritten; choose another --out{remedy}")


def new_folder(out: str | Path | None, verb: str) -> Path:
    require_unused(out)
    stem = f"{verb}-{datetime.now():%Y%m%d-%H%M%S}"
    numbered = (HOME / (stem if n == 1 else f"{stem}-{n}") for n in itertools.count(1))
    try:
        for folder in [Path(out)] if out else numbered:
            with contextlib.suppress(FileExistsError):
                folder.mkdir(parents=True, exist_ok=bool(out))
                return folder
    except OSError as error:
        raise InputError(f"cannot make {error.filename}: {error.strerror}") from None
    raise InputError(f"cannot make {out}: a file is in the way")


class Tables:
    """The tables are the CSVs of one results folder that each case adds its rows to."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._files = {name: folder / f"{name}.csv" for name in TABLES}
        self._columns = {name: columns(record) for name, record in TABLES.items()}
        self._notes: dict[tuple[str, str], dict[int, str]] = {}
        """A user's own cells in the rows of summary.csv that are being measured again."""
        self._lock = threading.Lock()

    def keep(self, cases: Collection[str]) -> None:
        """Leave only these cases' rows. No table is changed unless all of them can be read."""
        found = {name: self._kept(name, cases) for name in TABLES}
        for name, sheet in found.items():
            draft = self._files[name].with_suffix(".part")
            with draft.open("w", encoding="utf-8", newline="") as out:
                if sheet is None:
                    out.write(as_csv([self._columns[name]]))
                else:
                    self._columns[name] = sheet.header.names
                    titles = csv.reader(sheet.header.titles, delimiter=sheet.header.separator)
                    rows = sheet.cells.itertuples(index=False)
                    csv.writer(out).writerows(itertools.chain(titles, [sheet.header.cells], rows))
            draft.replace(self._files[name])

    def _kept(self, name: str, cases: Collection[str]) -> Sheet | None:
        # A run that has finished no case may not have made its tables yet.
        if (file := (table_file if cases else find_table)(self._folder, name)) is None:
            return None
        sheet, planned = read_sheet(file, TABLES[name]), read_manifest(self._folder).cases
        ids = sheet.column("case_id").str.strip()
        for row, case in ids[~ids.isin(planned)].items():
            # A run that was killed may have written the start of its last row.
            if not (row == ids.index[-1] and case and any(p.startswith(case) for p in planned)):
                raise sheet.refuse(f"row {row} is of no case of this run")
        if name == "summary":
            own = [at for at, c in enumerate(sheet.header.names) if c not in self._columns[name]]
            for row, case in ids[~ids.isin(list(cases))].items():
                cells = sheet.cells.loc[[row]].iloc[0]
                turns = cells[sheet.header.names.index("turns")].strip()
                self._notes[case, turns] = {at: cells[at] for at in own}
        kept = replace(sheet, cells=sheet.cells[ids.isin(list(cases))])
        kept.frame(TABLES[name])  # It refuses a cell that cannot be read.
        return kept

    def _cells(self, name: str, record: object) -> list[object]:
        row = named_cells(record)
        notes = (
            self._notes.get((row["case_id"], str(row["turns"])), {}) if name == "summary" else {}
        )
        return [row.get(column, notes.get(at)) for at, column in enumerate(self._columns[name])]

    def add(self, measurement: Measurement) -> None:
        """All of a case's rows or, if the disk is full, none. Each goes by its file's header."""
        with self._lock:
            sizes = {file: file.stat().st_size for file in self._files.values()}
            try:
                for name, file in self._files.items():
                    rows = (self._cells(name, row) for row in getattr(measurement, name))
                    text = as_csv(without_secrets(rows, self._columns[name]))
                    with file.open("a", encoding="utf-8", errors="replace", newline="") as out:
                        out.write(text)
            except OSError:
                for file, size in sizes.items():
                    os.truncate(file, size)
                raise


@contextlib.contextmanager
def writing(folder: Path) -> Iterator[Tables]:
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"another run is writing to {folder}") from None
    try:
        yield Tables(folder)
    finally:
        Path(lock.lock_file).unlink()
        lock.release()
