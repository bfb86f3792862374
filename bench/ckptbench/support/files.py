"""Read a text file or a table as a user saves it, and replace a file in one step."""

import contextlib
import csv
import gzip
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from ckptbench.support.errors import InputError
from ckptbench.support.units import format_bytes

_TITLE_LINES = 50
_LONGEST_HEADER = 100_000


@dataclass(frozen=True)
class Header:
    """A header is the line of a table that names its columns, with what stands above it."""

    cells: list[str]
    separator: str
    titles: list[str]
    """The lines above it."""

    @property
    def names(self) -> list[str]:
        return column_names(self.cells)


def column_names(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]


@contextlib.contextmanager
def open_text(file: Path, limit: int | None = None, errors: str = "strict") -> Iterator[TextIO]:
    """A file with no limit on its size may be compressed with gzip."""
    opener = gzip.open if file.suffix == ".gz" and limit is None else open
    try:
        if limit is not None and file.stat().st_size > limit:
            raise InputError(f"{file.name} is past the limit of {format_bytes(limit)}")
        with opener(file, "rt", encoding="utf-8-sig", errors=errors) as stream:
            yield stream
    except (OSError, EOFError) as error:
        raise InputError(f"cannot read {file}: {getattr(error, 'strerror', '') or error}") from None
    except UnicodeError:
        raise _not_utf8(file) from None


def read_text(file: Path, limit: int) -> str:
    with open_text(file, limit) as stream:
        return stream.read()


def read_lines(file: Path, limit: int) -> list[str]:
    if "\0" in (text := read_text(file, limit)):  # UTF-16 without its mark decodes as UTF-8.
        raise _not_utf8(file)
    return text.split("\n")


def _not_utf8(file: Path) -> InputError:
    return InputError(f"{file.name} is not UTF-8 text; save it as UTF-8")


def find_header(stream: TextIO, columns: Collection[str]) -> Header | None:
    """Read up to the first line that names most of these columns, and no further."""
    titles: list[str] = []
    while len(titles) < _TITLE_LINES and (line := stream.readline(_LONGEST_HEADER)):
        for separator in ",;\t|":
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if 2 * len(set(column_names(cells)) & set(columns)) > len(columns):
                return Header(cells, separator, titles)
        titles.append(line)
    return None


def write_whole(file: Path, content: bytes) -> None:
    """A reader, or a run that is killed, finds the old content or the new, and never a part."""
    draft = file.with_suffix(".part")
    draft.write_bytes(content)
    draft.replace(file)
