"""One thread's turns, played while other threads play theirs."""

import contextlib
import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from ckptbench.model.turn_inputs import Update
from ckptbench.support.threads import holding
from ckptbench.worker.blame import watched_call
from ckptbench.worker.dialogue import Dialogue
from ckptbench.worker.graph_under_test import GraphUnderTest
from ckptbench.worker.internals import Loop
from ckptbench.worker.verification.recorder import RecordedRun, Recorder
from ckptbench.worker.verification.verifier import Verifier

_recorder = ContextVar[Recorder | None]("recorder", default=None)
_updating = threading.Lock()
"""An `update_state` is watched by patching LangGraph, which only one thread can do at a time."""


class WatcherByContext:
    """This watcher passes each event to the recorder of the conversation that caused it."""

    def __init__(self, subject: GraphUnderTest) -> None:
        self._subject = subject

    def __getattr__(self, event: str) -> Callable[..., None]:
        subject = self._subject
        recorder = _recorder.get() or Recorder(subject.graphs, subject.prepare, keeps=False)
        handle: Callable[..., None] = getattr(recorder, event)
        return handle


class LiveConversation:
    """A conversation is one thread, from its first turn until it has reached its length."""

    def __init__(self, subject: GraphUnderTest, thread: int, length: int, verified: bool) -> None:
        self._subject, self._thread, self.length = subject, thread, length
        self._recorder = Recorder(subject.graphs, subject.prepare, keeps=verified)
        self._dialogue = Dialogue(subject.scenario, subject.seeds[thread], subject.stand_ins)
        self.verifier = Verifier(subject, thread, shortcuts=False) if verified else None
        self._unjudged: list[tuple[int, list[RecordedRun]]] = []

    @property
    def played(self) -> int:
        return len(self._dialogue.heads)

    def restore(self) -> None:
        self._subject.time_restore(self._thread)

    def play(self) -> None:
        try:
            with holding(_recorder, self._recorder):
                self._dialogue.play(self._send)
        finally:
            self._recorder.reset()

    def judge(self) -> None:
        """Follow the turns since the last call. It takes CPU, so it is never done under load."""
        for turn, runs in self._unjudged:
            if self.verifier:
                self.verifier.turn = turn
                self.verifier.follow(runs, snapshotted=False, thorough=False)
        self._unjudged.clear()

    def _send(self, value: Any, start: str | None) -> Loop:
        with _updating if isinstance(value, Update) else contextlib.nullcontext():
            loop = watched_call(self._subject, self._recorder, self._thread, value, start)
        if self.verifier:
            self._unjudged.append((self.played + 1, list(self._recorder.runs.values())))
        return loop
