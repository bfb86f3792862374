"""What a cleanup deletes. Its script and its forecast both read this record."""

from dataclasses import dataclass
from typing import Literal

from ckptbench.model.thread_list import ThreadList

BUSY_SECONDS = 3600
"""A thread that was written this recently may have a run under way."""
Reason = Literal["busy", "doubtful", "paused", "maybe paused"]
"""Why a cleanup spares a thread."""


@dataclass(frozen=True)
class CleanupPolicy:
    """A cleanup policy says which rows of a store are deleted."""

    orphans: bool = False
    prune_after: float | None = None
    """The idle seconds after which a thread keeps only what its head needs. Zero for all."""
    retention: float | None = None
    """The idle seconds after which a thread is deleted."""
    include_paused: bool = False
    """Whether retention also deletes threads that wait for a human."""
    audited: float = 0
    """When the store was inspected. What was written since is kept for `BUSY_SECONDS`."""
    keep: int | None = None
    """The last turns that every thread keeps."""
    only: ThreadList | None = None
    excepted: ThreadList | None = None

    @property
    def deletes(self) -> bool:
        return self.orphans or self.deletes_checkpoints

    @property
    def deletes_checkpoints(self) -> bool:
        return (self.keep, self.prune_after, self.retention) != (None, None, None)

    def covers(self, thread: str) -> bool:
        return (self.only is None or thread in self.only) and thread not in (self.excepted or ())
