"""The rows that a thread would have after a change."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ckptbench.analysis.store.changes import StoreChange
from ckptbench.analysis.store.cleanup_forecast import CleanupForecast
from ckptbench.analysis.store.resizing import CannotTell
from ckptbench.analysis.store.thread import Thread
from ckptbench.analysis.store.what_if_delta import with_delta
from ckptbench.analysis.store.what_if_exit import saved_at_exit
from ckptbench.model.cleanup_policy import Reason
from ckptbench.model.rows import Row


class Outcome(NamedTuple):
    """An outcome is a thread's rows after a change."""

    rows: Sequence[Row]
    untold: str | None
    """Why a part of the change could not be applied."""
    spared: Reason | None


def outcome(change: StoreChange, thread: Thread, reduced: Collection[str], now: float) -> Outcome:
    """The thread is written the new way, and then cleaned. `reduced` channels have a reducer."""
    rows, untold = thread.rows, None

    def so_far() -> Thread:
        return thread if rows is thread.rows else Thread(thread.id, rows, not thread.damaged)

    try:
        if change.reducer and change.reducer.frequency:
            rows = with_delta(thread, reduced, change.reducer.frequency)
        if change.at_exit:
            rows = saved_at_exit(so_far())
    except CannotTell as reason:
        untold = str(reason)
    if not change.cleanup.deletes:
        return Outcome(rows, untold, None)
    cleaned = CleanupForecast(so_far(), now).after(change.cleanup)
    return Outcome(cleaned.rows, untold, cleaned.spared)
