"""Grow one set of threads once, measuring as they pass each turn count."""

import contextlib
import functools
import itertools
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from ckptbench.backends import backend_named
from ckptbench.engine import remote
from ckptbench.engine.context import RunContext
from ckptbench.engine.measuring.case_record import CaseRecord
from ckptbench.engine.measuring.contention import watching_cpu
from ckptbench.engine.measuring.deletion import measure_deletion
from ckptbench.engine.measuring.limits import out_of_reach
from ckptbench.engine.measuring.pairing import Meeting
from ckptbench.engine.measuring.places import Place
from ckptbench.engine.measuring.schedule import Step, Window
from ckptbench.engine.workers import Worker
from ckptbench.model.jobs import Job
from ckptbench.model.observations import Turn
from ckptbench.results.tables import RetentionRow
from ckptbench.support.errors import Failure, SharingUnsafe, ShortcutUnsafe

_WARM_UP_READS = 3
_GRACE_SECONDS, _GRACE_TURNS = 10, 3
"""A deadline ends a turn once it has taken so long, and so many times the longest before it."""


@dataclass(frozen=True)
class Surroundings:
    """A case's surroundings are what it shares with the other cases on its machine."""

    context: RunContext
    place: Place
    worked: Callable[[float, int], None]
    """Told of each turn: the share of the work that is done, and the turn's number."""
    meeting: Callable[[int], contextlib.AbstractContextManager[Meeting]]


