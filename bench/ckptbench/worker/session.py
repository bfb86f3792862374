"""The cases of one worker. The host calls these methods, a turn at a time."""

import contextlib
import gc
import os
import tracemalloc
from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import Any

from ckptbench.backends import backend_named
from ckptbench.model.jobs import Job
from ckptbench.model.observations import Coverage, Expected, Milestone, Timing, Turn
from ckptbench.model.turn_inputs import Update
from ckptbench.model.usage import Usage
from ckptbench.support.errors import Failure
from ckptbench.worker import internals, sandbox
from ckptbench.worker.blame import blaming
from ckptbench.worker.counting.counter import RowCounter
from ckptbench.worker.counting.store_size import StoreSize
from ckptbench.worker.dialogue import Dialogue
from ckptbench.worker.fast_path.path import FastPath
from ckptbench.worker.graph_under_test import GraphUnderTest
from ckptbench.worker.internals import Loop
from ckptbench.worker.milestone import milestones_of
from ckptbench.worker.repeats import StepFilter
from ckptbench.worker.swap import kind_of
from ckptbench.worker.verification.expected_state import State
from ckptbench.worker.verification.recorder import RecordedRun, Recorder
from ckptbench.worker.verification.verifier import Verifier
from ckptbench.worker.write_meter import WriteMeter

_AUDIT_EVERY = 256
_OLD_CHECKPOINTS = 20
_YOUNG_COLLECTIONS = 30


