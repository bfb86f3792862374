"""Play one turn of an app with some answers, in memory, and note what it reached."""

import copy
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from langgraph.channels import LastValue
from pydantic import ValidationError

from ckptbench.model.case import Case, Workload
from ckptbench.model.jobs import Job
from ckptbench.model.profile import Choice
from ckptbench.model.reducer import PLAIN
from ckptbench.model.usage import Usage
from ckptbench.support.errors import AsyncOnly
from ckptbench.worker import internals
from ckptbench.worker.blame import blaming
from ckptbench.worker.dialogue import Dialogue
from ckptbench.worker.graph_under_test import GraphUnderTest
from ckptbench.worker.internals import Loop, Task
from ckptbench.worker.pilot.tracing import Place, Trace
from ckptbench.worker.stand_ins.tools import waiting
from ckptbench.worker.stand_ins.turns import TurnState, current_nodes, current_task
from ckptbench.worker.stand_ins.values import choices
from ckptbench.worker.stand_ins.values.choices import Slot
from ckptbench.worker.verification.recorder import Recorder

Trouble = Place | str | None
"""The place that raised an error, a tool that turned its arguments down, or None for elsewhere."""
# A turn counts as endless past so many runs of a node in one graph, or values for a slot in one
# task. Where nothing is made up no answer can end it, and only all its tasks are limited.
_MOST_PASSES, _MOST_TASKS = 40, 1000
_WIDEST_STEP = 150
ORDINALS = 3
"""So many of a node's replies or pauses can each have a choice of its own."""
_ABOUT_VALUES = (ValueError, LookupError, TypeError, AttributeError)
_STORED = ("storage", "writes", "blobs")


class _Endless(BaseException):
    """It is not an Exception, so that the app does not catch it."""


class Point(NamedTuple):
    """A point is a thread between two turns. Any number of trials can start from it."""

    dialogue: Dialogue
    turn: TurnState | None
    stored: dict[str, Any]
    """What the saver holds."""

    @property
    def value_bytes(self) -> int:
        return sum(len(value) for _, value in self.stored["blobs"].values())


class Met(NamedTuple):
    """A slot that was met had this value first, in this node."""

    slot: Slot
    value: Any
    node: str


@dataclass(eq=False)
class Trial:
    """A trial is one turn, with what it was given and what came of it."""

    start: Point
    held: dict[str, Any]
    """By field, the values that are being tried."""
    trace: Trace = field(default_factory=Trace)
    slots: dict[tuple[str, str], Met] = field(default_factory=dict)
    """By field and kind, those that the user's own choices leave free."""
    repeated: set[str] = field(default_factory=set)
    """The fields of the replies and answers that one task asked for more than once."""
    nodes: Counter[str] = field(default_factory=Counter)
    reached: set[object] = field(default_factory=set)
    """Nodes, channels and tools."""
    troubles: set[Trouble] = field(default_factory=set)
    said: dict[str, str] = field(default_factory=dict)
    """By tool, its description and its last reply."""
    skipped: set[str] = field(default_factory=set)
    """The tools that left work undone, for want of the right arguments."""
    updated: set[str] = field(default_factory=set)
    """The fields of the input to whose channel a node wrote another value."""
    error: BaseException | None = None
    cause: Trouble = None
    """Where the error arose."""
    end: Point | None = None
    """None unless the turn ended well."""

    @property
    def is_endless(self) -> bool:
        return isinstance(self.error, _Endless)

    @property
    def failed(self) -> bool:
        return not (self.end or self.is_endless)

    def passes(self, trouble: Trouble) -> bool:
        """Whether it came through where another trial had trouble. Going round does not count."""
        if trouble is None:
            return self.end is not None
        if isinstance(trouble, str):
            return ("tool", trouble) in self.reached and trouble not in self.troubles
        return self.trace.ran(trouble) and trouble not in self.troubles


