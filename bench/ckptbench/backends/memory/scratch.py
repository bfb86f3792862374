"""The store of a saver whose rows the worker counts."""

import os
from collections.abc import Iterable, Sequence

from ckptbench.backends.scratch import Scratch, ScratchStores, TurnRow
from ckptbench.model.case import Case
from ckptbench.model.jobs import Address
from ckptbench.model.rows import Row, logical_bytes


class CountedScratch(Scratch):
    """A counted scratch store is the rows that the worker has reported."""

    address = Address()
    tables = ("checkpoints", "blobs", "writes")

    def __init__(self) -> None:
        super().__init__()
        self._rows: list[TurnRow] = []
        self._turns = self._given = self._used = 0

    def count(self, written: Sequence[Row], dropped: Sequence[Row]) -> None:
        self._rows += [(self._turns, row) for row in written]
        self._used += logical_bytes(written) - logical_bytes(dropped)

    def end_turn(self) -> int:
        self._turns += 1
        return self._used

    def used_bytes(self) -> int:
        return self._used

    def new_rows(self) -> Iterable[TurnRow]:
        first, self._given = self._given, len(self._rows)
        return self._rows[first:]

    def all_rows(self) -> Iterable[Row]:
        return [row for _, row in self._rows]

    def payloads(self, rows: Sequence[Row]) -> Iterable[bytes]:
        """Their payloads come with each turn, and are not kept here."""
        return [b""] * len(rows)

    def room(self) -> int:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2 - self._used


class Stores(ScratchStores):
    """These stores need no files and no server."""

    def open(self, case: Case | None = None) -> Scratch:
        return CountedScratch()


class FactoryStores(Stores):
    """Nothing is known of whether two savers of a factory share a store, or empty each other's."""

    given = one_at_a_time = True
