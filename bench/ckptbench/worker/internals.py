"""The only module that touches LangGraph's private names, for every release from 1.0 on."""

import asyncio
import contextlib
import functools
import importlib
import inspect
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, Protocol
from unittest.mock import patch

from langgraph.checkpoint.base import CheckpointTuple, get_checkpoint_metadata
from langgraph.checkpoint.serde import jsonplus
from langgraph.pregel import _algo, _checkpoint, _executor, _loop, main

from ckptbench.model.rows import INTERRUPT, WHOLE_STATE

CHECKPOINTER_KEY = "__pregel_checkpointer"
_SEND_KEY = "__pregel_send"
_SAVER_CALLS = ("put_writes", "_put_checkpoint_after_previous", "_checkpointer_put_after_previous")
_SAVER_DUMPS = ("_dump_blobs", "_dump_writes")
_UPDATED = "updated"
_INPUT, _START = "__input__", "__start__"
ENTRYPOINT_STATE = "__previous__"
Writes = list[tuple[str, Any]]


def _optional(module: str, name: str) -> Any:
    try:
        return getattr(importlib.import_module(module), name, None)
    except ImportError:
        return None


# Each of these is None on a release that lacks it.
DeltaChannel = _optional("langgraph.channels.delta", "DeltaChannel")
TranscriptChannel = _optional("langgraph.channels.transcript", "TranscriptChannel")
messages_batch_reducer = _optional("langgraph.graph.message", "_messages_delta_reducer")
_Snapshot = _optional("langgraph.checkpoint.serde.types", "_DeltaSnapshot")
_TranscriptWrite = _optional("langgraph.checkpoint.serde.types", "_TranscriptWrite")
_TranscriptRef = _optional("langgraph.checkpoint.serde.types", "_TranscriptRef")
_get_overwrite = _optional("langgraph.channels.binop", "_get_overwrite")
MISSING = _optional("langgraph._internal._typing", "MISSING")


def is_a(value: Any, kind: Any) -> bool:
    return kind is not None and isinstance(value, kind)


def is_snapshot(value: Any) -> bool:
    return is_a(value, _Snapshot)


def in_form_of(stored: Any, value: Any) -> Any:
    """The value as a snapshot, if the stored one is."""
    return _Snapshot(value) if is_snapshot(stored) else value


def is_overwrite(value: Any) -> bool:
    return bool(_get_overwrite and _get_overwrite(value)[0])


def is_messages_batch_reducer(reducer: Any) -> bool:
    """LangGraph's own, or the copy of it that deepagents keeps."""
    return getattr(reducer, "__name__", "") == "_messages_delta_reducer"


def default_snapshot_frequency() -> int | None:
    if DeltaChannel is None:
        return None
    return int(inspect.signature(DeltaChannel).parameters["snapshot_frequency"].default)


def use_superstep_bound(bound: int) -> None:
    """LangGraph reads its variable when it is imported, which is before an app's .env is."""
    if hasattr(_checkpoint, "DELTA_MAX_SUPERSTEPS_SINCE_SNAPSHOT"):
        vars(_checkpoint)["DELTA_MAX_SUPERSTEPS_SINCE_SNAPSHOT"] = bound


def add_to_metadata(entries: Callable[[Any], dict[str, Any]]) -> None:
    """Give the checkpoints of every run these entries, which are made from the run's config."""

    def put(original: Any, loop: Any, metadata: dict[str, Any]) -> None:
        metadata.update(entries(loop.checkpoint_config) | metadata)
        original(loop, metadata)

    _wrap(_loop.PregelLoop, "_put_checkpoint", put)


def blob_handlers(encryption: Any) -> tuple[Any, Any]:
    """Those with which langgraph-sdk's `Encryption` encrypts and decrypts, or None."""
    return encryption._blob_encryptor, encryption._blob_decryptor


