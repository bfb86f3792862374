"""Grow a case's threads as production would, for the memory that it takes.

The worker that measures bytes holds a copy of every write, and may save without a backlog, so its
own memory says nothing of production's.
"""

import functools
import resource
import sys

from ckptbench.model.jobs import Job
from ckptbench.worker import internals
from ckptbench.worker.blame import watched_call
from ckptbench.worker.dialogue import Dialogue
from ckptbench.worker.graph_under_test import GraphUnderTest
from ckptbench.worker.verification.recorder import Recorder


class MemorySession:
    """A memory session plays turns on the real saver, with no short cut and no audit."""

    def __init__(self, job: Job) -> None:
        self._subject = subject = GraphUnderTest(job)
        self._recorder = Recorder(subject.graphs, subject.prepare, keeps=False)
        internals.watch(self._recorder)
        self._dialogues = [
            Dialogue(subject.scenario, seed, subject.stand_ins) for seed in subject.seeds
        ]

    def advance(self, thread: int) -> int:
        """Play one turn, and give the peak of the process's memory so far."""
        send = functools.partial(watched_call, self._subject, self._recorder, thread)
        self._dialogues[thread].play(send)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return peak if sys.platform == "darwin" else peak * 1024
