"""Run an app for real and record it, or rehearse a recording. The host calls these."""

import ast
import functools
import gc
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from langchain_core.tools import StructuredTool
from langgraph.graph import StateGraph
from langgraph.types import Command

from ckptbench.model.case import Workload
from ckptbench.model.recording import InputLine, RecordedApp, RecordedTurn, Rehearsed, Stored
from ckptbench.model.rows import WHOLE_STATE
from ckptbench.support.errors import AsyncOnly, Failure
from ckptbench.worker import explain, sandbox
from ckptbench.worker.app.inputs import DefaultInput
from ckptbench.worker.dialogue import Dialogue
from ckptbench.worker.measured_threads import MeasuredThreads
from ckptbench.worker.replay import plain_data
from ckptbench.worker.replay.contents import texts_in
from ckptbench.worker.replay.laps import WORD
from ckptbench.worker.replay.player import Player
from ckptbench.worker.replay.recorder import CallRecorder
from ckptbench.worker.replay.secrets import Secrets
from ckptbench.worker.stand_ins import StandIns

_LONGEST_ROUTING_TEXT = 64  # A longer constant is a prompt, most of whose words decide nothing.


class RecordingSession:
    """A recording session is the user's side of real threads, and keeps all that it is given."""

    def __init__(self, workload: Workload, threads: Sequence[Sequence[InputLine]]) -> None:
        """Without `threads`, one thread gets the app's own or seeded inputs."""
        self._secrets, self._workload = Secrets(), workload
        self._calls = CallRecorder(self._secrets)
        self._threads = MeasuredThreads(workload, workload.source.api)
        self._subject = subject = self._threads.subject
        subject.stand_ins.tape = self
        if _has_async_only_parts():
            subject.use_async()
        self._coming = deque(deque(map(self._checked, lines)) for lines in threads)
        self._lines = self._coming.popleft() if threads else None
        self._parts = [RecordedTurn(calls=self._calls.drain())]
        self._unsent = 0
        """The first part that the host has not been given."""
        self._start_thread(0)

    def app(self) -> RecordedApp:
        name, api = self._workload.source.name, self._subject.case.api or "sync"
        return RecordedApp(name, api, self._threads.root_nodes, self._workload.profile.choices)

    def play(self) -> dict[int, RecordedTurn]:
        """Play a turn, and give the parts that are new or changed: none if no line is left."""
        if self._lines is not None and not self._lines:
            if not self._coming:
                return {}
            self._lines = self._coming.popleft()
            self._start_thread(self._thread + 1)
        lines = None if self._lines is None else self._lines.copy()
        try:
            stored = self._threads.play(self._dialogue, self._thread)
        except AsyncOnly:
            # The turn has left its thread half-way, so the remaining inputs go to a new one.
            self._subject.use_async()
            self._calls.drain()
            self._lines, is_empty = lines, not self._dialogue.heads
            if is_empty:
                self._subject.saver.delete_thread(self._subject.thread_ids[self._thread])
            self._start_thread(self._thread + (not is_empty))
            return self.play()
        self._parts.append(self._finished(stored))
        return self._without_secrets()

    def close(self) -> None:
        self._subject.runner.close()

    def _start_thread(self, thread: int) -> None:
        subject, self._thread = self._subject, thread
        if thread == len(subject.configs):
            subject.add_thread(thread, "", 0)
        own_input = subject.scenario.own_input if self._lines is None else None
        scenario = replace(subject.scenario, turn_input=self.turn_input, own_input=own_input)
        self._dialogue = Dialogue(scenario, thread, subject.stand_ins)
        self._inputs: dict[int, str] = {}
        self._converses = False
        """Whether the graph takes the user's messages as answers to its pauses."""

    def _finished(self, stored: Stored) -> RecordedTurn:
        given = self._inputs.get(len(self._dialogue.heads) - 1) if self._opens else None
        turn = RecordedTurn(
            thread=self._thread,
            stored=stored,
            input=given,
            resumes=tuple(self._resumes),
            ends_paused=self._ends_paused,
            calls=self._calls.drain(),
        )
        texts = (text for content in turn.contents for _, text in texts_in(content))
        words = {word for text in texts for word in WORD.findall(text.casefold())}
        in_code = set[str]().union(*map(_words_in, explain.users_modules()))
        return replace(turn, code_words=tuple(sorted(words & in_code)))

    def _without_secrets(self) -> dict[int, RecordedTurn]:
        """A turn may show that something in an earlier one was a secret."""
        fresh = range(self._unsent, len(self._parts))
        learnt = {s for number in fresh for s in self._secrets.learn_turn(self._parts[number])}
        earlier = ("\n".join(part.contents).lower() for part in self._parts[: self._unsent])
        stale = [n for n, text in enumerate(earlier) if any(secret in text for secret in learnt)]
        self._unsent = len(self._parts)
        return {number: self._secrets.without(self._parts[number]) for number in (*stale, *fresh)}

    def _checked(self, line: InputLine) -> InputLine:
        """Before any turn is paid for."""
        graph = self._subject.graph
        if isinstance(line.value, str):
            if plain_data.dumps(line.value) not in plain_data.dumps(self._said(line.value, 0, 0)):
                raise _refused(line, "is a message, but the graph's input has no field for one")
        elif isinstance(getattr(graph, "builder", None), StateGraph) and not _is_resume(line):
            fields = graph.builder.schemas[graph.builder.input_schema]
            given = line.value if isinstance(line.value, dict) else ()
            if WHOLE_STATE not in fields and fields.keys().isdisjoint(given):
                raise _refused(line, f"has none of the graph's input fields ({', '.join(fields)})")
        return line

    def _said(self, message: str, turn: int, seed: int) -> Any:
        typed = _Typed(self._workload.profile)
        typed.message = message
        return DefaultInput(self._subject.graph, typed, self._workload.source.name)(turn, seed)

    def begin_turn(self, seed: int, turn: int) -> None:
        self._opens = not (turn and self._ends_paused)
        self._resumes: list[str] = []
        self._ends_paused: bool = False
        self._has_spoken = False

    def turn_input(self, turn: int, seed: int) -> Any:
        if self._lines is None:
            value = self._subject.scenario.turn_input(turn, seed)
        else:
            line = self._lines.popleft()
            if _is_resume(line) and "resume" not in self._subject.graph.channels:
                raise _refused(line, "answers a pause, but the graph had not paused")
            is_message = isinstance(line.value, str)
            value = self._said(str(line.value), turn, seed) if is_message else line.value
        self._inputs[turn] = _as_json(value)
        return value

    def resume(self, made_up: Command[Any], is_prose: bool, ends_turn: bool) -> Command[Any] | None:
        """The next line answers a pause if it says so, or if the graph asks for text."""
        answers, lines = dict(made_up.resume or {}), self._lines
        wants_text = self._converses or (is_prose and {*map(type, answers.values())} == {str})
        if lines and _is_resume(lines[0]):
            given: Any = lines.popleft().value
            answers = dict.fromkeys(answers, given["resume"])
        elif lines and wants_text and not self._has_spoken:
            answers = dict.fromkeys(answers, lines.popleft().value)
            self._converses = self._has_spoken = True
        elif ends_turn or (lines is not None and wants_text):
            self._ends_paused = True
            return None
        else:
            raise self._unanswered()
        self._resumes.append(_as_json(list(answers.values())))
        return Command(resume=answers)

    def pass_breakpoint(self) -> None:
        if not (self._lines and _is_resume(self._lines[0])):
            raise self._unanswered()
        self._lines.popleft()

    def _unanswered(self) -> Failure:
        """A pause may guard a refund or an email, so only the user may let a real run go on."""
        return Failure(
            "error",
            f"the graph paused in turn {len(self._parts)}, and `record` approves nothing by "
            'itself. Answer the pause with a line {"resume": VALUE} in --inputs, after that '
            "turn's line",
        )

    def graph_started(self) -> None:
        self._calls.graph_started()

    def may_stream(self) -> bool:
        return True


