"""Get the writes of one run of a graph into the stores of several cases, and quickly."""

import copy
import functools
import inspect
import itertools
import random
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from types import SimpleNamespace
from typing import Any

from ckptbench.support.errors import SharingUnsafe

_WRITES = ("put", "put_writes", "delete_thread", "prune")
_METHODS = (*_WRITES, *(f"a{name}" for name in _WRITES))
_CONNECTIONS = 2
# Below this a hand-off costs more than it saves. Above it a store is large enough that the few
# pages left part-filled by a second writer do not show.
_LARGE_BYTES = 200_000


def fan_out(savers: Sequence[Any]) -> Any:
    """A saver that reads from the first of these, and writes to them all."""
    if len({_version_form(saver) for saver in savers}) > 1:
        raise SharingUnsafe("the savers number their channels' versions differently")
    saver = copy.copy(savers[0])
    for name in (name for name in _METHODS if len(savers) > 1 and hasattr(saver, name)):
        # The first is called last, so that a server can work on a large value meanwhile.
        setattr(saver, name, _calling_each([getattr(each, name) for each in reversed(savers)]))
    return saver


def _version_form(saver: Any) -> tuple[type, int]:
    seeded = random.getstate()  # A version holds a random number, and the run's must not shift.
    version = saver.get_next_version(None, None)
    random.setstate(seeded)
    return type(version), len(str(version).partition(".")[0])


def _calling_each(methods: Sequence[Callable[..., Any]]) -> Callable[..., Any]:
    @functools.wraps(methods[-1])
    def call(*args: Any, **kwargs: Any) -> Any:
        return [method(*args, **kwargs) for method in methods][-1]

    @functools.wraps(methods[-1])
    async def await_call(*args: Any, **kwargs: Any) -> Any:
        return [await method(*args, **kwargs) for method in methods][-1]

    return await_call if inspect.iscoroutinefunction(methods[-1]) else call


class WriteLog:
    """A write log notes a timed turn's calls of one saver, for the others to make afterwards."""

    def __init__(self, real: Any) -> None:
        self._serde = real.serde
        self._calls: list[tuple[str, tuple[Any, ...], dict[str, Any]]] = []
        self._sizes: list[tuple[Any, int]] = []
        self.saver = copy.copy(real)
        self.saver.serde = copy.copy(real.serde)
        self.saver.serde.dumps_typed = self._dumps_typed
        for name in (name for name in _METHODS if hasattr(real, name)):
            setattr(self.saver, name, self._noting(name, getattr(self.saver, name)))

    def repeat(self, saver: Any, wait: Callable[[Any], Any]) -> None:
        if any(len(self._serde.dumps_typed(value)[1]) != size for value, size in self._sizes):
            raise SharingUnsafe("a later step changed a value that was already saved")
        for name, args, kwargs in self._calls:
            wait(getattr(saver, name)(*args, **kwargs))

    def _dumps_typed(self, value: Any) -> Any:
        typed = self._serde.dumps_typed(value)
        self._sizes.append((value, len(typed[1])))
        return typed

    def _noting(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def noted(*args: Any, **kwargs: Any) -> Any:
            self._calls.append((name, args, kwargs))
            return method(*args, **kwargs)

        return noted


class ParallelWriter:
    """A parallel writer calls the real saver's `put` on connections of its own.

    A server can then compress a turn's large checkpoints on several cores at once.
    """

    def __init__(self, real: Any, connect: Callable[[], Any]) -> None:
        self._real, self._connect = real, connect
        self._savers: list[Any] = []
        self._next = itertools.cycle(range(_CONNECTIONS))
        self._pool = ThreadPoolExecutor(_CONNECTIONS)
        self._pending: list[Future[Any]] = []

    def put(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        # Serialized now, before a later step can change a value in place.
        values = [v for name, v in checkpoint["channel_values"].items() if name in new_versions]
        ready = {id(value): self._real.serde.dumps_typed(value) for value in values}
        large = sum(len(data) for _, data in ready.values()) >= _LARGE_BYTES
        if large and not self._savers:
            self._savers = [self._connect() for _ in range(_CONNECTIONS)]
        saver = copy.copy(self._savers[next(self._next)] if large else self._real)
        saver.serde = SimpleNamespace(dumps_typed=lambda value: ready[id(value)])
        if not large:
            return saver.put(config, checkpoint, metadata, new_versions)
        self._pending.append(
            self._pool.submit(saver.put, config, checkpoint, metadata, new_versions)
        )
        return config  # LangGraph's loop makes the next config itself.

    def drain(self) -> None:
        while self._pending:
            self._pending.pop().result()
