"""Note what each run of a graph writes, as it happens."""

import contextlib
import copy
import functools
import pickle
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ckptbench.model.observations import Turn
from ckptbench.model.rows import namespace_kind, qualified
from ckptbench.model.store_figures import graph_of
from ckptbench.worker.graphs import Graphs
from ckptbench.worker.internals import Loop, Task
from ckptbench.worker.swap import kind_of
from ckptbench.worker.write_meter import WriteMeter

Value = TypeVar("Value")
Step = Callable[[], list[Task]]
"""Gives a superstep's writes as they were when made, whatever changed them in place since."""


@dataclass
class RecordedRun:
    """A recorded run is one loop of a graph, with the writes of each of its steps."""

    loop: Loop
    graph: str
    steps: list[Step] = field(default_factory=list)
    checkpointed: int = 0
    """How many steps the last checkpoint includes. Later ones are pending writes."""


class Recorder:
    """A recorder is a watcher that keeps the runs of some graphs, and counts the updates of all."""

    def __init__(
        self, graphs: Graphs, prepare: Callable[[dict[str, Any]], None], keeps: bool = True
    ) -> None:
        """Without `keeps` it holds on to no write, and so takes no memory of its own."""
        self._graphs = graphs
        self._state = {name: set(graph.stream_channels_list) for name, graph in graphs.items()}
        self.preparing, self._keeps = prepare, keeps
        self.meter: WriteMeter | None = None
        self.nodes = Counter[str]()
        """How often each node has started, for the life of the process."""
        for name, graph in graphs.items():
            if graphs.name_of(graph.channels) == name:  # A graph in two places has one name.
                self._count(name, graph.nodes, 0)
        self.reset()

    def reset(self) -> None:
        """A turn begins."""
        self.turn = Turn()
        self.seconds = 0.0
        """Spent here, to be taken off a timed turn."""
        self.replays = 0
        self.next_call()

    def next_call(self) -> None:
        """A turn may call the graph several times, to resume it."""
        self.runs: dict[Loop, RecordedRun] = {}
        self.last_tasks: list[Sequence[Task]] = []

    def began(self, loop: Loop) -> None:
        self._count(self._graph_of(loop), loop.nodes, 0)
        name = self._graphs.name_of(loop.specs)
        if name is not None and loop.nested == bool(name):
            self.runs[loop] = RecordedRun(loop, name)

    def starting_step(self, loop: Loop) -> None:
        graph, due = self._graph_of(loop), loop.due_nodes()
        self._count(graph, due.values(), 1)
        self.turn.nodes |= {task: qualified(graph, node) for task, node in due.items()}

    def _graph_of(self, loop: Loop) -> str:
        """A graph that could not be seen from outside is named by where it was called."""
        if (name := self._graphs.name_of(loop.specs)) is not None:
            return name
        return graph_of(loop.namespace) or "(another graph)"

    def _count(self, graph: str, nodes: Iterable[str], calls: int) -> None:
        for node in (node for node in nodes if not node.startswith("__")):
            self.nodes[qualified(graph, node)] += calls

    def stepped(self, loop: Loop, tasks: Sequence[Task]) -> None:
        if not self._keeps:
            return
        start = time.perf_counter()
        self.last_tasks.append(tasks)
        if self.meter:
            self.meter.stepped(loop, tasks)
        kind = namespace_kind(loop.namespace)
        written = {name for task in tasks for name, _ in task.writes}
        self.turn.updates.update(
            (kind, name) for name in written if kind_of(loop.specs.get(name)) != "value"
        )
        if run := self.runs.get(loop):
            state = self._state[run.graph]
            kept = [
                Task(t.path, t.name, [w for w in t.writes if w[0] in state], t.triggers)
                for t in tasks
            ]
            run.steps.append(frozen(kept))
            self.turn.steps += not loop.nested
        self.seconds += time.perf_counter() - start

    def checkpointed(self, loop: Loop, saved: bool) -> None:
        if self.meter:
            self.meter.checkpointed(loop)
        if run := self.runs.get(loop):
            run.checkpointed = len(run.steps)
        if saved:
            self.turn.snapshots.update(
                (namespace_kind(loop.namespace), n) for n in loop.snapshots()
            )

    def replayed(self, writes: int) -> None:
        self.replays += writes


def frozen(value: Value) -> Callable[[], Value]:
    """Gives the value as it is now, whatever changes it in place later."""
    # Pickling is ten times as quick as a deep copy, but fails for classes made in a function.
    with contextlib.suppress(Exception):
        return functools.partial(pickle.loads, pickle.dumps(value))
    with contextlib.suppress(Exception):  # The saver will say what it cannot serialize.
        value = copy.deepcopy(value)
    return lambda: value
