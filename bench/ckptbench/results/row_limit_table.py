"""The rows of row_limits.csv, which any command that runs an app writes where a limit applies."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ckptbench.results.cells import write_rows
from ckptbench.results.tables import CaseColumns

Basis = Literal["measured", "refused", "forecast", "never", "unknown"]
FEWEST_TURNS = 12
"""For a forecast. In fewer, writes that happen to rise cannot be told from rows that grow."""


@dataclass(frozen=True, kw_only=True)
class RowLimitRow(CaseColumns):
    """A row limit row says when a thread of one case first stores a row that is too large."""

    environment: str
    """The release as it was typed."""
    limit_bytes: int
    """`--row-limit`, or the database's own limit if that is lower."""
    turn: int | None
    """The first turn that stores a row of more logical bytes."""
    basis: Basis
    """How that turn is known: `measured`, `refused` by the database, or a `forecast`. It is `never`
    if no turn is forecast to, and `unknown` if too few turns were measured to tell."""
    channel: str
    """The channel that is most of that row."""
    measured_turns: int
    """The turns of the longest thread that was measured."""
    largest_row_bytes: int
    """The largest row in the measured turns."""
    percent_of_threads: float | None = None
    """Of `size` and `capacity`: the threads of `--lengths` that are forecast to pass the limit."""
    advised: int = 0
    """1 if `size` advises a change to this case's reducer."""


def write_row_limits(rows: Sequence[RowLimitRow], folder: Path) -> None:
    if rows:
        write_rows(rows, RowLimitRow, folder / "row_limits.csv")
