"""Encode each message once."""

from typing import Any

from langchain_core.messages import BaseMessage

from ckptbench.support.errors import ShortcutUnsafe
from ckptbench.worker import internals


class MessageMemo:
    """A message memo encodes each message once, not once for every checkpoint that holds it."""

    def __init__(self) -> None:
        self._encoded: dict[int, Any] = {}
        self._messages: list[BaseMessage] = []  # Held, so that their ids stay theirs.
        self._uses: list[tuple[Any, Any]] = []
        self.checking = False
        """Whether the next audit covers each use, since an edit may be undone within a turn."""

    def encode(self, value: Any) -> Any:
        known = self._encoded.get(id(value))
        if known is not None and not self.checking:
            return known
        encoded = internals.encode_object(value)
        if known is not None:
            self._uses.append((known, encoded))
        elif isinstance(value, BaseMessage):
            self._messages.append(value)
            self._encoded[id(value)] = encoded
        return encoded

    def prepared(self, value: Any) -> Any:
        """A channel's value or a checkpoint, with the messages that are known already encoded.

        It spares the serializer a call into Python for each of them.
        """
        if type(value) is list and not self.checking:
            return list(map(self._encoded.get, map(id, value), value))
        if type(value) is dict and type(value.get("channel_values")) is dict:
            values = {name: self.prepared(v) for name, v in value["channel_values"].items()}
            return value | {"channel_values": values}
        return value

    def audit(self) -> None:
        """Prove that no message changed after it was encoded, and start afresh."""
        pairs = self._uses + [(self._encoded[id(message)], message) for message in self._messages]
        if len({internals.encoded_bytes(list(side)) for side in zip(*pairs, strict=True)}) > 1:
            raise ShortcutUnsafe("the graph changes messages in place")
        self._uses.clear()
        self._encoded.clear()
        self._messages.clear()
