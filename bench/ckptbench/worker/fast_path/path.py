"""The savers that a turn uses on the fast path."""

import contextlib
import copy
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from ckptbench.backends import backend_named
from ckptbench.backends.backend import WriteBatch
from ckptbench.model.jobs import Job
from ckptbench.model.observations import Turn
from ckptbench.worker import internals, savers
from ckptbench.worker.call_runner import CallRunner
from ckptbench.worker.fast_path.head_cache import HeadCache
from ckptbench.worker.fast_path.sizer import Sizer
from ckptbench.worker.fast_path.writers import ParallelWriter, WriteLog, fan_out


class FastPath:
    """The fast path is every short cut that one worker takes, over the stores of its jobs."""

    def __init__(
        self, jobs: Sequence[Job], real: Sequence[Any], runner: CallRunner, replays: bool
    ) -> None:
        """A graph that `replays` reads its older checkpoints in a restore, so they stay whole."""
        self._jobs, self._real, self._runner = jobs, real, runner
        self._relaxed = [False] * len(jobs)
        self._parallel: list[ParallelWriter] = []
        self._batches: list[WriteBatch] = []
        self._committing = [[saver] for saver in real]
        """By store, the savers whose commits wait for the disk before a timed turn."""
        self._sizer = None
        if all(job.only_sizes for job in jobs) and not replays:
            self._sizer = Sizer(real, jobs[0].case.api == "async", self._settle)
        self._writers = [self._writer(store) for store in range(len(jobs))]
        writer = fan_out(self._writers)
        self.heads = HeadCache(
            self._sizer.writing_to(writer) if self._sizer else writer, self._settle
        )

    @contextlib.contextmanager
    def active(self) -> Iterator[None]:
        with (
            internals.encoding_with(self.heads.prepared, self.heads.encode),
            internals.saving_inline(),
        ):
            yield
            self._settle()
            for batch in self._batches:
                batch.flush()

    def report(self, turn: Turn) -> None:
        """What the stores lack of it."""
        turn.unwritten = self._sizer.drain() if self._sizer else []
        turn.merged_commits = self._batches[0].merged_commits if self._batches else 0

    def write_heads(self) -> None:
        """Whole, where values were left out of them."""
        if self._sizer:
            with self.active():
                self._sizer.write_heads(self._runner.wait)

    def wait_for_disk(self, store: int | None) -> None:
        """Let this store's commits wait for the disk, as they do in production, and no other's."""
        for number, job in enumerate(self._jobs):
            if (relaxed := number != store) != self._relaxed[number]:
                for saver in self._committing[number]:
                    savers.relax_commits(
                        job.case.backend, job.address, saver, self._runner, relaxed
                    )
                self._relaxed[number] = relaxed

    @contextlib.contextmanager
    def alone(self, store: int) -> Iterator[Any]:
        """One store's real saver. The other stores get the same writes when the block ends."""
        others = [writer for number, writer in enumerate(self._writers) if number != store]
        if not others:
            yield self._real[store]
            return
        log = WriteLog(self._real[store])
        yield log.saver
        with self.active():
            log.repeat(fan_out(others), self._runner.wait)

    def _writer(self, store: int) -> Any:
        job, real = self._jobs[store], self._real[store]
        backend = backend_named(job.case.backend)

        def connect() -> Any:
            self._committing[store].append(
                savers.open_saver(backend.name, job.address, self._runner)
            )
            return self._committing[store][-1]

        if job.only_sizes and (batch := backend.saver().batch(real, connect)):
            self._batches.append(batch)
            return batch.saver
        if not backend.compresses or job.case.api == "async":
            return real
        self._parallel.append(ParallelWriter(real, functools.partial(self._further_saver, job)))
        writer = copy.copy(real)
        writer.put = self._parallel[-1].put
        return writer

    def _further_saver(self, job: Job) -> Any:
        # Its commits are flushed with the next one that waits for the disk.
        saver = savers.open_saver(job.case.backend, job.address, self._runner)
        savers.relax_commits(job.case.backend, job.address, saver, self._runner, True)
        return saver

    def _settle(self) -> None:
        for writer in self._parallel:
            writer.drain()
