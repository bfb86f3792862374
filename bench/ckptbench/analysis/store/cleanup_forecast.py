"""The rows that a cleanup script leaves of a thread. `backends.sql_cleanup` is its counterpart."""

from collections.abc import Sequence
from typing import NamedTuple

from ckptbench.analysis.store.needs import Needs, saver_prune_keeps
from ckptbench.analysis.store.pauses import unfinished, waits_for_human
from ckptbench.analysis.store.thread import Checkpoint, Thread, time_in_id
from ckptbench.model.cleanup_policy import BUSY_SECONDS, CleanupPolicy, Reason
from ckptbench.model.rows import Row


class Cleaned(NamedTuple):
    """A cleaned thread is the rows that are left, and why any were spared."""

    rows: Sequence[Row]
    spared: Reason | None = None


class CleanupForecast:
    """A cleanup forecast says what each policy would leave of one thread at one time."""

    def __init__(self, thread: Thread, now: float) -> None:
        self._thread, self._now, self._needs = thread, now, Needs(thread)
        self._last = thread.checkpoints[-1].time() if thread.checkpoints else None

    def after(self, policy: CleanupPolicy) -> Cleaned:
        thread, recent = self._thread, max(self._now - BUSY_SECONDS, policy.audited)
        if not policy.covers(thread.id):
            return Cleaned(thread.rows)
        expired, kept = self._idle_for(policy.retention), thread.checkpoints
        if policy.prune_after == 0 or self._idle_for(policy.prune_after):
            kept = self._needs.kept(None, recent)
        elif policy.keep is not None and len(thread.root) > policy.keep:
            kept = self._needs.kept(policy.keep, recent)
        loses_rows = len(kept) < len(thread.checkpoints) or (policy.orphans and thread.orphans)
        if not (expired or loses_rows):
            return Cleaned(thread.rows)
        if self._awaits_checkpoint(recent):
            return Cleaned(thread.rows, "busy")
        spared = self._spared_from_retention(policy, recent) if expired else None
        if expired and not spared:
            return Cleaned(())
        if not loses_rows:
            return Cleaned(thread.rows, spared)
        if self._needs.doubtful:
            return Cleaned(thread.rows, spared or "doubtful")
        orphans = self._orphans_in_use(recent) if policy.orphans else thread.orphans
        return Cleaned([*self._rows_of(kept), *orphans], spared)

    def after_saver_prune(self) -> list[Row]:
        return [*self._rows_of(saver_prune_keeps(self._thread)), *self._thread.orphans]

    def _idle_for(self, seconds: float | None) -> bool:
        return seconds is not None and self._last is not None and self._last <= self._now - seconds

    def _awaits_checkpoint(self, recent: float) -> bool:
        """A step's writes can be saved before their checkpoint is."""
        thread = self._thread
        newest = thread.checkpoints[-1].id if thread.checkpoints else ""
        early = {
            row.checkpoint_id
            for row in thread.orphans
            if row.table == "writes" and row.checkpoint_id > newest
        }
        early_write = max((time_in_id(id_) or 0 for id_ in early), default=0)
        within_hour = early_write > self._now - BUSY_SECONDS
        if not thread.checkpoints:
            return within_hour and (early_write > recent or len(early) == 1)
        return self._last is None or within_hour

    def _spared_from_retention(self, policy: CleanupPolicy, recent: float) -> Reason | None:
        thread, last = self._thread, self._last or 0
        if last > self._now - BUSY_SECONDS and (
            last > recent or (unfinished(thread) and not thread.heads[""].stopped)
        ):
            return "busy"
        waits = False if policy.include_paused else waits_for_human(thread)
        return "maybe paused" if waits is None else "paused" if waits else None

    def _orphans_in_use(self, recent: float) -> list[Row]:
        parents = self._needs.parents_read()
        return [
            row
            for row in self._thread.orphans
            if row.table == "writes"
            and (
                (row.namespace, row.checkpoint_id) in parents
                or (time_in_id(row.checkpoint_id) or 0) > recent
            )
        ]

    def _rows_of(self, kept: Sequence[Checkpoint]) -> list[Row]:
        thread = self._thread
        if len(kept) == len(thread.checkpoints):
            return [row for each in kept for row in (each.row, *each.writes, *each.blobs)]
        blobs = {id(blob): blob for each in kept for blob in thread.named_by(each)}
        return [*(row for each in kept for row in (each.row, *each.writes)), *blobs.values()]
