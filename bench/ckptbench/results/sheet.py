"""A results CSV as it is found, whatever a spreadsheet has done to it."""

import csv
import inspect
import io
import typing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ckptbench.support.errors import InputError
from ckptbench.support.files import Header, find_header, open_text

if TYPE_CHECKING:
    import pandas as pd
    from numpy.typing import NDArray

_KEYWORDS = ("case_id", "status", "metric", "table", "reducer", "durability", "backend")
"""These hold none of a user's text, so a space around a value is not part of it."""
_DECIMAL_COMMA = r"\s*-?\d+,\d+(?:[eE][-+]?\d+)?\s*"


@dataclass(frozen=True)
class Sheet:
    """A sheet is the text of every cell of a results CSV, a user's own columns included."""

    file: Path
    header: Header
    cells: "pd.DataFrame"
    """Columns are numbered as in the header, and rows by their line in the file."""

    def column(self, name: str) -> "pd.Series[str]":
        return self.cells[self.header.names.index(name)]

    def refuse(self, problem: str) -> InputError:
        return _unreadable(self.file, problem)

    def frame(self, record: type) -> "pd.DataFrame":
        """The record's columns, with their types. One that the file lacks has its default."""
        import numpy as np
        import pandas as pd

        hints, names = typing.get_type_hints(record), self.header.names
        texts = dict(zip(names, self.cells.to_numpy(object).T, strict=True))
        columns: dict[str, Any] = {}
        for name, parameter in inspect.signature(record).parameters.items():
            if name in texts:
                values = self._values(name, hints[name], texts[name])
            else:
                values = np.full(len(self.cells), parameter.default, object)
            kind = column_type(hints[name])
            columns[name] = pd.Series(values, dtype=str) if kind is str else values.astype(kind)
        return pd.DataFrame(columns)

    def _values(self, name: str, hint: Any, texts: "NDArray[Any]") -> "NDArray[Any]":
        """In numpy, as pandas takes longer to start an operation than a small table needs."""
        import numpy as np
        import pandas as pd

        # Most values are repeated, so each is read once.
        places, cells = pd.factorize(texts)
        if (kind := column_type(hint)) is str:
            plain = [cell.removeprefix("'") for cell in cells]
            if name in _KEYWORDS:
                plain = [text.strip() for text in plain]
            values, expected = np.array(plain, object), "a known value"
            allowed = typing.get_args(hint)
            wrong = ~np.isin(values, allowed) if allowed else (values == "") & (name == "case_id")
        elif kind is int:
            values, expected = pd.to_numeric(cells, errors="coerce"), "a whole number"
            wrong = ~np.isfinite(values) | (values != np.trunc(values))
        else:
            values, expected = pd.to_numeric(cells, errors="coerce"), "a number"
            wrong = np.isnan(values) & np.array([bool(cell.strip()) for cell in cells], bool)
        if wrong.any():
            row, cell = next(iter(self.column(name)[wrong[places]].items()))
            raise self.refuse(f"in row {row}, {name} is {cell[:30]!r}, not {expected}")
        return values[places]


def column_type(hint: Any) -> type:
    """A number that may be absent is a float."""
    if hint is str or typing.get_origin(hint) is typing.Literal:
        return str
    return int if hint is int else float


def find_table(folder: Path, name: str) -> Path | None:
    """`name`.csv, or the same compressed with gzip."""
    files = (folder / f"{name}.csv", folder / f"{name}.csv.gz")
    return next((file for file in files if file.exists()), None)


def read_sheet(file: Path, record: type) -> Sheet:
    """Without its empty rows, and with decimal points."""
    import pandas as pd

    hints, parameters = typing.get_type_hints(record), inspect.signature(record).parameters
    required = [name for name, p in parameters.items() if p.default is p.empty] or list(hints)
    with open_text(file) as stream:
        if (header := find_header(stream, required)) is None:
            raise _unreadable(file, f"no line names its columns, such as {required[0]}")
        _check(header, required, list(hints), file)
        # A first row of the header's width makes pandas refuse any longer one.
        width = len(header.cells)
        try:
            cells = pd.read_csv(
                io.StringIO(header.separator.join("-" * width) + "\n" + stream.read()),
                sep=header.separator,
                header=None,
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
            ).iloc[1:]
        except pd.errors.ParserError as error:
            raise _unreadable(file, f"below its header, {str(error).strip()}") from None
    cells.index += len(header.titles) + 1
    blank = cells
    for column in cells:
        blank = blank[blank[column].str.strip().eq("")]
        if blank.empty:
            break
    cells = cells.drop(blank.index)
    numeric = [
        index
        for index, name in enumerate(header.names)
        if name in hints and column_type(hints[name]) is not str
    ]
    return Sheet(file, header, _with_points(cells, numeric, header, file))


def _check(header: Header, required: list[str], known: list[str], file: Path) -> None:
    names = header.names
    if missing := [name for name in required if name not in names]:
        raise _unreadable(file, f"it has no column {missing[0]}")
    if repeated := [name for name in known if names.count(name) > 1]:
        raise _unreadable(file, f"it has two columns named {repeated[0]}")
    for number, cells in enumerate(csv.reader(header.titles, delimiter=header.separator), 1):
        if len(cells) == len(names) and 2 * sum(map(bool, cells)) > max(len(required), 4):
            raise _unreadable(file, f"row {number} is data above the header; was that sorted too?")


def _with_points(
    cells: "pd.DataFrame", numeric: list[int], header: Header, file: Path
) -> "pd.DataFrame":
    """Where commas do not part the cells, they may be the decimal mark."""
    if header.separator == "," or not any(cells[at].str.contains(",").any() for at in numeric):
        return cells
    cells = cells.copy()
    for at in numeric:
        if cells[at].str.contains(".", regex=False).any():
            raise _unreadable(
                file,
                "its numbers hold commas and points; save it with no separator of thousands",
            )
    decimals = [cells[at][cells[at].str.fullmatch(_DECIMAL_COMMA)] for at in numeric]
    if all(found.str.fullmatch(r"\s*-?[1-9]\d{0,2},\d{3}\s*").all() for found in decimals):
        raise _unreadable(file, "a comma in its numbers may mark decimals or thousands")
    for found in decimals:
        cells.loc[found.index, found.name] = found.str.replace(",", ".")
    return cells


def _unreadable(file: Path, problem: str) -> InputError:
    return InputError(f"cannot read {file}: {problem}")
