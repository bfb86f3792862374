"""Read `--inputs`: one turn a line, and an empty line between threads."""

import json
import re
from pathlib import Path

from ckptbench.model.recording import MAX_TURNS, InputLine
from ckptbench.support.errors import InputError
from ckptbench.support.files import read_lines

_MAX_BYTES = 50_000_000
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*+)"')
"""As a spreadsheet saves a cell that has a comma or a quotation mark."""


def read_inputs(file: Path, turns: int | None) -> list[list[InputLine]]:
    """By thread."""
    threads: list[list[InputLine]] = [[]]
    for number, line in enumerate(read_lines(file, _MAX_BYTES), 1):
        if line.strip():
            threads[-1].append(InputLine(number, _value(line.strip(), f"{file.name}:{number}")))
        elif threads[-1]:
            threads.append([])
    if not (count := sum(map(len, threads))):
        raise InputError(f"{file.name} is empty; write one message on each line")
    if count > MAX_TURNS and not turns:
        raise InputError(
            f"{file.name} has {count:,} inputs, and the limit is {MAX_TURNS:,}; give --turns"
        )
    return [lines for lines in threads if lines]


def _value(line: str, where: str) -> object:
    """A message may well begin with a bracket or a quotation mark, but hardly with a brace."""
    if not line.startswith(("{", "[", '"')):
        return line
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        if cell := _QUOTED_CELL.fullmatch(line):
            return _value(cell[1].replace('""', '"'), where)
        if line.startswith("{") or re.fullmatch(r"\[\s*(\{.*)?", line):
            raise InputError(
                f"{where} is not JSON ({getattr(error, 'msg', 'it is nested too deeply')}). Keep "
                "each input on one line, and put a message that begins so in double quotes"
            ) from None
        return line