class Session:
    """A session grows one set of threads, into the store of each of its jobs.

    The jobs differ only in where they are stored, and a `store` is the number of one of them.
    Several need the fast path.
    """

    def __init__(self, job: Job, *others: Job) -> None:
        self._subject = subject = GraphUnderTest(job, *others)
        # A full collection takes as long as the process's heap is large, which says nothing of
        # the store. So those run only between timings, and pass over what is loaded by now.
        gc.freeze()
        gc.set_threshold(*gc.get_threshold()[:2], 2**30)
        self._recorder = Recorder(subject.graphs, subject.prepare)
        # A built-in scenario is not the app that wrote the profile's store.
        if job.case.workload.profile.store and not job.case.workload.source.builtin:
            self._recorder.meter = WriteMeter(job.case.threads)
        internals.watch(self._recorder)
        if job.case.drops_repeats:
            internals.filter_writes(StepFilter)
        factory, self._counter = job.case.factory, None
        if factory and subject.saved(str(subject.thread_ids[0]), "", None):
            raise Failure("error", f"{factory.name} must give an empty scratch store")
        if not backend_named(job.case.backend).is_database:
            self._counter = RowCounter(subject.saver, subject.saved, may_delete=bool(factory))
        size = subject.size_function
        self._size = StoreSize(size, subject.runner) if size else None
        self._fast = None
        if job.shortcuts:
            replays = {"delta", "transcript"} & set(map(kind_of, subject.graph.channels.values()))
            self._fast = FastPath([job, *others], subject.savers, subject.runner, bool(replays))
        self._usage = Usage()
        self._verifiers = [Verifier(subject, i, job.shortcuts) for i in range(job.case.threads)]
        self._dialogues = [
            Dialogue(subject.scenario, seed, subject.stand_ins) for seed in subject.seeds
        ]
        self.runs: list[RecordedRun] = []
        """Those of the last turn."""

    def process_id(self) -> int:
        return os.getpid()

    def channels(self) -> dict[str, dict[str, object]]:
        """Each graph's, as the scenario declared them."""
        return self._subject.originals

    def advance(self, thread: int, next_timed: int | None = None) -> Turn:
        """An untimed turn. It leaves nothing to clear up in the store that is timed next."""
        if self._fast is None:
            return self._turn(thread, 0)[0]
        self._fast.wait_for_disk(next_timed)
        turn, _ = self._turn(thread, None, thorough=next_timed is not None)
        number = len(self._dialogues[thread].heads)
        # Often at first, so that a graph that needs the slow path has wasted little.
        if number.bit_count() == 1 or number % _AUDIT_EVERY == 0:
            self._audit(thread)
        return turn

    def write_heads(self) -> None:
        """Leave no value of a thread's head unwritten."""
        if self._fast:
            self._fast.write_heads()

    def time_turn(self, thread: int, store: int) -> tuple[Turn, Timing]:
        """A turn through one store's real saver, with stock settings."""
        if self._fast:
            self._fast.wait_for_disk(store)
        turn, seconds = self._turn(thread, store)
        return turn, Timing("turn", seconds * 1000)

    def time_restores(self, thread: int, store: int, count: int) -> list[Timing]:
        """Of the thread's head, through one store's real saver."""
        replays = "delta" in map(kind_of, self._subject.graph.channels.values())
        timings = []
        for _ in range(count):
            self._recorder.reset()
            ms = self._subject.time_restore(thread, store=store) * 1000
            timings.append(Timing("restore", ms, self._recorder.replays if replays else None))
        return timings

    def milestones(self) -> list[Milestone]:
        """One for each store."""
        states = [self._audit(thread) for thread in range(len(self._verifiers))]
        self._usage.add(self._subject.stand_ins.tally.drain())
        coverage = Coverage(self._recorder.nodes, self._usage, self._subject.skipped())
        if meter := self._recorder.meter:
            coverage.written = meter.finished()
        found = milestones_of(self._subject, self._verifiers, states, coverage)
        size = self._size.read() if self._size else None
        return [replace(each, store_bytes=size) for each in found]

    def old_restore(self, store: int) -> list[Timing]:
        heads = self._dialogues[0].heads
        old = Random(len(heads)).choices(heads[:-1] or heads, k=_OLD_CHECKPOINTS)
        return [
            Timing("old_restore", self._subject.time_restore(0, at, store) * 1000) for at in old
        ]

    def history(self, store: int) -> list[Timing]:
        return [Timing("history", self._subject.time_history(0, store) * 1000)]

    def restore_memory(self, store: int) -> int:
        """The peak of one restore. Tracing is slow, so it is never timed."""
        tracemalloc.start()
        self._subject.time_restore(0, store=store)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    def expectations(self) -> list[Expected]:
        return [expected for verifier in self._verifiers for expected in verifier.expectations()]

    def verify(self, expectations: list[Expected]) -> None:
        self._subject.verify(expectations)

    def clean_up(self, method: str) -> bool:
        """The saver's `delete_thread` or `prune`, on every thread. False if it has none."""
        if self._fast:
            self._fast.wait_for_disk(0)
        return self._subject.clean_up(method)

    def count_restoring(self, expectations: list[Expected]) -> int:
        broken = set()
        for expected in expectations:
            try:
                self._subject.verify([expected])
            except Exception:
                broken.add(expected.thread)
        return len(self._verifiers) - len(broken)

    def close(self) -> None:
        with sandbox.exempt():
            self._subject.runner.close()

    def _audit(self, thread: int) -> State:
        restored = self._verifiers[thread].audit()
        if self._fast:
            self._fast.heads.audit(self._subject.thread_ids[thread], restored)
        return restored

    def _turn(self, thread: int, store: int | None, thorough: bool = True) -> tuple[Turn, float]:
        """On one store's real saver or, with None, on the fast path. Gives the graph's seconds."""
        subject, recorder, fast = self._subject, self._recorder, self._fast
        verifier, dialogue = self._verifiers[thread], self._dialogues[thread]
        verifier.turn = len(dialogue.heads) + 1
        recorder.reset()
        self.runs, seconds = [], []
        if gc.get_count()[2] >= _YOUNG_COLLECTIONS:
            gc.collect()

        def send(value: Any, start: str | None) -> Loop:
            real = store
            if store is None and isinstance(value, Update):
                real = 0  # An update has no loop to stand in for the head, so it reads a store.
            snapshots = recorder.turn.snapshots.total()
            seconds.append(self._send(thread, value, start, real))
            runs = list(recorder.runs.values())
            self.runs += runs
            snapshotted = real is None and recorder.turn.snapshots.total() > snapshots
            unchanged = (
                fast.heads.remember(subject.thread_ids[thread], runs[0].loop) if fast else {}
            )
            verifier.follow(runs, snapshotted, thorough or _is_sized(verifier.turn), unchanged)
            return runs[0].loop

        try:
            dialogue.play(send)
        finally:
            sandbox.explain_failure()
        if recorder.meter:
            recorder.meter.end_turn(thread, any(loop.paused for loop in recorder.runs))
        turn = recorder.turn
        turn.fault = verifier.fault
        if fast:
            fast.report(turn)
        if _is_sized(verifier.turn):
            dump = subject.saver.serde.dumps_typed
            with fast.active() if fast else contextlib.nullcontext():
                turn.state = {place: len(dump(value)[1]) for place, value in verifier.live()}
        if self._counter:
            self._counter.count(turn)
        if self._size:
            turn.store_bytes = self._size.after_turn()
        return turn, sum(seconds) - recorder.seconds

    def _send(self, thread: int, value: Any, start: str | None, store: int | None) -> float:
        subject, recorder, fast = self._subject, self._recorder, self._fast
        recorder.next_call()
        with contextlib.ExitStack() as stack:
            saver = subject.saver
            if fast and store is None:
                saver = fast.heads.saver
                stack.enter_context(fast.active())
            elif fast and store is not None:
                saver = stack.enter_context(fast.alone(store))
            with blaming(subject, recorder):
                return subject.send(thread, value, start, saver, recorder)


def _is_sized(turn: int) -> bool:
    """Whether to size the state, which costs a serialization: 16 times in each doubling."""
    return turn % (1 << max(turn.bit_length() - 5, 0)) == 0


def verify(jobs: Sequence[Job], expectations: list[Expected]) -> None:
    """In a new process, which has only the stores to go on."""
    GraphUnderTest(*jobs).verify(expectations)


def first_restore(job: Job) -> list[Timing]:
    """In a new process, with the libraries imported and the saver connected."""
    return [Timing("first_restore", GraphUnderTest(job).time_restore(0) * 1000)]
