"""Records as CSV text, and back as data frames."""

import csv
import functools
import io
import typing
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ckptbench.results.sheet import column_type, find_table, read_sheet
from ckptbench.support.errors import InputError
from ckptbench.support.files import write_whole
from ckptbench.support.masking import mask

if TYPE_CHECKING:
    import pandas as pd

# A spreadsheet would run a cell that starts with one of these; an apostrophe keeps it text.
_ACTIVE = ("=", "+", "-", "@", "\t", "\r", "'")
_NAME_COLUMNS = {
    "case_id", "scenario", "reducer", "durability", "backend", "serde", "api", "compression",
    "table", "namespace", "channel", "broken_channels", "node", "name", "size", "source", "kind",
    "check", "metric", "method", "cause", "limit", "outcome", "side", "verdict", "path", "patch",
    "status", "old_status", "new_status", "state_digest", "machine", "nodes", "basis",
}  # fmt: skip
"""Rows are grouped and joined by these, so they are never masked, even if a password equals one."""
_OPTIONAL_TABLES = (
    "coverage",
    "skipped",
    "nodes",
    "sizes",
    "caveats",
    "course",
    "groups",
    "causes",
    "classes",
    "deletions",
    "cleanup",
    "row_limits",
)
"""A folder that lacks one of these has no such rows, or was written before the table existed."""


def columns(record: type) -> list[str]:
    return list(typing.get_type_hints(record))


def as_csv(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def without_secrets(rows: Iterable[Iterable[Any]], names: Sequence[str]) -> Iterator[list[Any]]:
    """`names` are those of the rows' columns."""
    masked = functools.cache(mask)  # Most texts are repeated in every row.
    for row in rows:
        yield [
            masked(value) if isinstance(value, str) and name not in _NAME_COLUMNS else value
            for name, value in zip(names, row, strict=True)
        ]


def _values(row: Any) -> Sequence[Any]:
    """Of a dataclass, a named tuple or a list."""
    return row if isinstance(row, Sequence) else list(vars(row).values())


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if value.startswith(_ACTIVE) else value
    if isinstance(value, float):
        return "" if value != value else int(value) if value.is_integer() else round(value, 4)
    return value


def write_rows(rows: Iterable[Any], record: type, file: Path) -> None:
    names = columns(record)
    text = as_csv([names, *without_secrets(map(_values, rows), names)])
    write_whole(file, text.encode(errors="replace"))


def named_cells(row: Any) -> dict[str, Any]:
    """A dataclass or a named tuple, by column."""
    return dict(row._asdict() if isinstance(row, tuple) else vars(row))  # type: ignore[attr-defined]


def as_frame(rows: Iterable[Any], record: type) -> "pd.DataFrame":
    import pandas as pd

    values = list(map(_values, rows))
    kinds = {name: column_type(hint) for name, hint in typing.get_type_hints(record).items()}
    typed = {name: kind for name, kind in kinds.items() if kind is float or not values}
    return pd.DataFrame(values, columns=columns(record)).astype(typed)


def table_file(folder: Path, name: str) -> Path | None:
    """None for an optional table that the folder lacks. Any other that is missing is refused."""
    if (file := find_table(folder, name)) or name in _OPTIONAL_TABLES:
        return file
    raise InputError(f"{folder} has no {name}.csv")


def read_frame(folder: Path, name: str, record: type) -> "pd.DataFrame":
    """The record's columns of `name`.csv, found by their names."""
    file = table_file(folder, name)
    return read_sheet(file, record).frame(record) if file else as_frame([], record)
