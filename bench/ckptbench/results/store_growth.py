"""The growth.csv of a store: what each turn adds to its mean whole thread."""

from collections.abc import Iterable, Iterator

from ckptbench.backends import disk_model_of
from ckptbench.results.inspect_tables import StoreRow, TurnRow
from ckptbench.results.tables import GrowthRow

STORE_CASE = "store"


def growth_rows(turns: Iterable[TurnRow], store: StoreRow) -> Iterator[GrowthRow]:
    """Each row of the store has an equal share of what the pages add to the stored bytes."""
    marginal = disk_model_of(store.backend).marginal
    per_row = (store.fresh_disk_bytes - store.stored_bytes * marginal) / max(store.rows, 1)
    for turn in turns:
        stored, rows = turn.stored_bytes / turn.threads, turn.rows / turn.threads
        yield GrowthRow(
            STORE_CASE,
            thread=0,
            turn=turn.turn,
            table="",
            namespace="",
            channel="",
            rows=rows,
            logical_bytes=round(turn.logical_bytes / turn.threads),
            stored_bytes=round(stored),
            page_bytes=round(stored * marginal + rows * per_row),
            updates=0,
            snapshots=0,
            steps=0,
            state_bytes=None,
        )
