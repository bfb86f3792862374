"""Play turns on the in-memory saver and size what each stores, alike for real and in a replay."""

import contextlib
import functools
from collections.abc import Sequence
from typing import Any

from ckptbench.model.case import Case, Workload
from ckptbench.model.jobs import Job
from ckptbench.model.observations import Turn
from ckptbench.model.recording import Stored
from ckptbench.model.rows import is_state
from ckptbench.worker import internals
from ckptbench.worker.blame import watched_call
from ckptbench.worker.counting.counter import RowCounter
from ckptbench.worker.dialogue import Dialogue
from ckptbench.worker.graph_under_test import GraphUnderTest
from ckptbench.worker.internals import Loop, Task
from ckptbench.worker.verification.recorder import Recorder


class MeasuredThreads(Recorder):
    """Measured threads are an app's, with its own reducers. They watch every graph's writes."""

    def __init__(self, workload: Workload, api: str | None) -> None:
        # A server falls back on pickle, which changes no value that the default can store.
        self.subject = subject = GraphUnderTest(Job(Case(workload, (), serde="pickle", api=api)))
        super().__init__(subject.graphs, subject.prepare, keeps=False)
        self._rows = RowCounter(subject.saver, subject.saved, may_delete=False)
        self._written = self._steps = 0
        internals.watch(self)

    @property
    def root_nodes(self) -> tuple[str, ...]:
        return tuple(name for name in self.subject.graph.nodes if not name.startswith("__"))

    def stepped(self, loop: Loop, tasks: Sequence[Task]) -> None:
        writes = (pair for task in tasks for pair in task.writes)
        self._written += sum(self._size(value) for name, value in writes if _is_own(name))
        self._steps += not loop.nested

    def play(self, dialogue: Dialogue, thread: int) -> Stored:
        """One turn."""
        self._written = self._steps = 0
        self._rows.count(Turn())
        dialogue.play(functools.partial(watched_call, self.subject, self, thread))
        state = sum(map(self._size, self.subject.read(thread).values()))
        self._rows.count(turn := Turn())
        # A row that was written again replaces itself.
        logical = sum({(r.table, r.full_key): r.logical for r in turn.rows}.values())
        return Stored(self._written, state, logical, self._steps)

    def _size(self, value: Any) -> int:
        with contextlib.suppress(Exception):  # Such as a client, in a channel that is never saved.
            return len(self.subject.saver.serde.dumps_typed(value)[1])
        return 0


def _is_own(channel: str) -> bool:
    """LangGraph's own channels differ between releases, except those of the functional API."""
    return is_state(channel) or channel in ("__return__", internals.ENTRYPOINT_STATE)