class Attempt:
    """An attempt is one run of a graph in one worker, into a scratch store for each record.

    The records' cases differ only in where they are stored.
    """

    _worker: Worker
    _session: "remote.session.Session"

    def __init__(self, records: Sequence[CaseRecord], surroundings: Surroundings) -> None:
        self._records, self._spec = records, records[0].spec
        self._surroundings, self._place = surroundings, surroundings.place
        self._launcher = surroundings.context.launchers[self._spec.case.environment]
        self._is_database = backend_named(self._spec.case.backend).is_database
        self.turn = 0
        """The number of the turn that was last begun."""
        self._timed_positions = 0
        self._longest_turn_seconds = 0.0
        self._timed_reads: dict[tuple[int, Window], slice] = {}
        self._reached = [0] * self._spec.case.threads

    def run(self) -> None:
        with self._stores_and_worker(self._records):
            self._open()
            stopped = self._grow()
            self._verify()
            for record in self._records if self._spec.is_accounted else ():
                self._place.give_way()
                record.account()
            if self._spec.deletion and not stopped:
                self._delete(self._spec.deletion)
            self._session.close()
        for record in self._records if "memory" in self._spec.measures else ():
            with self._stores_and_worker([record]):
                self._measure_memory(record)
        if stopped:
            raise stopped

    @contextlib.contextmanager
    def _stores_and_worker(self, records: Sequence[CaseRecord]) -> Iterator[None]:
        sources = [self._surroundings.context.stores(r.spec.case.backend) for r in records]
        with contextlib.ExitStack() as stack:
            with self._place.idle():  # A given server is lent to one case at a time.
                for stores in sources:
                    stack.enter_context(stores.lease())
            for record, stores in zip(records, sources, strict=True):
                record.store = stack.enter_context(stores.open(record.spec.case))
                self._place.give_way()
            self._worker = stack.enter_context(self._launcher.worker(self._spec.seconds))
            stack.enter_context(self._place.holding(self._processes(records)))
            yield

    def _processes(self, records: Sequence[CaseRecord]) -> list[int] | None:
        """Those that do the cases' work. None if a server that is not theirs alone does some."""
        found = [self._worker.process_id]
        for record in records:
            case = record.spec.case
            if server := record.store.server_process:
                found.append(server)
            elif backend_named(case.backend).has_server or case.factory:
                return None
        return None if self._spec.case.workload.allow_network else found

    def _open(self) -> None:
        key, shortcuts = os.urandom(16), self._spec.shortcuts
        self._jobs = [
            Job(r.spec.case, r.store.address, shortcuts, key, r.spec.only_sizes)
            for r in self._records
        ]
        for record in self._records:
            record.store.delay(not shortcuts)
        self._session = self._worker.keep(remote.session.Session, *self._jobs)
        self._process_id = self._session.process_id()
        for record in self._records:
            record.begin()

    def _grow(self) -> Failure | None:
        """Gives the reason, if it stops early in good order."""
        spec, effort, total = self._spec, 0.0, self._spec.total_effort
        start = time.monotonic()
        seconds = min(spec.grow_seconds or math.inf, (spec.deadline or math.inf) - start)
        steps = spec.steps(len(self._records))
        for step, following in itertools.pairwise(itertools.chain(steps, [None])):
            assert step is not None
            self.turn = step.turn
            for record in self._records:
                if over := record.limit.before(step.turn, record.store.room()):
                    if len(self._records) > 1:
                        raise SharingUnsafe("the other stores may have room to go on")
                    return over
            if step.timed_store is None:
                with self._within_deadline(step):
                    turn = self._session.advance(step.thread, following and following.timed_store)
                    self._note(step, turn)
            if step.timed:
                self._time(step)
            self._place.give_way()
            effort += spec.effort(step.turn) - spec.effort(step.turn - 1)
            time_used = min((time.monotonic() - start) / seconds, 1) if seconds > 0 else 1
            self._surroundings.worked(max(effort / total, time_used), step.turn)
            stop = out_of_reach(self._records[0].attribution, step.turn, spec.case.turns)
            if spec.lengths and (step.completes or stop or time_used == 1):
                self._read(max(self._reached))
                return stop
            if step.completes:
                self._read(step.turn)
            if stop:
                return stop
        return None

    @contextlib.contextmanager
    def _within_deadline(self, step: Step) -> Iterator[None]:
        """For one turn. Ending it loses the case, so an ordinary one may finish late."""
        start = time.monotonic()
        grace = max(_GRACE_SECONDS, _GRACE_TURNS * self._longest_turn_seconds)
        moment = max(self._spec.deadline or math.inf, start + grace)
        detail = f"turn {step.turn:,} was still running when the time was over; see --measure-for"
        with self._worker.until(moment, Failure("timeout", detail)):
            yield
        self._longest_turn_seconds = max(self._longest_turn_seconds, time.monotonic() - start)

    def _note(self, step: Step, turn: Turn) -> None:
        self._reached[step.thread] = step.turn
        for record in self._records:
            record.note(step, turn)

    def _time(self, step: Step) -> None:
        """The turn, if one store is due to time it, and then restores from every store."""
        windows = [w for w in self._spec.windows if step.turn in w.positions]
        self._prepare_timing(step, [w for w in windows if step.turn == w.positions[0]])
        place, stores = self._place, range(len(self._records))
        is_beside = place.has_own_cores
        with place.idle(), self._surroundings.meeting(self._timed_positions) as meeting:
            if step.timed_store is not None or not is_beside:
                with place.alone(), self._delayed():
                    self._time_turn(step, windows, meeting.met)
                    for store in () if is_beside else stores:
                        self._time_restores(step, store, windows, meeting.met)
        for store in stores if is_beside else ():
            place.give_way()
            self._time_restores(step, store, windows, meeting.met)
        self._timed_positions += 1

    def _time_turn(self, step: Step, windows: Sequence[Window], paired: bool) -> None:
        if (store := step.timed_store) is None:
            return
        with self._within_deadline(step), watching_cpu(self._process_id) as cpu:
            turn, timing = self._session.time_turn(step.thread, store)
        self._note(step, turn)
        for w in windows:
            self._records[store].keep(w.turns, step, [timing], paired, cpu.busy)

    def _time_restores(
        self, step: Step, store: int, windows: Sequence[Window], paired: bool
    ) -> None:
        reads = {w.turns: self._timed_reads[store, w] for w in windows}
        count = max(timed.stop for timed in reads.values())
        read = functools.partial(self._session.time_restores, step.thread, store, count)
        restores, busy = self._place.timed(self._process_id, read)
        for turns, timed in reads.items():
            self._records[store].keep(turns, step, restores[timed], paired, busy)

    def _prepare_timing(self, step: Step, opening: Sequence[Window]) -> None:
        self._session.write_heads()
        for store, record in enumerate(self._records):
            if store == step.timed_store:
                record.store.flush()
            if opening:
                record.store.analyze()
                warm_up = self._session.time_restores(step.thread, store, _WARM_UP_READS)
                ms = min(timing.ms for timing in warm_up)
                self._timed_reads |= {(store, w): w.timed_reads(ms) for w in opening}

    @contextlib.contextmanager
    def _delayed(self) -> Iterator[None]:
        for record in self._records:
            record.store.delay(True)
        yield
        for record in self._records:
            record.store.delay(not self._spec.shortcuts)

    def _read(self, turns: int) -> None:
        self._session.write_heads()
        disk_uses = [r.read(self._place.giving_way(r.store.new_rows())) for r in self._records]
        if self._spec.shortcuts and any(r.attribution.has_orphans() for r in self._records):
            raise ShortcutUnsafe("the store lost a checkpoint")
        milestones = self._session.milestones()
        for store, record in enumerate(self._records):
            self._time_extras(turns, store)
            self._place.give_way()
            traced = "memory" in self._spec.measures
            memory = self._session.restore_memory(store) if traced else None
            record.summarize(turns, milestones[store], disk_uses[store], memory)

    def _time_extras(self, turns: int, store: int) -> None:
        extras = {"old_restore": self._session.old_restore, "history": self._session.history}
        if self._is_database:
            extras["first_restore"] = lambda store: self._launcher.call(
                self._spec.seconds, remote.session.first_restore, self._jobs[store]
            )
        for name in (name for name in self._spec.measures if name in extras):
            with self._place.alone(), self._delayed(), watching_cpu(self._process_id) as cpu:
                timings = extras[name](store)
            self._records[store].keep(turns, Step(turns, 0), timings, False, cpu.busy)

    def _verify(self) -> None:
        expectations = self._session.expectations()
        if self._is_database:
            self._launcher.call(self._spec.seconds, remote.session.verify, self._jobs, expectations)
        else:
            self._session.verify(expectations)

    def _delete(self, method: str) -> None:
        (record,), case = self._records, self._spec.case
        row = RetentionRow(record.id, method, "ok", case.threads, sum(self._reached))
        with self._place.alone():
            row = measure_deletion(row, case.backend, record.store, self._session)
        record.found.deletions.append(row)

    def _measure_memory(self, record: CaseRecord) -> None:
        """Grow the threads again, in a worker that does nothing else."""
        rows, peaks = record.found.summary, {}
        job = replace(self._jobs[0], case=record.spec.case, address=record.store.address)
        session = self._worker.keep(remote.memory.MemorySession, job)
        for step in (step for step in self._spec.steps() if rows and step.turn <= rows[-1].turns):
            peaks[step.turn] = session.advance(step.thread)
            self._place.give_way()
        rows[:] = [replace(row, worker_memory_bytes=peaks[row.turns]) for row in rows]
