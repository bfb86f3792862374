"""The rows that a cleanup script leaves of a thread. `backends.sql_cleanup` is its counterpart."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from ckptbench.analysis.store.needs import Needs, needs_of, unfinished, waits_for_human
from ckptbench.analysis.store.thread import Thread, time_in_id
from ckptbench.model.cleanup_policy import BUSY_SECONDS, CleanupPolicy
from ckptbench.model.rows import ERROR, RESUME, Row

Reason = Literal["busy", "doubtful", "paused", "maybe paused"]


class Cleaned(NamedTuple):
    """A cleaned thread is the rows that are left, and why any were spared."""

    rows: Sequence[Row]
    spared: Reason | None = None


class CleanupForecast:
    """A cleanup forecast says what each policy would leave of one thread at one time."""

    def __init__(self, thread: Thread, now: float) -> None:
        self._thread, self._now = thread, now
        self._last = thread.checkpoints[-1].time() if thread.checkpoints else None

    def after(self, policy: CleanupPolicy) -> Cleaned:
        thread = self._thread
        expired, prunes = self._idle_for(policy.retention), self._idle_for(policy.prune_after)
        if not (expired or prunes or (policy.orphans and thread.orphans)):
            return Cleaned(thread.rows)
        if self._is_busy(policy):
            return Cleaned(thread.rows, "busy")
        spared = self._spared_from_retention(policy) if expired else None
        if expired and not spared:
            return Cleaned(())
        if not (prunes or (policy.orphans and thread.orphans)):
            return Cleaned(thread.rows, spared)
        if self._needs.doubtful:
            return Cleaned(thread.rows, spared or "doubtful")
        return Cleaned(self._left(prunes, policy.orphans), spared)

    @cached_property
    def _needs(self) -> Needs:
        return needs_of(self._thread)

    def _idle_for(self, seconds: float | None) -> bool:
        return seconds is not None and self._last is not None and self._last <= self._now - seconds

    def _is_busy(self, policy: CleanupPolicy) -> bool:
        thread, recent = self._thread, self._now - BUSY_SECONDS
        newest = thread.checkpoints[-1].id if thread.checkpoints else ""
        early = {
            row.checkpoint_id
            for row in thread.orphans
            if row.table == "writes" and row.checkpoint_id > newest
        }
        early_write = max((time_in_id(id_) or 0 for id_ in early), default=0)
        if not thread.checkpoints:
            return early_write > recent and (early_write > policy.audited or len(early) == 1)
        if self._last is None or early_write > recent:
            return True
        if self._last <= recent:
            return False
        running = unfinished(thread) and not thread.heads[""].stopped
        return self._last > policy.audited or bool(running)

    def _spared_from_retention(self, policy: CleanupPolicy) -> Reason | None:
        head = self._thread.heads.get("")
        if policy.include_paused:  # One that was resumed may be running now.
            return "busy" if head and head.writes_to(RESUME) and not head.writes_to(ERROR) else None
        waits = waits_for_human(self._thread)
        return "maybe paused" if waits is None else "paused" if waits else None

    def _left(self, prunes: bool, drops_orphans: bool) -> list[Row]:
        thread, needed = self._thread, self._needs.kept
        kept = [c for c in thread.checkpoints if not prunes or (c.namespace, c.id) in needed]
        blobs = {id(blob): blob for each in kept for blob in thread.named_by(each)}
        orphans = [
            row
            for row in thread.orphans
            if not drops_orphans
            or (row.table == "writes" and (row.namespace, row.checkpoint_id) in needed)
        ]
        return [*(row for c in kept for row in (c.row, *c.writes)), *blobs.values(), *orphans]
