"""Give a turn the state that a restore would, without going to the store."""

import copy
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from langgraph.checkpoint.base import CheckpointTuple
from pydantic import BaseModel

from ckptbench.support.errors import ShortcutUnsafe
from ckptbench.worker import internals
from ckptbench.worker.fast_path.restored_list import RestoredList
from ckptbench.worker.internals import Loop
from ckptbench.worker.swap import kind_of
from ckptbench.worker.verification.alteration import alteration, pickled
from ckptbench.worker.verification.difference import is_list_of

_PRIMITIVES = (str, int, float, bool)
_WHOLE_IN_JSON = 1e16
"""From here on a float is written with an exponent, and may come back as an int."""


class _Head(NamedTuple):
    """A head is a thread's newest checkpoint, with each channel's value as it is restored."""

    saved: CheckpointTuple
    values: dict[str, Any]
    """Those of delta channels too, which the checkpoint leaves out."""


class HeadCache:
    """A head cache answers the first read of a thread's head from the run that wrote it.

    Every value that it hands on has been through the serializer.
    """

    def __init__(self, real: Any, settle: Callable[[], None]) -> None:
        """Other reads go to `real`, after `settle` has let all that was written reach it."""
        self._real, self._settle = real, settle
        self._heads: dict[str, _Head] = {}
        self._being_read: _Head | None = None
        self._lists: dict[str, dict[str, RestoredList]] = defaultdict(dict)
        self._in_use: dict[str, RestoredList] = {}
        """Those of the thread whose turn it is."""
        self.saver = copy.copy(real)
        self.saver.list = lambda *args, **kwargs: self._settled().list(*args, **kwargs)
        self.saver.get_tuple = self._get_tuple
        self.saver.aget_tuple = self._aget_tuple
        self.saver.get_delta_channel_history = self._get_history
        self.saver.aget_delta_channel_history = self._aget_history

    def remember(self, thread: str, loop: Loop) -> dict[str, int]:
        """By channel, gives how many of its first items are as at the last head."""
        self._heads.pop(thread, None)
        self._being_read = None
        loop.release()
        if not (saved := loop.head()):
            return {}
        stored = saved.checkpoint["channel_values"]
        replayed = {
            name: channel.get()
            for name, channel in loop.channels.items()
            if kind_of(channel) == "delta" and channel.is_available()
        }
        earlier, lists, values = self._lists[thread], dict[str, RestoredList](), dict[str, Any]()
        for name, value in (stored | replayed).items():
            if is_list_of(BaseModel, value):
                lists[name] = earlier.get(name, RestoredList()).followed_by(value, self._round_trip)
                values[name] = lists[name].copies()
            else:
                values[name] = (self._as_replayed if name in replayed else self._as_stored)(value)
        kept = {name: internals.in_form_of(stored[name], values[name]) for name in stored}
        checkpoint: Any = {**saved.checkpoint, "channel_values": kept}
        self._heads[thread] = _Head(saved._replace(checkpoint=checkpoint), values)
        self._in_use = self._lists[thread] = lists
        return {name: items.unchanged for name, items in lists.items()}

    def audit(self, thread: str, restored: Mapping[str, Any]) -> None:
        """Hold the lists that the next turn would get against those of a real restore."""
        if head := self._heads.get(thread):
            for name in self._lists[thread].keys() & restored.keys():
                if pickled(head.values[name]) != pickled(restored[name]):
                    raise ShortcutUnsafe(f"a real restore gives `{name}` in another form")

    def prepared(self, value: Any) -> Any:
        """A channel's value or a checkpoint, with the items that are known already encoded."""
        if type(value) is list and value and isinstance(value[0], BaseModel):
            found = (items.encoded_list(value) for items in self._in_use.values())
            return next(filter(None, found), value)
        if type(value) is dict and type(value.get("channel_values")) is dict:
            values = {name: self.prepared(v) for name, v in value["channel_values"].items()}
            return value | {"channel_values": values}
        return value

    def encode(self, value: Any) -> Any:
        """For an object that `prepared` did not reach, as in a `Send` or in a trimmed list."""
        for items in self._in_use.values() if isinstance(value, BaseModel) else ():
            if (encoded := items.encoded_item(value)) is not None:
                return encoded
        return internals.encode_object(value)

    def _as_stored(self, value: Any) -> Any:
        if type(value) is float and (not abs(value) < _WHOLE_IN_JSON or str(value) == "-0.0"):
            raise ShortcutUnsafe("a saver may store this number as JSON, which changes it")
        if isinstance(value, _PRIMITIVES) and type(value) not in _PRIMITIVES:
            raise ShortcutUnsafe("a saver may store this value as JSON, which drops its class")
        return self._round_trip(value)

    def _as_replayed(self, value: Any) -> Any:
        """Only a delta channel's writes go through the serializer, and not its reducer's result."""
        if how := alteration(restored := self._round_trip(value), value):
            raise ShortcutUnsafe(f"a snapshot would differ from a replay: {how}")
        return restored

    def _round_trip(self, value: Any) -> Any:
        return self._real.serde.loads_typed(self._real.serde.dumps_typed(value))

    def _settled(self) -> Any:
        self._settle()
        return self._real

    def _head(self, config: Any) -> CheckpointTuple | None:
        """It is given once: by the next read, the turn may have written a newer one."""
        wanted = config["configurable"]
        if wanted.get("checkpoint_ns"):
            return None
        head = self._heads.pop(wanted["thread_id"], None)
        self._in_use = self._lists[wanted["thread_id"]]
        self._being_read = None if wanted.get("checkpoint_id") else head
        return self._being_read.saved if self._being_read else None

    def _history(self, config: Any, channels: Sequence[str]) -> dict[str, Any] | None:
        head, self._being_read = self._being_read, None
        if not head or config["configurable"].get("checkpoint_id") != head.saved.checkpoint["id"]:
            return None
        return {
            name: {"seed": head.values.get(name, internals.MISSING), "writes": []}
            for name in channels
        }

    def _get_tuple(self, config: Any) -> Any:
        return self._head(config) or self._settled().get_tuple(config)

    async def _aget_tuple(self, config: Any) -> Any:
        return self._head(config) or await self._real.aget_tuple(config)

    def _get_history(self, *, config: Any, channels: Sequence[str]) -> Any:
        if known := self._history(config, channels):
            return known
        return self._settled().get_delta_channel_history(config=config, channels=channels)

    async def _aget_history(self, *, config: Any, channels: Sequence[str]) -> Any:
        real = self._real.aget_delta_channel_history
        return self._history(config, channels) or await real(config=config, channels=channels)
