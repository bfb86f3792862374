"""Watch what a saver serializes, with its own serializer or as JSON."""

import functools
import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any, NamedTuple

from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from ckptbench.support.threads import holding

JSON_TEXT = "json text"


class Dump(NamedTuple):
    """A dump is one object that a saver serialized."""

    value: Any
    type: str
    """The serializer's name for the format, or `JSON_TEXT` where the `json` module made it."""
    payload: bytes
    size_of: Callable[[Any], int]
    """The bytes that any other object takes in that format."""


_dumps: ContextVar[list[Dump] | None] = ContextVar("dumps", default=None)


def collecting(dumps: list[Dump] | None) -> AbstractContextManager[None]:
    """Add to this list whatever the code within serializes."""
    return holding(_dumps, dumps)


def watch_serializers(serde: Any) -> None:
    """Whole classes are watched, since a saver may copy its serializer, or wrap another saver."""
    _watch(json.JSONEncoder, "encode", lambda text: (JSON_TEXT, text.encode(errors="ignore")))
    is_method = getattr(serde.dumps_typed, "__self__", None) is serde
    for owner in (JsonPlusSerializer, type(serde) if is_method else serde):
        _watch(owner, "dumps_typed", lambda typed: typed)


def _watch(owner: Any, name: str, typed: Callable[[Any], tuple[str, bytes]]) -> None:
    if hasattr(serialize := getattr(owner, name), "is_watched"):
        return

    @functools.wraps(serialize)
    def watched(*args: Any, **kwargs: Any) -> Any:
        if (dumps := _dumps.get()) is None or kwargs:
            return serialize(*args, **kwargs)
        *serializer, value = args
        with collecting(None):  # A serializer that encrypts or compresses calls another.
            result = serialize(*args)

        def size_of(other: Any) -> int:
            return len(typed(serialize(*serializer, other))[1])

        dumps.append(Dump(value, *typed(result), size_of))
        return result

    vars(watched)["is_watched"] = True
    setattr(owner, name, watched)
