"""Play one thread's turns: the scenario's inputs, and answers wherever the graph pauses."""

import copy
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langgraph.types import Command

from ckptbench.model.finding import Finding
from ckptbench.model.turn_inputs import Rewind, Update
from ckptbench.support.errors import Failure
from ckptbench.worker.app.resuming import answer
from ckptbench.worker.internals import Loop
from ckptbench.worker.loader import Scenario
from ckptbench.worker.stand_ins import StandIns

MAX_PAUSES = 100
"""In one turn."""
_ANSWER = "Return a real one from `turn_input(turn, seed)`, as Command(resume=...)."
Send = Callable[[Any, str | None], Loop]
"""Gives the graph an input or an Update, at a checkpoint or at the head. Returns its run."""


@dataclass(frozen=True)
class _StoredPause:
    """A stored pause stands for the run that paused in another process."""

    checkpoint_id: str
    asked: dict[str, list[Any]]
    paused = True
    is_update = False

    def interrupts(self) -> dict[str, list[Any]]:
        return self.asked


class Dialogue:
    """A dialogue is the user's side of one thread.

    A turn ends when the graph does, or when a node asks for text a second time: such a graph
    converses through its pauses, and the answer is the next turn.
    """

    def __init__(self, scenario: Scenario, seed: int, stand_ins: StandIns) -> None:
        self._scenario, self._seed, self._stand_ins = scenario, seed, stand_ins
        self._next_input: list[Any] = []
        self._waiting: Loop | _StoredPause | None = None
        self.heads: list[str] = []
        """The last checkpoint of each turn."""

    def take_up(self, heads: Sequence[str], paused_at: str, asked: dict[str, list[Any]]) -> None:
        """Go on with a thread that another process left, after whole turns or at a pause."""
        self.heads = list(heads)
        self._waiting = _StoredPause(paused_at, asked) if paused_at else None

    def copy(self) -> "Dialogue":
        other = copy.copy(self)
        other.heads, other._next_input = list(self.heads), list(self._next_input)
        return other

    def play(self, send: Send) -> None:
        self._stand_ins.begin_turn(self._seed, len(self.heads))
        loop, self._waiting = self._waiting or self._open(send), None
        asked: set[str] = set()
        earlier = Counter[str]()
        for count in range(MAX_PAUSES):
            if not loop.paused or loop.is_update or (count == 0 and self._scenario_goes_on()):
                break
            interrupts = loop.interrupts()
            key = (self._seed, len(self.heads), count)
            resume = answer(interrupts, key, earlier, self._stand_ins.profile)
            earlier.update(interrupts.keys())
            is_prose = resume is not None and _is_prose(resume.resume)
            ends_turn = is_prose and asked >= interrupts.keys()
            if resume is not None and (tape := self._stand_ins.tape):
                resume = tape.resume(resume, is_prose, ends_turn)
                ends_turn = resume is None
            elif self._stand_ins.tape:
                self._stand_ins.tape.pass_breakpoint()
            if ends_turn:
                self._waiting = loop
                break
            if is_prose:
                asked |= interrupts.keys()
            if resume is not None and not self._stand_ins.tape:
                self._stand_ins.note("reply", "the answer to a pause", resume.resume, _ANSWER)
            loop = send(resume, None)
        else:
            raise Failure(
                "error",
                f"the graph paused {MAX_PAUSES} times in one turn, and did not end. Define "
                "`turn_input(turn, seed)`, and return each Command(resume=...) as a turn",
            )
        self.heads.append(loop.checkpoint_id)

    def _open(self, send: Send) -> Loop:
        value, start = self._input(len(self.heads)), None
        self._next_input.clear()
        if isinstance(value, Rewind):
            if value.turns >= len(self.heads):
                raise Failure("error", "`turn_input` rewinds to before the first turn")
            value, start = value.input, self.heads[-1 - value.turns]
        loop = send(value, start)
        # After a rewind or an update, None only lets the graph go on if it has anything to do.
        is_whole_turn = start is None and not isinstance(value, Update)
        while isinstance(value, Update) and value.then is not ...:
            value = value.then
            loop = send(value, None)
        if not self._scenario.skipped and (is_whole_turn or value is not None):
            self._scenario.skipped.extend(_unstored(value, loop, len(self.heads) + 1))
        return loop

    def _input(self, turn: int) -> Any:
        """Asked for once, since `turn_input` may keep state."""
        if not self._next_input:
            self._next_input.append(self._scenario.turn_input(turn, self._seed))
        return self._next_input[0]

    def _scenario_goes_on(self) -> bool:
        """Whether the scenario's next turn deals with the pause itself."""
        if not self._scenario.own_input:
            return False
        following = self._input(len(self.heads) + 1)
        return following is None or isinstance(following, Command | Rewind | Update)


def _unstored(value: Any, loop: Loop, turn: int) -> list[Finding]:
    """Judged by what the run wrote, since LangGraph drops an input without a word."""
    if loop.took_input or loop.is_update:
        return []
    moved = loop.checkpoint_id != loop.began_at
    if value is None or isinstance(value, Command):
        if moved or loop.paused:
            return []
        cause = "it resumes a thread that was not paused"
        remedy = "Give a new message for that turn, or make the graph pause before it."
    elif loop.refused_input:
        cause = f"the graph's input has none of its keys ({', '.join(map(str, value))})"
        remedy = "Give an input with the fields of the graph's input schema."
    else:
        cause = "LangGraph took the run for a resumption of the one before"
        remedy = (
            "A `run_id` that is bound to the graph does this. Give it in `config(seed)`, where "
            "each run gets a new one."
        )
    evidence = f"The input of turn {turn} was not stored, as {cause}."
    return [Finding("input_not_stored", "turn_input", evidence, remedy)]


def _is_prose(answer: Any) -> bool:
    """Whether an answer holds a sentence, as against a decision."""
    if isinstance(answer, dict):
        return "decisions" not in answer and any(map(_is_prose, answer.values()))
    return isinstance(answer, str) and " " in answer
