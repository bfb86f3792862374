"""Answer reads of a thread's head without going to the store."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

from ckptbench.support.errors import ShortcutUnsafe
from ckptbench.worker import internals
from ckptbench.worker.internals import Loop
from ckptbench.worker.verification.difference import is_message_list

_PRIMITIVES = (str, int, float, bool)
_WHOLE_IN_JSON = 1e16
"""From here on a float is written with an exponent, and may come back as an int."""


class HeadCache:
    """A head cache answers reads of a thread's head from the run that wrote it."""

    def __init__(self, real: Any, settle: Callable[[], None]) -> None:
        """Other reads go to `real`, after `settle` has let all that was written reach it."""
        self._real, self._settle = real, settle
        self._heads: dict[str, tuple[Any, Loop]] = {}
        self.saver = copy.copy(real)
        self.saver.list = lambda *args, **kwargs: self._settled().list(*args, **kwargs)
        self.saver.get_tuple = self._get_tuple
        self.saver.aget_tuple = self._aget_tuple
        self.saver.get_delta_channel_history = self._get_history
        self.saver.aget_delta_channel_history = self._aget_history

    def remember(self, thread: str, loop: Loop) -> None:
        self._heads.pop(thread, None)
        if head := loop.head():
            saved, given = head.checkpoint["channel_values"], set[int]()
            values = {name: self._as_restored(value, given) for name, value in saved.items()}
            checkpoint: Any = {**head.checkpoint, "channel_values": values}
            self._heads[thread] = (head._replace(checkpoint=checkpoint), loop)

    def _as_restored(self, value: Any, given: set[int]) -> Any:
        """What the serializer gives back. Messages are slow to rebuild, and are audited instead.

        `given` has the ids of those handed on so far, since a restore gives no object twice.
        """
        if type(value) is float and (not abs(value) < _WHOLE_IN_JSON or str(value) == "-0.0"):
            raise ShortcutUnsafe("a saver may store this number as JSON, which changes it")
        if value is None or type(value) in _PRIMITIVES:
            return value
        if isinstance(value, _PRIMITIVES):
            raise ShortcutUnsafe("a saver may store this value as JSON, which drops its class")
        if internals.is_snapshot(value):
            return value
        if is_message_list(value):
            wanted = len(given) + len(value)
            given.update(map(id, value))
            if len(given) == wanted:
                return value
        return self._real.serde.loads_typed(self._real.serde.dumps_typed(value))

    def _settled(self) -> Any:
        self._settle()
        return self._real

    def began(self, thread: str, loop: Loop) -> None:
        if thread in self._heads:
            loop.take_indexes(self._heads[thread][1])

    def _head(self, config: Any) -> Any:
        wanted = config["configurable"]
        if wanted.get("checkpoint_ns") or wanted.get("checkpoint_id"):
            return None
        return self._heads.get(wanted["thread_id"], [None])[0]

    def _history(self, config: Any, channels: Sequence[str]) -> dict[str, Any] | None:
        wanted = config["configurable"]
        _, loop = self._heads.get(wanted["thread_id"], (None, None))
        if loop is None or wanted.get("checkpoint_id") != loop.checkpoint_id:
            return None
        return {name: {"seed": loop.channels[name].get(), "writes": []} for name in channels}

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
