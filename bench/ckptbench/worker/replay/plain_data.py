"""Inputs and tools' results as JSON, and back. Reading one imports no module."""

import base64
import dataclasses
import datetime
import decimal
import enum
import functools
import json
import sys
import uuid
from collections.abc import Callable
from typing import Any

from langgraph.types import Send
from pydantic import BaseModel

from ckptbench.worker.replay.contents import as_json

_TAG = "$"
_FROM_TEXT: dict[type, Callable[[str], Any]] = {
    datetime.datetime: datetime.datetime.fromisoformat,
    datetime.date: datetime.date.fromisoformat,
    decimal.Decimal: decimal.Decimal,
    uuid.UUID: uuid.UUID,
}
_COLLECTIONS = (tuple, set, frozenset)


class NotPlain(Exception):
    """This is raised for a value that JSON cannot hold, with the name of its type."""


def dumps(value: Any, call_id: str | None = None) -> str:
    """A tool call's id is left open, for that of the call which the result will answer."""
    return as_json(_plain(value, call_id))


def loads(text: str, call_id: str | None = None) -> Any:
    return json.loads(text, object_hook=functools.partial(_restored, call_id))


def _plain(value: Any, call_id: str | None) -> Any:
    kind = type(value)

    def fields(pairs: Any) -> dict[str, Any]:
        return {name: _plain(each, call_id) for name, each in pairs}

    def tagged(held: Any) -> dict[str, Any]:
        return {_TAG: f"{kind.__module__}:{kind.__qualname__}", "value": _plain(held, call_id)}

    if value is ... or (kind is str and value == call_id):
        return {_TAG: "..." if value is ... else "call_id"}
    if isinstance(value, enum.Enum):
        return tagged(None) | {"name": value.name}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [_plain(each, call_id) for each in value]
    if isinstance(value, dict):
        if all(type(key) is str and key != _TAG for key in value):
            return fields(value.items())
        return {_TAG: "builtins:dict", "value": [_plain(list(p), call_id) for p in value.items()]}
    if isinstance(value, BaseModel):
        given = {name: each for name, each in value if name in value.model_fields_set or each}
        return tagged(given)
    if dataclasses.is_dataclass(kind):
        return tagged(
            {field.name: getattr(value, field.name) for field in dataclasses.fields(kind)}
        )
    if kind is Send:
        return tagged([value.node, value.arg])
    if kind is bytes:
        return tagged(base64.b64encode(value).decode())
    if kind in _COLLECTIONS or kind in _FROM_TEXT:
        return tagged(list(value) if kind in _COLLECTIONS else str(value))
    raise NotPlain(kind.__name__)


def _restored(call_id: str | None, saved: dict[str, Any]) -> Any:
    if _TAG not in saved:
        return saved
    if saved[_TAG] in ("...", "call_id"):
        return ... if saved[_TAG] == "..." else call_id
    module, _, name = saved[_TAG].partition(":")
    kind: Any = sys.modules.get(module)
    for part in name.split("."):
        kind = getattr(kind, part, None)
    value = saved["value"]
    if not isinstance(kind, type):
        return value  # The app no longer has the class, or made it within a function.
    if issubclass(kind, enum.Enum):
        return kind[saved["name"]]
    if issubclass(kind, BaseModel):
        return kind.model_construct(**value)
    if dataclasses.is_dataclass(kind):
        made = object.__new__(kind)
        for field, each in value.items():
            object.__setattr__(made, field, each)
        return made
    if kind is Send:
        return Send(*value)
    if kind is bytes:
        return base64.b64decode(value)
    if kind in _FROM_TEXT:
        return _FROM_TEXT[kind](value)
    return kind(value) if kind in (dict, *_COLLECTIONS) else value
