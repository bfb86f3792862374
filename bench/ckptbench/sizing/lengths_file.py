"""Read thread lengths as a spreadsheet or psql saves them."""

import csv
import re
from collections import Counter
from pathlib import Path

from ckptbench.errors import InputError
from ckptbench.files import read_text
from ckptbench.planning.axes import MAX_TURNS

MAX_BYTES = 200_000_000
_TITLE_LINES = 50
_THREADS = ("threads", "count", "thread_count", "thread count", "n_threads", "num_threads")
# The rule under psql's header, and its footer.
_DECORATION = re.compile(r"[-+|=\s]*|\(\d+ \w+\)")
_PLAIN = re.compile(r"(\d+)(?:[.,]0{1,2}|[.,]0{4,})?")
_EXPONENT = re.compile(r"\d(\.\d+)?[eE]\+?\d{1,2}")
_GROUPED = re.compile(r"\d{1,3}([,.' \u00a0\u202f\u2019])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]0+)?")


def read_counts(file: Path) -> Counter[int]:
    # Only digits and two column names matter, so another encoding's accents do no harm.
    lines = read_text(file, MAX_BYTES, errors="replace").splitlines()
    start, separator, header = _header(lines, file.name)
    turns_at = header.index("turns")
    threads_at = next((header.index(name) for name in _THREADS if name in header), None)
    counts = Counter[int]()
    reader = csv.reader(lines[start + 1 :], delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            where = f"{file.name}, line {start + 1 + reader.line_num}"
            cells = [cell.strip() for cell in cells]
            if _DECORATION.fullmatch("".join(cells)) or _names(cells) == header:
                continue
            if cells[0].lower().rstrip(":") in ("total", "grand total", "sum"):
                continue
            if any(cells[len(header) :]):
                raise InputError(
                    f"{where}: more cells than the header has; is a number split at its comma?"
                )
            cells += [""] * len(header)
            turns = _number(cells[turns_at], f"{where}: turns", separator)
            if turns > MAX_TURNS:
                raise InputError(f"{where}: {turns:,} turns is past the limit of {MAX_TURNS:,}")
            counts[turns] += (
                1
                if threads_at is None
                else _number(cells[threads_at], f"{where}: threads", separator)
            )
    except csv.Error as error:
        raise InputError(f"{file.name} is not a CSV file: {error}") from None
    if not any(turns and threads for turns, threads in counts.items()):
        raise InputError(f"{file.name} has no thread with one turn or more")
    if counts[0]:
        raise InputError(
            f"{file.name} has threads of 0 turns; remove them, and leave them out of "
            "--threads-per-day"
        )
    return +counts


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]


def _header(lines: list[str], name: str) -> tuple[int, str, list[str]]:
    for index, line in enumerate(lines[:_TITLE_LINES]):
        for separator in ",;\t|":
            header = _names(
                next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])
            )
            if "turns" not in header:
                continue
            if header.count("turns") > 1 or sum(map(header.count, _THREADS)) > 1:
                raise InputError(f"{name}, line {index + 1}: two columns of turns, or of threads")
            # Ignoring a column of counts would silently weigh every row alike.
            odd = [
                h
                for h in header
                if re.search("thread|count|freq|^n$", h) and not re.search("id\\b", h)
            ]
            if odd and not set(header) & set(_THREADS):
                raise InputError(
                    f"{name}: if the column {odd[0]!r} counts threads, name it `threads`; "
                    "else remove it"
                )
            return index, separator, header
    raise InputError(f"{name} has no `turns` column; it must be a CSV file, saved as UTF-8")


def _number(text: str, what: str, separator: str) -> int:
    text = text.removeprefix("'").removeprefix("+")
    if text.isascii() and len(text) < 30 and (match := _PLAIN.fullmatch(text)):
        return int(match[1])
    if _EXPONENT.fullmatch(text) and float(text).is_integer():
        return int(float(text))
    if len(text) < 30 and (match := _GROUPED.fullmatch(text)):
        digits = re.sub(r"\D", "", re.sub(rf"(?!{re.escape(match[1])})[.,]0+$", "", text))
        # 6.000 may be six or six thousand. Between commas, a comma is no decimal mark.
        decimal = match[1] == "." or (match[1] == "," and separator != ",")
        if not (decimal and re.fullmatch(r"\d+[.,]\d{3}", text)):
            return int(digits)
        raise InputError(
            f"{what} is {text!r}, which may be decimals or thousands; write plain digits"
        )
    problem = (
        "is empty"
        if not text
        else "is negative"
        if text.startswith("-")
        else "is not a whole number"
    )
    raise InputError(f"{what} {problem}" + f" ({text[:30]!r})" * bool(text))
