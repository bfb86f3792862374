"""The state that a thread should have: its own writes, folded through the original reducers."""

import contextlib
import copy
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import convert_to_messages
from langgraph.channels.ephemeral_value import EphemeralValue
from langgraph.channels.untracked_value import UntrackedValue
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from ckptbench.model.turn_inputs import MAX_REWIND
from ckptbench.worker import internals
from ckptbench.worker.internals import MISSING, Task
from ckptbench.worker.swap import as_plain, holds_messages, kind_of
from ckptbench.worker.verification.difference import UNNAMED
from ckptbench.worker.verification.recorder import RecordedRun, Step

State = dict[str, Any]


def original_channels(graph: Any) -> dict[str, Any]:
    """The channels that hold a graph's lasting state. Call it before any swap."""
    channels = {name: graph.channels[name] for name in graph.stream_channels_list}
    return {
        name: as_plain(channel) if kind_of(channel) == "transcript" else channel
        for name, channel in channels.items()
        if not isinstance(channel, UntrackedValue | EphemeralValue)
    }


def state_of(channels: Mapping[str, Any], names: Iterable[str]) -> State:
    there = (name for name in names if name in channels)  # A factory may vary its schema.
    return {name: channels[name].get() for name in there if channels[name].is_available()}


class ExpectedState:
    """An expected state follows one namespace of one thread, with nothing from the store."""

    def __init__(self, originals: dict[str, Any]) -> None:
        self.originals = originals
        self._specs = {name: _as_meant(channel) for name, channel in originals.items()}
        self.state: State = {}
        """At the head, pending writes included."""
        self.head: str | None = None
        self._checkpoints: dict[str, State] = {}
        self._at_head: dict[str, Any] = {}
        self._ids = itertools.count()
        self._unnamed_in: set[str] = set()

    def knows(self, checkpoint: str) -> bool:
        return checkpoint in self._checkpoints

    def at(self, checkpoint: str) -> State:
        return state_of(self._channels(self._checkpoints[checkpoint]), self.originals)

    def follow(self, run: RecordedRun) -> None:
        loop = run.loop
        # Going on with the same channels keeps the message index that they have built.
        channels = self._at_head if loop.began_at == self.head else {}
        channels = channels or self._channels(self._checkpoints.get(loop.began_at, {}))
        self.head = loop.checkpoint_id
        self._apply(channels, run.steps[: run.checkpointed])
        self._checkpoints[self.head] = {name: _saved(channels[name]) for name in channels}
        self._apply(channels, run.steps[run.checkpointed :])
        self.state = state_of(channels, channels)
        self._at_head = channels if run.checkpointed == len(run.steps) else {}
        if len(self._checkpoints) > MAX_REWIND + 2:
            del self._checkpoints[next(iter(self._checkpoints))]

    def take_ids(self, live: State) -> None:
        """Name messages as the graph did, so that later comparisons can take the quick way."""
        for name in self._unnamed_in & live.keys():
            for own, graphs in zip(self.state[name], live[name], strict=False):
                if own.id.startswith(UNNAMED):
                    own.id = graphs.id
            self._at_head = {}
        self._unnamed_in.clear()

    def adopt(self, name: str, value: Any) -> None:
        """Take a channel's value at the head as right."""
        assert self.head is not None
        self.state[name] = self._checkpoints[self.head][name] = value
        self._at_head = {}

    def pass_through(self, name: str, round_trip: Callable[[Any], Any]) -> None:
        """A channel that the app stores whole goes on from what the serializer makes of it."""
        assert self.head is not None
        saved = self._checkpoints[self.head]
        if kind_of(self.originals[name]) != "delta" and saved[name] is not MISSING:
            saved[name] = round_trip(saved[name])
            self._at_head = {}

    def _channels(self, saved: State) -> dict[str, Any]:
        # Copied, because a reducer may change its left side in place.
        return {
            name: spec.from_checkpoint(_copied(saved.get(name, MISSING)))
            for name, spec in self._specs.items()
        }

    def _apply(self, channels: dict[str, Any], steps: list[Step]) -> None:
        for step in steps:
            tasks = [self._named(task) for task in step()]
            for name, channel in channels.items():
                # Such as removing a message that this state lacks. It then differs from the
                # live one, and the comparison decides which of them is at fault.
                with contextlib.suppress(Exception):
                    internals.apply_step(name, channel, tasks)

    def _named(self, task: Task) -> Task:
        """`add_messages` makes up a random id for a message that has none."""
        writes = []
        for name, value in task.writes:
            channel = self.originals.get(name)
            if channel and holds_messages(channel) and not internals.is_overwrite(value):
                value = convert_to_messages(value if isinstance(value, list) else [value])
                for message in value:
                    if message.id is None:
                        message.id = f"{UNNAMED}{next(self._ids)}"
                        self._unnamed_in.add(name)
            writes.append((name, value))
        return replace(task, writes=writes)


def _as_meant(channel: Any) -> Any:
    """Some releases' batch reducer ignores the order to remove all messages. This one cannot."""
    if kind_of(channel) != "delta" or not holds_messages(channel):
        return channel

    def reduce(state: list[Any], writes: Sequence[Any]) -> Any:
        messages = [m for write in writes for m in (write if isinstance(write, list) else [write])]
        ends = [n for n, m in enumerate(messages, 1) if getattr(m, "id", "") == REMOVE_ALL_MESSAGES]
        return (
            channel.reducer([], [messages[ends[-1] :]]) if ends else channel.reducer(state, writes)
        )

    return internals.DeltaChannel(reduce, channel.typ)


def _saved(channel: Any) -> Any:
    if kind_of(channel) == "delta":
        return _copied(channel.get()) if channel.is_available() else MISSING
    return _copied(channel.checkpoint())


def _copied(value: Any) -> Any:
    return value if value is MISSING else copy.copy(value)
