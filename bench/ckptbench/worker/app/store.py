"""A graph's long-term store: an empty one, or its own with what it writes kept apart."""

import asyncio
import copy
import inspect
import json
import threading
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    Op,
    PutOp,
    Result,
    SearchOp,
)
from langgraph.store.memory import InMemoryStore

from ckptbench.backends import BACKENDS
from ckptbench.model.source import Deployment
from ckptbench.worker import explain
from ckptbench.worker.app.importing import load_named

_LOCAL_STORES = tuple(
    f"langgraph.store.{name}" for name, backend in BACKENDS.items() if not backend.has_server
)
_BARE_VALUE = "__value__"
_NO_LIMIT = 2**31 - 1
_Namespace = tuple[str, ...]

_wrappers: dict[int, "OverlayStore"] = {}
"""By the id of the app's store. Each wrapper keeps that store alive, so no id is used twice."""


def server_store(deployment: Deployment | None) -> tuple[InMemoryStore, list[str]]:
    """An empty store, with the index that a langgraph.json asks for."""
    section = json.loads(deployment.store) if deployment else {}
    notes = []
    if section.get("path"):
        notes.append(
            f"langgraph.json names its own store, {Path(section['path']).name}. It was not "
            "opened, and an empty store took its place."
        )
    if deployment and (index := section.get("index")):
        try:
            # The store itself looks up `provider:model`.
            embed = index["embed"]
            embed = load_named(embed, deployment) if ".py:" in embed else embed
            return ServerStore(index=index | {"embed": embed}), notes
        except Exception as error:
            notes.append(
                f"The embeddings of the store's index did not load ({type(error).__name__}), so "
                "its searches are not ranked."
            )
    return ServerStore(), notes


def attach_store(
    graph: Any, default: InMemoryStore, notes: list[str], allow_network: bool
) -> list[str]:
    """Give the graph the store that it runs with, and say how that differs from production's."""
    own = graph.store
    if own is None or own is default:
        graph.store = default
        return notes
    if is_on_server(own) and not allow_network:
        graph.store = never_read(own)
        return [
            f"The graph's {type(own).__name__} is on a server, so it was not read. An empty store "
            "took its place, and what the graph would have fetched from it is not counted. "
            "With --allow-network it is read, and still not written to."
        ]
    graph.store = kept_apart(own)
    return []


def kept_apart(store: BaseStore) -> BaseStore:
    """A store that reads as `store` would, and never changes what outlasts this process."""
    if isinstance(store, OverlayStore | ServerStore) or type(store) is InMemoryStore:
        return store
    if id(store) not in _wrappers:
        _wrappers[id(store)] = OverlayStore(store, store)
    return _wrappers[id(store)]


def never_read(store: BaseStore) -> BaseStore:
    """An empty store, which `kept_apart` gives for `store` from now on."""
    return _wrappers.setdefault(id(store), OverlayStore(store, InMemoryStore()))


def is_on_server(store: BaseStore) -> bool:
    """True of any library's store that is not known to be local. The app's own is just tried."""
    kinds = (kind for kind in type(store).__mro__ if issubclass(kind, BaseStore))
    return any(
        not kind.__module__.startswith((*_LOCAL_STORES, "langgraph.store.base", "ckptbench."))
        and not explain.is_users(inspect.getfile(kind))
        for kind in kinds
    )


class ServerStore(InMemoryStore):
    """A server store is an empty one that takes values which are not mappings, as apps expect.

    LangGraph's own stores did so in earlier releases.
    """

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        return list(map(_unwrapped, super().batch(map(_wrapped, ops))))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return list(map(_unwrapped, await super().abatch(map(_wrapped, ops))))


def _wrapped(op: Op) -> Op:
    is_bare = isinstance(op, PutOp) and not isinstance(op.value, Mapping | None)
    return op._replace(value={_BARE_VALUE: op.value}) if isinstance(op, PutOp) and is_bare else op