def stored_pieces(value: Any) -> list[Any]:
    """The objects that a saver serializes for one channel value."""
    if is_a(value, _TranscriptWrite):
        return [_TranscriptRef(value.transcript_id, value.head), *(e.value for e in value.entries)]
    return [value]


@dataclass(frozen=True)
class Task:
    """A task is the writes of one node in one superstep."""

    path: tuple[Any, ...]
    name: str
    writes: Writes
    triggers: Sequence[str]


def apply_step(name: str, channel: Any, tasks: Sequence[Task]) -> None:
    """Apply a superstep's writes to one channel, in the order in which this release does."""
    own = [replace(task, writes=[w for w in task.writes if w[0] == name]) for task in tasks]
    unversioned: Any = {"versions_seen": {}, "channel_versions": {}}
    # Without a version, a channel counts as not written, and a Topic would be emptied.
    _algo.apply_writes(unversioned, {name: channel}, own, lambda *_: 1, {})


class Loop:
    """A loop is one run of a graph or subgraph, from loading its checkpoint to its last step."""

    def __init__(self, loop: Any) -> None:
        self._loop = loop
        self.specs: dict[str, Any] = loop.specs
        self.channels: dict[str, Any] = loop.channels
        self.nested: bool = loop.is_nested
        self.namespace: str = loop.checkpoint_config["configurable"].get("checkpoint_ns", "")
        self.saver: Any = loop.checkpointer
        self.began_empty = not loop.checkpoint["channel_versions"]
        self.began_at = self.checkpoint_id
        self.took_input = False
        """Whether any of its input has been written to the graph's state."""
        self.refused_input = False
        """Whether its input is a mapping, of which the graph's input schema let nothing in."""

    def note_input(self, tasks: Sequence[Task]) -> None:
        """An input is first written whole. A StateGraph's first step then picks out its fields."""
        given = self._loop.input
        for task in tasks:
            if task.name == _INPUT:
                self.took_input |= any(name in self.specs for name, _ in task.writes)
            elif task.name == _START and isinstance(given, dict) and given:
                self.refused_input = {*given, WHOLE_STATE}.isdisjoint(
                    name for name, _ in task.writes
                )
                self.took_input &= not self.refused_input

    @property
    def checkpoint_id(self) -> str:
        return str(self._loop.checkpoint["id"])

    @property
    def paused(self) -> bool:
        """Once it has ended: whether it did so with tasks still to run."""
        return bool(self._loop.status != "done")

    @property
    def is_update(self) -> bool:
        return bool(self._loop.status == _UPDATED)

    @property
    def nodes(self) -> list[str]:
        return list(self._loop.nodes)

    def due_nodes(self) -> dict[str, str]:
        """By task id, those of the current step that have not yet run to their end."""
        return {key: task.name for key, task in self._loop.tasks.items() if not task.writes}

    def interrupts(self) -> dict[str, list[Any]]:
        """Once it has paused: what each node asks. A pause between two nodes asks nothing."""
        asked: dict[str, dict[str, Any]] = {}
        for task, channel, value in self._loop.checkpoint_pending_writes:
            if channel == INTERRUPT and task in self._loop.tasks:
                for interrupt in value if isinstance(value, Sequence) else [value]:
                    asked.setdefault(self._loop.tasks[task].name, {})[interrupt.id] = interrupt
        return {node: list(by_id.values()) for node, by_id in asked.items()}

    def snapshots(self) -> list[str]:
        """The channels whose whole value the current checkpoint holds as a snapshot."""
        values = self._loop.checkpoint["channel_values"]
        return [name for name, value in values.items() if is_snapshot(value)]

    def release(self) -> None:
        """Once it has ended: let its state be freed with it, and not by a later collection."""
        if isinstance(self.channels, _Channels):
            del self.channels.loop
        for name, value in list(vars(self._loop).items()):
            if inspect.ismethod(value) and value.__self__ is self._loop:
                delattr(self._loop, name)

    def head(self) -> CheckpointTuple | None:
        """What the saver would now give for this thread, if the run ended with nothing pending."""
        loop = self._loop
        moved = self.checkpoint_id != self.began_at
        if self.paused or loop.checkpoint_pending_writes or not moved:
            return None
        keys = ("thread_id", "checkpoint_ns", "checkpoint_id")
        return CheckpointTuple(
            {"configurable": {key: loop.checkpoint_config["configurable"][key] for key in keys}},
            loop.checkpoint,
            get_checkpoint_metadata(loop.checkpoint_config, loop.checkpoint_metadata),
            loop.prev_checkpoint_config,
            [],
        )


