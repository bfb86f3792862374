"""Size the many copies of a growing value, and write only a sample of them."""

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ckptbench.model.rows import namespace_kind
from ckptbench.model.unwritten import Unwritten
from ckptbench.support.errors import SizingUnsafe

_LARGE_BYTES = 16_000
"""A smaller value costs less to write than its row does."""
_MOST_ADDED = 0.05
"""A value is the next sample once it has grown by this share since the last."""
_HEAD_BYTES, _HEAD_GROWTH = 32, (0, 2, 4)
"""A value's first bytes count its items. msgpack takes 1, 3 or 5 bytes for that."""
Place = tuple[str, str]
"""A thread and a namespace."""


class _Sample(NamedTuple):
    """A sample is a value that was written."""

    namespace: str
    version: str
    data: bytes

    def stands_for(self, data: bytes) -> bool:
        """Whether that value is this one with a little more at its end."""
        body = memoryview(self.data)[_HEAD_BYTES:]
        return len(data) <= (1 + _MOST_ADDED) * len(self.data) and any(
            data.startswith(body, _HEAD_BYTES + shift) for shift in _HEAD_GROWTH
        )


class _Head(NamedTuple):
    """A head is a namespace's newest checkpoint, where that lacks values."""

    checkpoint: str
    put: tuple[Any, ...]
    """The arguments that write it again, whole."""


class Sizer:
    """A sizer writes every checkpoint through the real savers, without most large values.

    A head is written again, whole, before anything reads it. No older checkpoint can be.
    """

    def __init__(self, real: Sequence[Any], is_async: bool, settle: Callable[[], None]) -> None:
        """It watches the reads of these savers, and of any copy that is made of them later."""
        self._serde, self._is_async, self._settle = real[0].serde, is_async, settle
        self._sizes: dict[Place, dict[str, tuple[Any, int]]] = {}
        """The version and size of each large value of the newest checkpoint."""
        self._samples: dict[tuple[str, str, str], _Sample] = {}
        self._heads: dict[Place, _Head] = {}
        self._partial: set[str] = set()
        """The ids of the checkpoints that lack values."""
        self._unwritten: list[Unwritten] = []
        self._refusal: SizingUnsafe | None = None
        for saver in real:
            if is_async:
                saver.aget_tuple = functools.partial(self._aget_tuple, saver.aget_tuple)
                saver.alist = functools.partial(self._list, saver.alist)
            else:
                saver.get_tuple = functools.partial(self._get_tuple, saver.get_tuple)
                saver.list = functools.partial(self._list, saver.list)

    def writing_to(self, writer: Any) -> Any:
        """A saver that leaves values out, and hands the rest to this one."""
        name = "aput" if self._is_async else "put"
        self._put = getattr(writer, name)
        saver = copy.copy(writer)
        setattr(saver, name, lambda *arguments: self._put(*self._without_large(*arguments)))
        return saver

    def drain(self) -> list[Unwritten]:
        if self._refusal:  # A node may have caught it.
            raise self._refusal
        found, self._unwritten = self._unwritten, []
        return found

    def write_heads(self, wait: Callable[[Any], Any]) -> None:
        for place in list(self._heads):
            wait(self._put(*self._take_head(place)))

    def _without_large(
        self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any
    ) -> tuple[Any, ...]:
        thread, namespace = place = _place(config)
        if not namespace and metadata.get("source") == "input":
            self._forget_calls(thread)
        known, sizes, left_out = self._sizes.pop(place, {}), {}, {}
        for name, value in checkpoint["channel_values"].items():
            if type(value) not in (list, dict):  # Postgres keeps text in the checkpoint's JSON.
                continue
            version, sample = checkpoint["channel_versions"].get(name), None
            if name in new_versions:
                kind, data = self._serde.dumps_typed(value)
                if kind != "msgpack" or len(data) < _LARGE_BYTES:
                    continue
                sizes[name] = version, len(data)
                key = (thread, namespace_kind(namespace), name)
                if not ((sample := self._samples.get(key)) and sample.stands_for(data)):
                    self._samples[key] = _Sample(namespace, str(version), data)
                    continue
            elif name in known and known[name][0] == version:
                sizes[name] = known[name]
            else:
                continue
            left_out[name] = version
            self._unwritten.append(
                Unwritten(
                    *place, checkpoint["id"], name, str(version), sizes[name][1],
                    sample and (sample.namespace, sample.version),
                )
            )  # fmt: skip
        if sizes:
            self._sizes[place] = sizes
        if not left_out:
            self._heads.pop(place, None)
            return config, checkpoint, metadata, new_versions
        self._partial.add(checkpoint["id"])
        values = checkpoint["channel_values"]
        whole = (config, checkpoint | {"channel_values": dict(values)}, metadata, left_out)
        self._heads[place] = _Head(checkpoint["id"], whole)
        rest = values | {name: [] for name in left_out}
        written = {name: version for name, version in new_versions.items() if name not in left_out}
        return config, checkpoint | {"channel_values": rest}, metadata, written

    def _forget_calls(self, thread: str) -> None:
        """A subgraph that starts empty at each call has that call's id in its namespace."""
        for held in (self._heads, self._sizes):
            for place in [p for p in held if p[0] == thread and ":" in p[1]]:
                del held[place]

    def _take_head(self, place: Place) -> tuple[Any, ...]:
        head = self._heads.pop(place)
        self._partial.remove(head.checkpoint)
        return head.put

    def _get_tuple(self, read: Callable[[Any], Any], config: Any) -> Any:
        if (place := _place(config)) in self._heads:
            self._put(*self._take_head(place))
            self._settle()
        return self._whole(read(config))

    async def _aget_tuple(self, read: Callable[[Any], Any], config: Any) -> Any:
        if (place := _place(config)) in self._heads:
            await self._put(*self._take_head(place))
        return self._whole(await read(config))

    def _whole(self, saved: Any) -> Any:
        if saved and saved.checkpoint["id"] in self._partial:
            self._refuse("the app reads an older checkpoint")
        return saved

    def _list(self, read: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        if self._partial:
            self._refuse("the app reads its history")
        return read(*args, **kwargs)

    def _refuse(self, reason: str) -> None:
        self._refusal = SizingUnsafe(reason)
        raise self._refusal


def _place(config: Any) -> Place:
    return str(config["configurable"]["thread_id"]), config["configurable"].get("checkpoint_ns", "")
