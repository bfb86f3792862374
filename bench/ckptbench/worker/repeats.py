"""Leave out the writes that change nothing, to measure an app as if it did not make them."""

import contextlib
from collections.abc import Mapping
from typing import Any

from langgraph.channels.last_value import LastValue
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from ckptbench.model.rows import is_state
from ckptbench.worker.internals import Writes
from ckptbench.worker.swap import as_plain, kind_of
from ckptbench.worker.verification.recorder import frozen

_serialized = JsonPlusSerializer(pickle_fallback=True).dumps_typed


class StepFilter:
    """A step filter takes the repeats out of one step's writes. It is made as the step starts."""

    def __init__(self, channels: Mapping[str, Any]) -> None:
        self._channels = channels
        self._at_start = {
            name: _serialized(channel.get())
            for name, channel in channels.items()
            if is_state(name)
            and (type(channel) is LastValue or kind_of(channel) != "value")
            and channel.is_available()
        }

    def __call__(self, writes: Writes) -> Writes:
        return [(name, part) for name, value in writes for part in self._needed(name, value)]

    def _needed(self, name: str, value: Any) -> list[Any]:
        """What is left of the write, if anything."""
        if name not in self._at_start:
            return [value]
        channel = self._channels[name]
        if kind_of(channel) == "value":
            return [] if _serialized(value) == self._at_start[name] else [value]
        held = channel.get()
        # A node that has edited the value in place needs its write, or the edit is never saved.
        if (fewer := _without_held(value, held)) is None or _serialized(held) != self._at_start[
            name
        ]:
            return [value]
        reduce, copies = as_plain(channel).operator, frozen((held, value, fewer))
        with contextlib.suppress(Exception):  # The app's reducer may refuse a part of a write.
            whole = reduce(*copies()[:2])
            state, _, parts = copies()
            if whole == (reduce(state, *parts) if parts else state):
                return fewer
        return [value]


def _without_held(value: Any, held: Any) -> list[Any] | None:
    """The rest of a write, if it has any. None if the channel holds no part of it."""
    rest: Any
    with contextlib.suppress(ValueError):  # Arrays do not say whether they are equal.
        if isinstance(value, list) and isinstance(held, list):
            same = set(map(id, held))
            rest = [item for item in value if id(item) not in same and item not in held]
        elif isinstance(value, dict) and isinstance(held, dict):
            rest = {key: item for key, item in value.items() if (key, item) not in held.items()}
        else:
            return [] if value == held else None
        if len(rest) < len(value):
            return [rest] if rest else []
    return None