class Player(Recorder):
    """A player runs the trials of one app."""

    def __init__(self, workload: Workload, api: str | None) -> None:
        case = Case(workload, (), PLAIN, durability="exit", serde="pickle", api=api)
        self.subject = subject = GraphUnderTest(Job(case))
        super().__init__(subject.graphs, subject.prepare, keeps=False)
        internals.watch(self)
        waiting.shorten_brief_waits()
        choices.listeners.append(self._meet)
        self.given = subject.stand_ins.profile
        """The user's profile."""
        self.first = self._point(Dialogue(subject.scenario, 0, subject.stand_ins))
        self.found: list[Choice] = []
        """The choices for whatever a trial does not hold."""
        self.tasks = 0
        """In all trials so far."""
        self.routes = [route for graph in subject.graphs.values() for route in _routes(graph)]
        self.arguments: set[str] = set()
        """The fields of the text arguments of tools that have worked."""
        self.skipped: set[str] = set()
        """In any trial."""
        self.usage = Usage()

    @property
    def has_nodes_left(self) -> bool:
        return not all(self.nodes.values())

    @property
    def has_tools_left(self) -> bool:
        return not self.usage.tools <= self.usage.calls.keys()

    def play(self, start: Point, held: dict[str, Any]) -> Trial:
        subject, dialogue = self.subject, start.dialogue.copy()
        tried = [Choice(name, (value,), (1,)) for name, value in held.items()]
        subject.stand_ins.profile = self.given.with_choices([*tried, *self.found])
        subject.stand_ins.go_back(0, copy.deepcopy(start.turn))
        vars(subject.saver).update(copy.deepcopy(start.stored))
        random.seed(len(dialogue.heads))
        self._trial = trial = Trial(start, held)
        self._passes, self._inputs = Counter[object](), dict[str, str]()
        self.reset()
        trial.trace.start()
        try:
            subject.configs[0] = subject.scenario.thread_config(0)
            waiting.limited(lambda: dialogue.play(self._send))
        except AsyncOnly:
            raise
        except BaseException as error:
            trial.error = trial.error or error
        finally:
            trial.trace.stop()
        trial.end = None if trial.error else self._point(dialogue)
        self.tasks += trial.nodes.total() + 1
        self._note_tools(trial)
        self._note_errors(trial)
        return trial

    def _point(self, dialogue: Dialogue) -> Point:
        stored = {name: getattr(self.subject.saver, name) for name in _STORED}
        return Point(dialogue, self.subject.stand_ins.turn(), stored)

    def _send(self, value: Any, start: str | None) -> Loop:
        self.next_call()
        with blaming(self.subject, self):
            try:
                self.subject.send(0, value, start, self.subject.saver, self)
            except Exception as error:
                self._trial.error = error
                raise
        return next(iter(self.runs))

    def _meet(self, slot: Slot, value: Any) -> None:
        node = (current_nodes() or [slot.field.partition(".")[0]])[-1]
        fields, key = [slot.field], (slot.field, current_task())
        if slot.kind in ("reply", "answer"):
            self._pass(key)
        if (ordinal := self._passes[key]) > 1:
            self._trial.repeated.add(slot.field)
            if slot.kind == "answer" and ordinal <= ORDINALS:
                fields.append(f"{slot.field}{ordinal}")
        for name in () if choices.choice_for(self.given, slot) else fields:
            met = Met(slot._replace(field=name), value, node)
            self._trial.slots.setdefault((name, slot.kind), met)

    def _pass(self, key: object) -> None:
        self._passes[key] += 1
        is_circling = self._trial.slots and self._passes[key] > _MOST_PASSES
        if is_circling or self._trial.nodes.total() > _MOST_TASKS:
            raise _Endless

    def starting_step(self, loop: Loop) -> None:
        super().starting_step(loop)
        due = Counter(self.turn.nodes[task] for task in loop.due_nodes())
        self._trial.nodes += due
        self._trial.reached.update(("node", node) for node in due)
        if self._trial.slots and due.total() > _WIDEST_STEP:
            raise _Endless  # Most likely a text has been taken for a list of its letters.
        for node in due:
            self._pass((loop, node))

    def stepped(self, loop: Loop, tasks: Sequence[Task]) -> None:
        trial = self._trial
        for name, value in (write for task in tasks for write in task.writes):
            if name.startswith("branch:") and name not in loop.specs:
                # LangGraph only logs this, and ends the turn.
                trial.error = ValueError("a router named no node")
            if name.startswith(("branch:", "__")):
                continue
            trial.reached.add(("channel", name))
            if isinstance(value, list) and value:
                trial.reached.add(("items", name))
                trial.trace.covered["items", name] += len(value)
            is_input = any(each == f"input.{name}" for each, _ in list(trial.slots))
            is_input &= isinstance(loop.specs.get(name), LastValue)
            if is_input and self._inputs.setdefault(name, repr(value)) != repr(value):
                trial.updated.add(f"input.{name}")

    def _note_tools(self, trial: Trial) -> None:
        self.usage.add(self.subject.stand_ins.tally.drain())
        for tool in self.subject.stand_ins.tools.drain():
            trial.said[tool.name] = tool.said
            if not tool.was_refused and any(tool.skipped()):
                trial.skipped.add(tool.name)
                self.skipped.add(tool.name)
            if tool.name in trial.skipped or (tool.stood_in and not tool.was_refused):
                trial.troubles.add(tool.name)
                trial.trace.covered[tool.name, tool.complaint] = 1
            else:
                trial.reached.add(("tool", tool.name))
                texts = (name for name, kind in trial.slots if kind == "string")
                self.arguments.update(name for name in texts if name.startswith(f"{tool.name}."))

    def _note_errors(self, trial: Trial) -> None:
        """Another error at the same place is progress too, unless it only quotes another value."""
        trace = trial.trace
        trace.covered[frozenset(trial.nodes), trial.failed] = 1
        for error, at, line in list(trace.errors):
            # A line that raises on purpose can only be gone round.
            place = None if "RAISE_VARARGS" in line.names else at
            if error is trial.error and not trial.is_endless:
                trial.cause = place
            if isinstance(error, _ABOUT_VALUES):
                trial.troubles.update(filter(None, [place]))
                key = str(error).strip("'") if isinstance(error, KeyError) else ""
                is_named = key in line.names or (key.isidentifier() and key not in str(trial.held))
                count = error.error_count() if isinstance(error, ValidationError) else 0
                trace.covered[at, type(error), is_named and key, count] = 1
        if not trial.end:
            trial.troubles.add(trial.cause)


def _routes(graph: Any) -> list[str]:
    """What the routers of a graph may return."""
    branches = getattr(getattr(graph, "builder", None), "branches", {}).values()
    ends = (end for each in branches for branch in each.values() for end in branch.ends or ())
    return [name for name in (*ends, *graph.nodes) if isinstance(name, str) and name[:2] != "__"]
