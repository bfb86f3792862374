"""Read `--lengths`: a description, or a file as a spreadsheet or psql saves it."""

import csv
import re
from collections import Counter
from pathlib import Path

from ckptbench.analysis.forecast.lengths import Lengths, parse_lengths
from ckptbench.model.case import MAX_TURNS
from ckptbench.support.errors import InputError
from ckptbench.support.files import Header, column_names, find_header, open_text
from ckptbench.support.units import without_grouping

MAX_BYTES = 200_000_000
_THREAD = r"(?:thread|conversation|session|chat)"
_COUNT = re.compile(
    rf"(?:(?:n|num|number|count)[ _]?(?:of[ _])?)?{_THREAD}s|{_THREAD}[ _]?count|freq(?:uency)?"
)
_BARE_COUNT = re.compile(r"count|count\(\*\)|cnt|n")
"""It counts threads, unless each row is one thread. Then it counts something of that thread."""
_THREAD_ID = re.compile(rf"{_THREAD}(?:[ _]?(?:uu)?id)?")
_OTHER_ID = re.compile(r"(?:.*[ _])?id")
_AMOUNT = re.compile(r"\W*\d[\d.,'\s]*(?:[km][a-z]*|%|e[-+]?\d+)?")
# The rule under psql's header, and its footer.
_DECORATION = re.compile(r"[-+|=\s]*|\(\d+ \w+\)")
_TOTALS = ("total", "grand total", "sum", "average", "avg", "mean", "median")


def read_lengths(typed: str) -> Lengths:
    text = typed.strip()
    if Path(text).is_file() or text.lower().endswith((".csv", ".tsv", ".txt")):
        return Lengths.of(read_counts(Path(text)))
    return parse_lengths(text)


def read_counts(file: Path) -> Counter[int]:
    # Only digits and two column names matter, so another encoding's accents do no harm.
    with open_text(file, MAX_BYTES, errors="replace") as stream:
        if (header := find_header(stream, ["turns"])) is None:
            raise InputError(
                f"{file.name} has no `turns` column; it must be a CSV file, saved as UTF-8"
            )
        names, counts = header.names, Counter[int]()
        thread_id = next(filter(_THREAD_ID.fullmatch, names), None)
        threads, unknown = _count_column(names, bool(thread_id), file.name)
        reader = csv.reader(stream, delimiter=header.separator, skipinitialspace=True)
        try:
            for cells in reader:
                where = f"{file.name}, line {len(header.titles) + 1 + reader.line_num}"
                if row := _row(column_names(cells), names, where):
                    _refuse_counts(row, unknown, where)
                    if thread_id and not threads and not row[thread_id]:
                        raise InputError(f"{where}: {thread_id} is empty; remove a row of totals")
                    turns = _number(row, "turns", header, where)
                    counts[turns] += _number(row, threads, header, where) if threads else 1
        except csv.Error as error:
            raise InputError(f"{file.name} is not a CSV file: {error}") from None
    if not any(turns and count for turns, count in counts.items()):
        raise InputError(f"{file.name} has no thread with one turn or more")
    if max(counts) > MAX_TURNS:
        raise InputError(f"{file.name}: {max(counts):,} turns is past the limit of {MAX_TURNS:,}")
    if counts[0]:
        raise InputError(
            f"{file.name} has threads of 0 turns; remove them, and leave them out of "
            "--threads-per-day"
        )
    return +counts


def _count_column(names: list[str], by_thread: bool, file: str) -> tuple[str | None, list[str]]:
    """The column that counts threads or, with none, those that might do so under another name."""
    counting = [name for name in names if _COUNT.fullmatch(name)]
    counting += [name for name in names if _BARE_COUNT.fullmatch(name) and not by_thread]
    if names.count("turns") > 1 or len(counting) > 1:
        raise InputError(f"{file} has two columns of turns, or of threads")
    if counting:
        return counting[0], []
    if by_thread or "id" in names:  # Each row is one thread.
        return None, []
    return None, [name for name in names if name != "turns" and not _OTHER_ID.fullmatch(name)]


def _refuse_counts(row: dict[str, str], unknown: list[str], where: str) -> None:
    """To ignore a column of counts would silently weigh every row alike."""
    for name in unknown:
        if _AMOUNT.fullmatch(row[name]):
            raise InputError(
                f"{where}: if the column {name!r} counts threads, name it `threads`; else remove it"
            )


def _row(cells: list[str], names: list[str], where: str) -> dict[str, str] | None:
    """None for a line that is not data."""
    if _DECORATION.fullmatch("".join(cells)) or cells == names or cells[0].rstrip(":") in _TOTALS:
        return None
    if any(cells[len(names) :]):
        raise InputError(f"{where}: more cells than the header has; is a number split at a comma?")
    return dict.fromkeys(names, "") | dict(zip(names, cells, strict=False))


def _number(row: dict[str, str], column: str, header: Header, where: str) -> int:
    what, text = f"{where}: {column}", row[column].removeprefix("'")
    # Between commas, a comma is no decimal mark.
    marks = "." if header.separator == "," else ".,"
    if re.fullmatch(rf"[1-9]\d{{0,2}}[{marks}]\d{{3}}", text):
        raise InputError(
            f"{what} is {text!r}, which may be decimals or thousands; write plain digits"
        )
    try:
        number = float(without_grouping(text).replace(",", "."))
    except ValueError:
        number = float("nan")
    if number >= 0 and number.is_integer():
        return int(number)
    if not text:
        raise InputError(f"{what} is empty")
    problem = "is negative" if number < 0 else "is not a whole number in plain digits"
    raise InputError(f"{what} {problem} ({text[:30]!r})")
