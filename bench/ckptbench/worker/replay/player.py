"""Give an app the recorded inputs and answers, lap after lap, for threads of any length."""

import base64
import contextlib
import functools
import importlib
import json
import math
import re
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.tools import ToolException
from langgraph.types import Command

from ckptbench.model.recording import Call, Recording
from ckptbench.support import threads
from ckptbench.worker.replay import hooks, plain_data
from ckptbench.worker.replay.answers import Answers, ReplayedTool, enclosing_tool, place_of
from ckptbench.worker.replay.contents import as_json
from ckptbench.worker.replay.laps import Lap, RecordedVocabulary
from ckptbench.worker.replay.questions import STREAMED, Questions, asking_node, follow_threads
from ckptbench.worker.sandbox.refusals import refuse
from ckptbench.worker.stand_ins import StandIns
from ckptbench.worker.stand_ins.providers import transports
from ckptbench.worker.stand_ins.providers.transports import Request, Response

_TOKEN_COUNTS = re.compile(
    r'("(?:(?:prompt|input|total)_tokens|(?:prompt|total)TokenCount|prompt_eval_count)": ?)(\d+)'
)
_SAME_TOKENS = 0.05  # Two estimates of one request differ by less.


@dataclass
class _Playing:
    """What is playing is one turn of one thread, with the recorded turn that it repeats."""

    seed: int
    number: int
    index: int
    own: Answers
    resumes: list[str]
    questions: Questions = field(default_factory=Questions)
    borrowed: dict[int, Answers] = field(default_factory=dict)


