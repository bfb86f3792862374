"""Size what a run's nodes write, to be held against a store. See model/store_figures.py."""

import contextlib
from collections import Counter
from collections.abc import Sequence

from langgraph.channels import UntrackedValue
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.constants import START

from ckptbench.model.store_figures import CHECKPOINTS, Written, figure_of
from ckptbench.worker.internals import Loop, Task


class WriteMeter:
    """A write meter counts what `sync` durability would save, in LangGraph's own serializer."""

    def __init__(self, threads: int) -> None:
        self._serializer = JsonPlusSerializer(pickle_fallback=True)
        self._threads: list[list[Written]] = [[] for _ in range(threads)]
        self._paused = [False] * threads
        self._steps: list[tuple[bool, Written]] = []
        """Of the current turn: whether each took in a new input, and what it wrote."""
        self._checkpoints: set[str] = set()

    def stepped(self, loop: Loop, tasks: Sequence[Task]) -> None:
        if not _is_saved(loop):
            return
        written, writes = Counter[str](), [write for task in tasks for write in task.writes]
        for channel, value in writes:
            name = figure_of(loop.namespace, channel)
            if name and not isinstance(loop.specs.get(channel), UntrackedValue):
                with contextlib.suppress(Exception):  # The saver will say what it cannot serialize.
                    written[name] += len(self._serializer.dumps_typed(value)[1])
        self._steps.append((not loop.nested and any(name == START for name, _ in writes), written))

    def checkpointed(self, loop: Loop) -> None:
        """Under `exit` durability, the last one is made twice."""
        if _is_saved(loop) and loop.checkpoint_id not in self._checkpoints:
            self._checkpoints.add(loop.checkpoint_id)
            self._steps.append((False, Counter({CHECKPOINTS: 1})))

    def end_turn(self, thread: int, paused: bool) -> None:
        """As in a store, a turn that brought no new input is a part of the one before."""
        turns = self._threads[thread]
        for is_input, written in self._steps:
            if is_input:
                turns.append(Counter())
            if turns:
                turns[-1].update(written)
        self._steps, self._checkpoints, self._paused[thread] = [], set(), paused

    def finished(self) -> list[list[Written]]:
        """Each thread's turns, without one that still waits for an answer."""
        pairs = zip(self._threads, self._paused, strict=True)
        return [turns[:-1] if paused else turns for turns, paused in pairs]


def _is_saved(loop: Loop) -> bool:
    """A subgraph may have no saver, and a helper graph one of its own."""
    return hasattr(loop.saver, "measured_by_ckptbench")