class _Typed(StandIns):
    """These put a message of the user's own into a default input."""

    message = ""

    def user_text(self, seed: int, turn: int) -> str:
        return self.message


def _is_resume(line: InputLine) -> bool:
    return isinstance(line.value, dict) and line.value.keys() == {"resume"}


def _refused(line: InputLine, why: str) -> Failure:
    return Failure("error", f"line {line.number} of --inputs {why}")


def _as_json(value: Any) -> str:
    try:
        return plain_data.dumps(value)
    except plain_data.NotPlain as kind:
        raise Failure("error", f"an input holds a {kind}, which a recording cannot") from None


def _has_async_only_parts() -> bool:
    """Found before the first turn, since a turn that the sync API cannot end is paid for twice."""
    return any(
        vars(part).get("func") is None and (vars(part).get("coroutine") or vars(part).get("afunc"))
        for part in gc.get_objects()
        if issubclass(type(part), StructuredTool) or type(part).__name__ == "RunnableCallable"
    )


@functools.cache
def _words_in(file: str) -> frozenset[str]:
    """Those of a file's short string constants."""
    nodes = ast.walk(ast.parse(Path(file).read_bytes()))
    texts = (n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str))
    short = (re.sub(r"\\[a-zA-Z]", " ", t) for t in texts if len(t) <= _LONGEST_ROUTING_TEXT)
    return frozenset(word for text in short for word in WORD.findall(text.casefold()))


def rehearse(workload: Workload, reworded: bool) -> Rehearsed:
    """Replay each recorded thread once, in the sandbox."""
    assert workload.recording
    try:
        threads = MeasuredThreads(workload, workload.api)
    finally:
        sandbox.explain_failure()
    subject, stored, error = threads.subject, list[Stored](), ""
    player = subject.stand_ins.tape
    assert isinstance(player, Player)
    player.rewords_all = reworded
    try:
        for thread, turns in enumerate(workload.recording.threads):
            if thread:
                subject.add_thread(thread, "", 0)
            dialogue = Dialogue(subject.scenario, thread, subject.stand_ins)
            stored.extend(threads.play(dialogue, thread) for _ in turns)
    except AsyncOnly:
        error = "it now needs the async API"
    except Exception as raised:
        error = str(explain.as_failure(raised))
    return Rehearsed(stored, threads.root_nodes, player.calls_used, error)