def _unwrapped(result: Any) -> Any:
    if isinstance(result, list):
        return list(map(_unwrapped, result))
    if isinstance(result, Item) and _BARE_VALUE in result.value:
        result = copy.copy(result)
        result.value = result.value[_BARE_VALUE]
    return result


class OverlayStore(BaseStore):
    """An overlay store holds writes in memory, over another store that it only reads."""

    def __init__(self, original: BaseStore, below: BaseStore) -> None:
        self.supports_ttl, self.ttl_config = original.supports_ttl, original.ttl_config
        self._original, self._below = original, below
        index: Any = getattr(original, "index_config", None)
        embeddings = getattr(original, "embeddings", None)
        self._above = ServerStore(index=index | {"embed": embeddings} if embeddings else None)
        self._written: dict[_Namespace, dict[str, bool]] = {}
        """Whether each key that was written still has a value."""
        self._lock = threading.Lock()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        with self._lock:
            return [self._run(op) for op in ops]

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        # In a thread, which leaves the loop free for an async store below.
        return await asyncio.to_thread(self.batch, ops)

    def _run(self, op: Op) -> Any:
        if isinstance(op, PutOp):
            self._written.setdefault(op.namespace, {})[op.key] = op.value is not None
            return self._above.batch([op._replace(value=copy.deepcopy(op.value))])[0]
        if isinstance(op, SearchOp):
            return self._search(op)
        if isinstance(op, ListNamespacesOp):
            return self._list_namespaces(op)
        if op.key in self._written.get(op.namespace, ()):
            return copy.deepcopy(self._above.batch([op])[0])
        return self._read(op)

    def _search(self, op: SearchOp) -> list[Any]:
        end, prefix = op.offset + op.limit, op.namespace_prefix
        hidden = sum(len(keys) for at, keys in self._written.items() if at[: len(prefix)] == prefix)
        below = self._read(op._replace(offset=0, limit=end + hidden)) or []
        above: Any = self._above.batch([op._replace(offset=0, limit=hidden)])[0]
        # The SQL stores give the best match first, and without a query the newest.
        items = sorted(above, key=lambda item: item.updated_at, reverse=True)
        items += [item for item in below if item.key not in self._written.get(item.namespace, ())]
        items.sort(key=lambda item: (item.score is None, -(item.score or 0)))
        return copy.deepcopy(items[op.offset : end])

    def _list_namespaces(self, op: ListNamespacesOp) -> Any:
        below = self._read(op._replace(max_depth=None, offset=0, limit=_NO_LIMIT)) or []
        names = InMemoryStore()  # It applies the conditions, the depth and the page.
        for namespace in {*below, *self._written}:
            if self._has_items(namespace):
                names.batch([PutOp(namespace, "any", {})])
        return names.batch([op])[0]

    def _has_items(self, namespace: _Namespace) -> bool:
        written = self._written.get(namespace)
        if not written or any(written.values()):
            return True
        items = self._search(SearchOp(namespace, limit=_NO_LIMIT // 2))
        return any(item.namespace == namespace for item in items)

    def _read(self, op: Op) -> Any:
        below: Any = self._below
        if isinstance(op, GetOp | SearchOp):
            op = op._replace(refresh_ttl=False)  # A refresh is a write.
        if getattr(below, "is_setup", True):
            return _batch(below, [op])[0]
        below.is_setup = True  # Or a store in a file would create its tables on this read.
        try:
            return _batch(below, [op])[0]
        except Exception as error:
            if "no such table" in str(error):  # Nothing was ever stored.
                return None
            raise
        finally:
            below.is_setup = False


def _batch(store: BaseStore, ops: list[Op]) -> list[Result]:
    """Run operations on a sync or an async store, from a thread that runs no loop."""
    loop = getattr(store, "loop", None)
    if loop is None or loop.is_running():
        try:
            return store.batch(ops)
        except NotImplementedError:
            return asyncio.run(store.abatch(ops))
    run = asyncio.run if loop.is_closed() else loop.run_until_complete
    return list(run(store.abatch(ops)))
