"""Serialize and restore each message of a list once, not once for every checkpoint."""

import contextlib
import copy
import gc
import operator
import sys
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

from ckptbench.worker import internals
from ckptbench.worker.verification.difference import CONTENT_SLOTS, content_of

_SLOTS = (*CONTENT_SLOTS, "__pydantic_fields_set__")
_SETTERS = [vars(BaseModel)[slot].__set__ for slot in _SLOTS]
_KEPT_TURNS = 3
_EMPTY: dict[type, Any] = {dict: {}, list: []}
"""The originals share these, so that comparing with them reads half as much memory."""


class RestoredList:
    """A restored list holds a channel's Pydantic objects, such as messages, as they are restored.

    The graph gets new objects in each turn, but their content is lent, and it could change that
    in place. So each use of an item compares it with an original that the graph never sees.

    The items are held in columns, since `map` over whole lists runs no Python code.
    """

    def __init__(self) -> None:
        self._objects: list[BaseModel] = []
        self._copies: list[BaseModel] = []
        self._returned: deque[list[BaseModel]] = deque(maxlen=_KEPT_TURNS)
        """The copies of the last turns, which ended with those as they were lent."""
        self._classes: list[type[BaseModel]] = []
        self._slots: list[list[Any]] = [[] for _ in _SLOTS]
        self._originals: list[tuple[Any, ...]] = []
        self._original_slots: list[list[Any]] = [[] for _ in CONTENT_SLOTS]
        self._referents: list[Any] = []
        """The class of each item and what its slots hold, as the garbage collector lists them."""
        self._encoded: list[Any] = []
        self._positions: dict[int, int] = {}
        """By the id of an item's `__dict__`, which its copies share."""
        self.unchanged = 0
        """How many of the first items are as they were in the channel's last value."""

    def followed_by(
        self, value: list[BaseModel], round_trip: Callable[[Any], Any]
    ) -> "RestoredList":
        """The list for the channel's next value. This one is used up."""
        are_lent = all(map(operator.is_, value, self._copies))
        if self._starts(value) and (are_lent or self._starts(self._objects)):
            following, self.unchanged = self, len(self._objects)
            if are_lent:
                self._returned.append(self._copies)
        else:
            following = RestoredList()
        for item in value[following.unchanged :]:
            if following is not self and (at := self._position(item)) is not None:
                del self._positions[id(vars(item))]  # A restore gives no object twice.
                following._append(self._objects[at], self._originals[at], self._encoded[at])
            else:
                restored = round_trip(item)
                following._append(restored, _original(restored), internals.encode_object(restored))
        return following

    def copies(self) -> list[BaseModel]:
        """As from a restore: objects that nothing else holds.

        Making them all would be a third of a long thread's work. So an earlier turn's serve
        again once nothing refers to any of them, when no code can tell them from new ones.
        """
        oldest = self._returned[0] if self._returned else []
        self._copies = self._returned.popleft() if oldest and _are_forgotten(oldest) else []
        new = list(map(object.__new__, self._classes[len(self._copies) :]))
        for set_slot, values in zip(_SETTERS, self._slots, strict=True):
            deque(map(set_slot, new, values[len(self._copies) :]), maxlen=0)
        self._copies += new
        return self._copies.copy()

    def encoded_list(self, value: list[Any]) -> list[Any] | None:
        """If the value starts with this list: the value, with those items already encoded."""
        return self._encoded + value[len(self._encoded) :] if self._starts(value) else None

    def encoded_item(self, item: BaseModel) -> Any:
        """None unless it is a copy of one of these, and unchanged."""
        at = self._position(item)
        return None if at is None else self._encoded[at]

    def _append(self, restored: BaseModel, original: tuple[Any, ...], encoded: Any) -> None:
        self._positions[id(vars(restored))] = len(self._objects)
        self._objects.append(restored)
        self._classes.append(type(restored))
        for slot, values in zip(_SLOTS, self._slots, strict=True):
            values.append(getattr(restored, slot))
        self._originals.append(original)
        for value, values in zip(original[1:], self._original_slots, strict=True):
            values.append(value)
        self._referents += gc.get_referents(restored)
        self._encoded.append(encoded)

    def _starts(self, value: list[Any]) -> bool:
        if len(value) < len(self._objects):
            return False
        # Twice as quick: the items hold what was lent, and that is as it was.
        with contextlib.suppress(Exception):
            if gc.get_referents(*value[: len(self._objects)]) == self._referents:
                return self._slots[: len(CONTENT_SLOTS)] == self._original_slots
        return _are_as(value, self._originals)

    def _position(self, item: BaseModel) -> int | None:
        at = self._positions.get(id(vars(item)))
        return at if at is not None and _are_as([item], [self._originals[at]]) else None


def _are_forgotten(items: list[BaseModel]) -> bool:
    """Whether this list is all that refers to them."""
    (unheld,) = map(sys.getrefcount, [object()])
    is_held = sum(map(sys.getrefcount, items)) > unheld * len(items)
    return not is_held and not any(map(weakref.getweakrefcount, items))


def _original(item: BaseModel) -> tuple[Any, ...]:
    parts = (*vars(item).values(), item.model_extra)
    shared = {id(part): _EMPTY[type(part)] for part in parts if type(part) in _EMPTY and not part}
    return copy.deepcopy(content_of(item), shared)


def _are_as(items: list[Any], originals: list[tuple[Any, ...]]) -> bool:
    with contextlib.suppress(Exception):  # An item is of another kind, or holds an array.
        return all(map(operator.eq, map(content_of, items), originals))
    return False