class Player:
    """A player starts each thread at a recorded thread's first turn, and goes round them all."""

    _stand_ins: StandIns

    def __init__(self, recording: Recording) -> None:
        """Make it before the stand-ins, so that a tool's recorded result passes for its own."""
        self._recording, self._threads = recording, recording.threads
        self._turns, self._lock = recording.turns, threading.Lock()
        self._places = [set(map(place_of, turn.calls)) for turn in self._turns]
        self._playing: dict[int, _Playing] = {}
        self._loading, self._loading_questions = Answers([]), Questions()
        self._unavailable: set[tuple[object, ...]] = set()
        self._lap = functools.lru_cache(64)(lambda *key: Lap(self._vocabulary, *key))
        self.rewords_all = False
        """Whether the recorded turns themselves are reworded, as on a later lap."""
        self.calls_used = 0
        threads.carry(enclosing_tool)
        follow_threads()
        hooks.around_tools(self._tool)

    def serve(self, stand_ins: StandIns) -> None:
        """Answer before them. They get the calls that the recording lacks."""
        self._stand_ins, stand_ins.tape = stand_ins, self
        transports.intercept(self._http)
        turns = (self._recording.loading, *self._turns)
        if any(call.kind == "mcp" for turn in turns for call in turn.calls):
            hooks.around_mcp(self)

    @functools.cached_property
    def _vocabulary(self) -> RecordedVocabulary:
        return RecordedVocabulary(self._recording)

    def _position(self, seed: int, turn: int) -> tuple[int, Lap | None]:
        """The recorded turn, and its lap unless that is the very conversation that was recorded."""
        variant, thread = divmod(seed, len(self._threads))
        lap = turn // len(self._turns)
        index = (self._threads[thread].start + turn) % len(self._turns)
        if not (variant or lap or self.rewords_all) and index in self._threads[thread]:
            return index, None
        return index, self._lap(f"{seed}/{lap}", f"-{lap:x}" if lap else "")

    def _reworded(self, text: str, index: int, lap: Lap | None) -> str:
        return lap.text(text, index in self._recording.unreworded) if lap else text

    def _answers(self, index: int, lap: Lap | None) -> Answers:
        calls, ids_only = self._turns[index].calls, index in self._recording.unreworded
        return Answers([lap.call(c, ids_only) if lap else c for c in calls], lap is not None)

    def begin_turn(self, seed: int, turn: int) -> None:
        """It rewords the whole turn now, which is outside any timing."""
        index, lap = self._position(seed, turn)
        resumes = [self._reworded(text, index, lap) for text in self._turns[index].resumes]
        self._playing[seed] = _Playing(seed, turn, index, self._answers(index, lap), resumes)
        self._stand_ins.tally.add_recorded(self._turns[index].stored.written_bytes)

    def turn_input(self, turn: int, seed: int) -> Any:
        index, lap = self._position(seed, turn)
        text = self._turns[index].input or self._turns[0].input or "null"
        if turn and any(index == thread.start for thread in self._threads):
            text = self._as_later_input(text)
        return plain_data.loads(self._reworded(text, index, lap))

    def _as_later_input(self, opening: str) -> str:
        """Without what only opens a thread: a system message, or a value that would reset it."""
        turns = (self._turns[index] for thread in self._threads for index in thread[1:])
        inputs = [json.loads(text) for text in (opening, *(turn.input for turn in turns)) if text]
        first, *later = [each if isinstance(each, dict) else {"$": ""} for each in inputs]
        if "$" in first or not (later := [each for each in later if "$" not in each]):
            return opening
        usual: dict[str, Any] = {}
        for name, value in first.items():
            others = [each[name] for each in later if name in each]
            lengths = [len(other) for other in others if isinstance(other, list)]
            if lengths and isinstance(value, list):
                usual[name] = value[max(len(value) - max(lengths), 0) :]
            elif others:
                usual[name] = value
        return as_json(usual or first)

    def resume(self, made_up: Command[Any], is_prose: bool, ends_turn: bool) -> Command[Any] | None:
        playing, answers = self._now(), dict(made_up.resume or {})
        if playing and playing.resumes:
            recorded = plain_data.loads(playing.resumes.pop(0))
            return Command(resume=answers | dict(zip(answers, recorded, strict=False)))
        return (
            None if ends_turn or (playing and self._turns[playing.index].ends_paused) else made_up
        )

    def pass_breakpoint(self) -> None:
        """A replay reaches nothing real, so it always goes on."""

    def graph_started(self) -> None:
        self._questions().note_task()

    def may_stream(self) -> bool:
        """Whether this node's model streamed when it was recorded, or was never recorded."""
        node = asking_node()
        forms = [str(p[2]) for places in self._places for p in places if p[:2] == ("model", node)]
        return not forms or any(STREAMED in form for form in forms)

    def _now(self) -> _Playing | None:
        turn = self._stand_ins.turn()
        return self._playing.get(turn.seed) if turn else None

    def _questions(self) -> Questions:
        return playing.questions if (playing := self._now()) else self._loading_questions

    def _take(self, question: Call) -> tuple[Call, Answers] | None:
        within = enclosing_tool.get()
        question = replace(question, within=within[1] if within else 0)
        with self._lock:
            for answers in [within[0]] if within else self._sources(question):
                if call := answers.take(question):
                    self.calls_used += answers is not self._loading
                    return call, answers
        return None

    def _sources(self, question: Call) -> Iterator[Answers]:
        """The turn itself or, for a call that only some turns make, one of those."""
        if playing := self._now():
            if place_of(question) in self._places[playing.index]:
                yield playing.own
                return
            yield from playing.borrowed.values()
            others = [i for i, places in enumerate(self._places) if place_of(question) in places]
            if others and (index := others[playing.number % len(others)]) not in playing.borrowed:
                lap = self._lap(f"{playing.seed}/turn {playing.number}", f"-t{playing.number:x}")
                yield playing.borrowed.setdefault(index, self._answers(index, lap))
        yield self._loading
        self._loading = Answers(list(self._recording.loading.calls))  # An app may load again.
        yield self._loading

    def _http(self, request: Request) -> Response | None:
        question = self._questions().of_request(request)
        if not (found := self._take(question)):
            return None
        call, text = found[0], found[0].content or ""
        if abs(more := question.tokens - call.tokens) > _SAME_TOKENS * call.tokens:
            # The history is longer than it was, and an app may summarize by the count.
            text = _TOKEN_COUNTS.sub(lambda n: f"{n[1]}{max(int(n[2]) + more, 1)}", text)
        content = base64.b64decode(text) if call.is_base64 else text.encode()
        return Response(call.status, call.headers, content, call.kind == "model", call.failure)

    def _tool(self, name: str, given: Any, call_id: str | None) -> ReplayedTool:
        found = self._take(self._questions().of_tool(name, given))
        call, answers = found or (Call("tool", name), Answers([]))
        return ReplayedTool(call, answers, call_id, self._unavailable)

    @contextlib.asynccontextmanager
    async def connect(self, real: Callable[[], Any], settings: Any) -> AsyncIterator[Any]:
        """No server is started. What a session would tell it stays in the stream."""
        sending, receiving = importlib.import_module("anyio").create_memory_object_stream(math.inf)
        silent, replies = importlib.import_module("anyio").create_memory_object_stream()
        with sending, receiving, silent, replies:
            yield replies, sending

    async def request(
        self, real: Callable[[], Awaitable[Any]], sent: dict[str, Any], server: str, result: Any
    ) -> Any:
        question = self._questions().of_mcp(sent["method"], sent.get("params", {}), server)
        # A session is opened and lists its tools wherever it is first needed.
        found = self._take(question) or self._anywhere(question)
        if not found:
            raise refuse(f"the MCP request `{question.form}`, which the recording lacks")
        if found[0].failure:
            raise ToolException(found[0].content)
        return result.model_validate_json(found[0].content)

    def _anywhere(self, question: Call) -> tuple[Call, Answers] | None:
        turns = (self._recording.loading, *self._turns)
        calls: Iterable[Call] = (call for turn in turns for call in turn.calls if call.is_setup)
        answers = Answers([replace(c, node=question.node, within=0) for c in calls])
        return (call, answers) if (call := answers.take(question)) else None
