"""What an audit asks of a store, and all that it read there."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ckptbench.analysis.store.accounting.sampling import Breakdowns
from ckptbench.analysis.store.changes import StoreChange
from ckptbench.analysis.store.channels import ChannelTraits
from ckptbench.analysis.store.totals import CleanupKind, StoreTotals
from ckptbench.backends.reader import TableSize
from ckptbench.model.cleanup_policy import CleanupPolicy
from ckptbench.model.profile import Profile
from ckptbench.model.rows import Row
from ckptbench.support.units import DAY

IDLE_DAYS, KEPT_TURNS = 30, 20


@dataclass(frozen=True)
class Questions:
    """Questions are what an audit asks of each thread, and what it knows beforehand."""

    changes: Sequence[StoreChange]
    group_keys: Sequence[str]
    now: float
    known: ChannelTraits = field(default_factory=ChannelTraits)

    @cached_property
    def remedies(self) -> dict[CleanupKind, CleanupPolicy]:
        """The usual cleanups, which every audit sizes."""
        return {
            "history": CleanupPolicy(prune_after=0, audited=self.now),
            "old turns": CleanupPolicy(keep=KEPT_TURNS, audited=self.now),
            "idle": CleanupPolicy(retention=IDLE_DAYS * DAY, audited=self.now),
            "orphans": CleanupPolicy(orphans=True, audited=self.now),
        }


class Learnt(NamedTuple):
    """What was learnt is a profile, if the store gave one, and a note on how or why not."""

    profile: Profile | None
    note: str


class Scan(NamedTuple):
    """A scan is all that was read from a store."""

    name: str
    backend: str
    totals: StoreTotals
    questions: Questions
    shown_rows: Sequence[Row]
    breakdowns: Breakdowns
    table_sizes: Sequence[TableSize] = ()
    other_tables: Sequence[TableSize] = ()
    learnt: Learnt = Learnt(None, "")
    thread_ids: frozenset[str] = frozenset()
    """Also of those that a sample did not read. Empty where one thread is shown."""
    own_retention: str | None = None
    expiry_seconds: float | None = None
    """The age at which the database itself deletes each row, if it does."""