class Watcher(Protocol):
    """A watcher is told what each run of a graph does."""

    def preparing(self, arguments: dict[str, Any]) -> None:
        """A run is being built. Its `specs`, `checkpointer`, `store` and `cache` may be changed."""

    def began(self, loop: Loop) -> None: ...

    def starting_step(self, loop: Loop) -> None: ...

    def stepped(self, loop: Loop, tasks: Sequence[Task]) -> None: ...

    def checkpointed(self, loop: Loop, saved: bool) -> None: ...

    def replayed(self, writes: int) -> None: ...


class _Channels(dict[str, Any]):
    """A run's channels, which `apply_writes` is given, with the way back to the run."""

    loop: Loop


def watch(watcher: Watcher) -> None:
    """Report every run in this process. Nothing that a run reads or writes is altered."""

    def prepare(original: Any, loop: Any, *args: Any, **kwargs: Any) -> None:
        watcher.preparing(kwargs)
        original(loop, *args, **kwargs)

    def first(original: Any, loop: Any, **kwargs: Any) -> Any:
        loop.channels = _Channels(loop.channels)
        loop.channels.loop = Loop(loop)
        watcher.began(loop.channels.loop)
        return original(loop, **kwargs)

    def tick(original: Any, loop: Any) -> bool:
        if goes_on := bool(original(loop)):
            watcher.starting_step(loop.channels.loop)
        return goes_on

    def apply(original: Any, checkpoint: Any, channels: _Channels, tasks: Any, *rest: Any) -> Any:
        tasks = list(tasks)
        updated = original(checkpoint, channels, tasks, *rest)
        channels.loop.note_input(tasks)
        watcher.stepped(channels.loop, tasks)
        return updated

    def put(original: Any, loop: Any, metadata: Any) -> None:
        pending = getattr(loop, "_put_checkpoint_fut", None)
        original(loop, metadata)
        saved = getattr(loop, "_put_checkpoint_fut", None) is not pending
        watcher.checkpointed(loop.channels.loop, saved)

    def replay(original: Any, channel: Any, writes: Sequence[Any]) -> None:
        watcher.replayed(len(writes))
        original(channel, writes)

    _wrap(_loop.SyncPregelLoop, "__init__", prepare)
    _wrap(_loop.AsyncPregelLoop, "__init__", prepare)
    _wrap(_loop.PregelLoop, "_first", first)
    _wrap(_loop.PregelLoop, "_put_checkpoint", put)
    _wrap(_loop.PregelLoop, "tick", tick)
    _wrap(_loop, "apply_writes", apply)
    if DeltaChannel is not None:
        _wrap(DeltaChannel, "replay_writes", replay)


@contextlib.contextmanager
def watching_update(watcher: Watcher, graph: Any, began_at: str | None) -> Iterator[None]:
    """Report an `update_state`, which has no loop of its own, as a run of the root graph."""
    state = SimpleNamespace(
        specs=graph.channels, channels={}, nodes={}, is_nested=False, status=_UPDATED, tasks={},
        checkpoint_config={"configurable": {}}, checkpoint_pending_writes=[],
        checkpointer=graph.checkpointer,
        checkpoint={"id": began_at, "channel_versions": began_at},
    )  # fmt: skip
    loop, library = Loop(state), vars(main)
    apply_writes, create_checkpoint = library["apply_writes"], library["create_checkpoint"]

    def apply(checkpoint: Any, channels: Any, tasks: Any, *rest: Any) -> Any:
        tasks = list(tasks)
        updated = apply_writes(checkpoint, channels, tasks, *rest)
        watcher.stepped(loop, tasks)
        return updated

    def create(checkpoint: Any, channels: Any, *args: Any, **kwargs: Any) -> Any:
        state.checkpoint = create_checkpoint(checkpoint, channels, *args, **kwargs)
        loop.channels.update(channels or {})
        watcher.checkpointed(loop, True)
        return state.checkpoint

    watcher.began(loop)
    with patch.multiple(main, apply_writes=apply, create_checkpoint=create):
        yield


