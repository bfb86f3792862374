"""Make a results folder, and add to it so that its CSVs are whole at every moment."""

import contextlib
import csv
import itertools
import os
import threading
from collections.abc import Collection, Iterator
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from ckptbench.errors import InputError
from ckptbench.results.cells import as_csv, columns
from ckptbench.results.tables import TABLES, Measurement

HOME = Path("results")


def require_unused(out: str | Path | None) -> None:
    folder = Path(out or "")
    if out and folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        remedy = ", or add --resume to finish that run" * (folder / "summary.csv").exists()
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
    def __init__(self, folder: Path) -> None:
        self._files = {name: folder / f"{name}.csv" for name in TABLES}
        self._lock = threading.Lock()

    def keep(self, cases: Collection[str]) -> None:
        """Start each table anew, with only the rows that these cases already have in it."""
        for name, file in self._files.items():
            draft = file.with_suffix(".part")
            with draft.open("w", encoding="utf-8", newline="") as out:
                out.write(as_csv([columns(TABLES[name])]))
                if cases:
                    with file.open(encoding="utf-8", newline="") as old:
                        csv.writer(out).writerows(r for r in csv.reader(old) if r and r[0] in cases)
            draft.replace(file)

    def add(self, measurement: Measurement) -> None:
        """All of a case's rows or, if the disk is full, none."""
        with self._lock:
            sizes = {file: file.stat().st_size for file in self._files.values()}
            try:
                for name, file in self._files.items():
                    with file.open("a", encoding="utf-8", errors="replace", newline="") as out:
                        out.write(as_csv(getattr(measurement, name)))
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
