"""Play one thread of an app, so that it can be left and taken up by another process."""

import contextlib
import pickle
from collections.abc import Callable, Iterator
from typing import Any
from unittest.mock import patch

from langgraph.types import Command

from ckptbench.model.finding import code
from ckptbench.model.rows import namespace_kind, qualified
from ckptbench.model.verdicts import LeftThread
from ckptbench.worker import sandbox
from ckptbench.worker.blame import blaming
from ckptbench.worker.checks.kept_state import changes, content_of, is_empty
from ckptbench.worker.dialogue import Dialogue
from ckptbench.worker.graph_under_test import GraphUnderTest
from ckptbench.worker.internals import Loop
from ckptbench.worker.swap import kind_of
from ckptbench.worker.verification.expected_state import state_of
from ckptbench.worker.verification.recorder import Recorder
from ckptbench.worker.verification.verifier import GraphNamespace

States = dict[GraphNamespace, tuple[str | None, dict[str, Any]]]
"""The checkpoint of each, unless it is the root's head, and the content of its channels."""


class Steering(Recorder):
    """A steering is a recorder that can make a run take snapshots, or stop before each step."""

    def __init__(self, subject: GraphUnderTest) -> None:
        super().__init__(subject.graphs, self._prepare, keeps=False)
        self._subject, self._patches = subject, contextlib.ExitStack()
        self._snapshots = self._stops = False
        self._loops: list[Loop] = []
        self.started: set[str] = set()
        """The nodes that the last call started, also in graphs that cannot be seen from outside."""

    @contextlib.contextmanager
    def call(self, snapshots: bool, stops: bool) -> Iterator[None]:
        self.next_call()
        self._snapshots, self._stops, self._loops, self.started = snapshots, stops, [], set()
        with self._patches, blaming(self._subject, self):
            yield

    def _prepare(self, arguments: dict[str, Any]) -> None:
        self._subject.prepare(arguments)
        for channel in arguments["specs"].values():
            if self._snapshots and kind_of(channel) == "delta":
                self._patches.enter_context(patch.object(channel, "snapshot_frequency", 1))
        if self._stops and self._subject.graphs.name_of(arguments["specs"]) == "":
            arguments["interrupt_before"] = "*"

    def began(self, loop: Loop) -> None:
        super().began(loop)
        self._loops.append(loop)

    def starting_step(self, loop: Loop) -> None:
        self.started |= _due(loop)

    def waiting(self) -> set[str]:
        """The nodes before or in which the last call paused."""
        return {node for loop in self._loops if loop.paused for node in _due(loop)}


def _due(loop: Loop) -> set[str]:
    """Without the tasks of the functional API, which are not known before they start."""
    nodes = set(loop.due_nodes().values()).intersection(loop.nodes)
    return {qualified(namespace_kind(loop.namespace), node) for node in nodes}


class _Leave(Exception):
    """This ends a turn at a pause, before the pause is answered."""


class PlayedThread:
    """A played thread knows what its last run held in memory, which the store must give back."""

    def __init__(self, subject: GraphUnderTest, steering: Steering, left: LeftThread) -> None:
        self._subject, self._steering, self._left = subject, steering, left
        self._number = subject.add_thread(left.seed, left.thread_id, left.runs)
        self._dialogue = Dialogue(subject.scenario, left.seed, subject.stand_ins)
        self._states: States = pickle.loads(left.states) if left.states else {}
        self._loops: dict[GraphNamespace, Loop] = {}
        self._runs, self._waits = left.runs, left.waits
        self._paused_in = len(left.heads)
        self.passed_over: set[str] = set()
        """The nodes that it waited at, and that its resumption did not run."""

    def take_up(self) -> None:
        """As a service does, which knows a thread's pause only from the store."""
        tasks = self._subject.head(self._number).tasks
        asked = {task.name: list(task.interrupts) for task in tasks if task.interrupts}
        self._dialogue.take_up(self._left.heads, self._left.paused_at, asked)

    def play(
        self,
        turns: int,
        leaves: Callable[[tuple[str, ...], int], bool] = lambda waits, turn: False,
        stops: bool = False,
    ) -> bool:
        """True if it was left early, as `leaves` said of the nodes and the turn of a pause."""

        def send(value: Any, start: str | None) -> Loop:
            loop = self._send(value, start, stops)
            if self._waits and leaves(self._waits, self._paused_in):
                raise _Leave
            return loop

        try:
            for _ in range(turns):
                self._dialogue.play(send)
        except _Leave:
            return True
        finally:
            sandbox.explain_failure()
        return False

    def _send(self, value: Any, start: str | None, stops: bool) -> Loop:
        subject, steering, turn = self._subject, self._steering, len(self._dialogue.heads)
        with steering.call(self._left.snapshots and turn % 2 == 1, stops):
            subject.send(self._number, value, start, subject.saver, steering)
        is_resumed = start is None and (value is None or isinstance(value, Command))
        if is_resumed and self._runs == self._left.runs:
            self.passed_over = set(self._waits) - steering.started
        self._runs += 1
        root = next(iter(steering.runs))
        is_paused = root.paused and not root.is_update
        # Other subgraphs start empty at each call, and are restored only if they pause.
        self._loops = {at: each for at, each in self._loops.items() if at[0] in subject.stateful}
        for loop, run in steering.runs.items():
            if run.graph in subject.stateful or (is_paused and loop.paused):
                self._loops[run.graph, loop.namespace] = loop
        self._waits, self._paused_in = (), turn
        if is_paused:
            self._waits = tuple(sorted({*subject.head(self._number).next, *steering.waiting()}))
        return root

    def leave(self) -> LeftThread:
        subject = self._subject
        self._states = {at: each for at, each in self._states.items() if at[0] in subject.stateful}
        for (graph, namespace), loop in self._loops.items():
            live = subject.round_trip(state_of(loop.channels, subject.originals[graph]))
            contents = {name: content_of(value) for name, value in live.items()}
            self._states[graph, namespace] = (loop.checkpoint_id if graph else None, contents)
        heads, head = self._dialogue.heads, subject.head(self._number)
        self._left = self._left._replace(
            thread_id=subject.thread_ids[self._number],
            runs=self._runs,
            heads=tuple(heads[: self._paused_in] if self._waits else heads),
            paused_at=self._loops["", ""].checkpoint_id if self._waits else "",
            waits=self._waits,
            shown=frozenset(_shown(head)),
            states=pickle.dumps(self._states),
        )
        return self._left

    def losses(self, may_lack_fields: bool) -> Iterator[str]:
        """What the store does not give back of the thread as it was left."""
        subject = self._subject
        if self._left.waits and not self._left.shown <= _shown(subject.head(self._number)):
            yield "no longer waits there, so the rest of its turn is dropped without an error"
        for (graph, namespace), (checkpoint, left) in self._states.items():
            if graph not in subject.graphs:
                yield f"loses the state of the subgraph {code(graph)}, which is gone"
                continue
            found = subject.read(self._number, graph, namespace, checkpoint)
            for name, content in left.items():
                path = qualified(graph, name)
                if name in subject.originals[graph]:
                    now = content_of(found.get(name))
                    for change in changes(now, content, path, may_lack_fields):
                        yield f"reads back changed, without an error: {change}"
                elif not (may_lack_fields or is_empty(content)):
                    yield f"loses what it holds in {code(path)}, as that field is gone"


def _shown(head: Any) -> set[str]:
    """What a client sees of a pause: the next nodes, and the ids by which it is answered."""
    return {*head.next, *(interrupt.id for interrupt in head.interrupts)}