def filter_writes(for_step: Callable[[dict[str, Any]], Callable[[Writes], Writes]]) -> None:
    """From now on, each input and each task's writes pass through their step's filter."""

    def filter_of(loop: Any) -> Callable[[Writes], Writes]:
        # A write to a channel that starts a node does something, whatever it holds.
        return for_step({n: c for n, c in loop.channels.items() if n not in loop.trigger_to_nodes})

    def first(original: Any, loop: Any, **kwargs: Any) -> Any:
        if type(loop.input) is dict:
            loop.input = dict(filter_of(loop)(list(loop.input.items())))
        return original(loop, **kwargs)

    def tick(original: Any, loop: Any) -> bool:
        if goes_on := bool(original(loop)):
            loop.write_filter = filter_of(loop)
        return goes_on

    def put_writes(original: Any, loop: Any, task: str, writes: Any, **kwargs: Any) -> None:
        # The task's own list is changed, since that is what the step applies.
        if (
            hasattr(loop, "write_filter")
            and task in loop.tasks
            and writes is loop.tasks[task].writes
        ):
            kept = loop.write_filter(list(writes))
            writes.clear()
            writes.extend(kept or [("__no_writes__", None)])
        original(loop, task, writes, **kwargs)

    _wrap(_loop.PregelLoop, "_first", first)
    _wrap(_loop.PregelLoop, "tick", tick)
    _wrap(_loop.PregelLoop, "put_writes", put_writes)


def _wrap(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(original, *args, **kwargs)

    setattr(owner, name, wrapped)


@contextlib.contextmanager
def saving_inline() -> Iterator[None]:
    """Make the saver's calls at once: handing them to threads takes longer."""
    submit, to_thread = _executor.BackgroundExecutor.submit, asyncio.to_thread

    async def awaited_inline(call: Any, /, *args: Any, **kwargs: Any) -> Any:
        if getattr(call, "__name__", "") in _SAVER_DUMPS:
            return call(*args, **kwargs)
        return await to_thread(call, *args, **kwargs)

    def inline(executor: Any, call: Any, *args: Any, **kwargs: Any) -> Any:
        if getattr(call, "__name__", "") not in _SAVER_CALLS:
            return submit(executor, call, *args, **kwargs)
        done: Future[Any] = Future()
        done.set_result(call(*args, **kwargs))
        return done

    with (
        patch.object(_executor.BackgroundExecutor, "submit", inline),
        patch.object(asyncio, "to_thread", awaited_inline),
    ):
        yield


encode_object: Callable[[Any], Any] = jsonplus._msgpack_default
"""How the serializer encodes an object that msgpack does not know, such as a message."""


def encoding_with(
    prepare: Callable[[Any], Any], encode: Callable[[Any], Any]
) -> contextlib.AbstractContextManager[Any]:
    """`prepare` sees each value before msgpack does, and `encode` stands in for `encode_object`."""
    pack = jsonplus._msgpack_enc
    return patch.multiple(
        jsonplus, _msgpack_default=encode, _msgpack_enc=lambda value: pack(prepare(value))
    )


def writes_state(value: Any) -> bool:
    """Whether it is a means of writing from inside a task: the config's key for that, or a task."""
    kind = type(value)
    return value == _SEND_KEY if kind is str else kind.__name__ == "_TaskFunction"
