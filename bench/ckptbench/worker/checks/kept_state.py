"""Carry a state to a process that has other code, and say there what of it was not kept."""

import dataclasses
from collections import deque
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage
from pydantic import BaseModel

from ckptbench.model.finding import code
from ckptbench.worker.verification.difference import difference

_PLAIN = (bool, int, float, str, bytes, type(None))


class _Object(NamedTuple):
    """An object is an instance of a class that the other process may lack."""

    kind: str
    fields: dict[str, Any]


def content_of(value: Any) -> Any:
    """With none of the app's classes. The serializer would not do: it is what is being tested."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, Enum):
        return content_of(value.value)
    if isinstance(value, Mapping):
        return {repr(content_of(key)): content_of(item) for key, item in value.items()}
    if isinstance(value, list | tuple | deque):
        return list(map(content_of, value))
    if isinstance(value, set | frozenset):
        return sorted(map(content_of, value), key=repr)
    if isinstance(value, BaseModel):
        fields = vars(value) | (value.model_extra or {})
    elif dataclasses.is_dataclass(value):
        fields = {each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)}
    elif repr(value) == object.__repr__(value):  # It gives only an address.
        fields = getattr(value, "__dict__", {})
    else:
        return repr(value)
    if isinstance(value, BaseMessage):  # One that was written without an id gets a random one.
        del fields["id"]
    return _Object(type(value).__name__, {name: content_of(v) for name, v in fields.items()})


def is_empty(content: Any) -> bool:
    return content in (None, "", [], {})


def changes(found: Any, left: Any, path: str, may_lack_fields: bool) -> Iterator[str]:
    """Between two contents, without quoting either. A field that was added is no change."""
    if is_empty(found) and is_empty(left):
        return
    if found is None:
        yield f"{code(path)} is empty"
    elif isinstance(found, _Object) and isinstance(left, _Object):
        for name, value in left.fields.items():
            if name in found.fields or not may_lack_fields:
                yield from changes(found.fields.get(name), value, f"{path}.{name}", may_lack_fields)
    elif _kind(found) != _kind(left):
        yield f"{code(path)} is of type {_kind(found)}, not {_kind(left)}"
    elif isinstance(left, list | dict) and len(found) != len(left):
        yield f"{code(path)} has {len(found):,} items, not {len(left):,}"
    elif isinstance(left, list):
        for number, pair in enumerate(zip(found, left, strict=True)):
            yield from changes(*pair, f"{path}[{number}]", may_lack_fields)
    elif isinstance(left, dict):
        for key, value in left.items():  # The keys are content too.
            yield from changes(found.get(key), value, f"{path}[…]", may_lack_fields)
    elif difference(found, left):
        yield f"{code(path)} has another value"


def _kind(content: Any) -> str:
    if isinstance(content, _Object):
        return content.kind
    return "number" if isinstance(content, int | float) else type(content).__name__
