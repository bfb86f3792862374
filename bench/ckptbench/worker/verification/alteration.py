"""Say how a value comes back from the serializer, types included, without quoting its content."""

import contextlib
import io
import pickle
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from typing import Any

from ckptbench.worker.verification.difference import difference

# What `==` and the items of a container leave out.
_SETTINGS: dict[type, str] = {deque: "maxlen", defaultdict: "default_factory"}
_SCALARS = (str, int, float, bool, bytes, type(None))


def alteration(restored: Any, written: Any) -> str | None:
    """None if code could not tell the two apart. Unlike `==`, it tells a Counter from a dict."""
    with contextlib.suppress(Exception):  # The quick way, which fails for local classes.
        if pickled(restored) == pickled(written):
            return None
    return _alteration(restored, written)


def pickled(value: Any) -> bytes:
    """Equal for values that code could not tell apart, unless by their identity."""
    pickler = pickle.Pickler(file := io.BytesIO())
    pickler.fast = True  # No references to earlier objects, which depend on their identity.
    pickler.dump(value)
    return file.getvalue()


def _alteration(restored: Any, written: Any) -> str | None:
    kind = type(written)
    if type(restored) is not kind:
        return f"{_named(written)} comes back as {_named(restored)}"
    if kind in _SCALARS and restored == written:
        return None
    if kind in _SETTINGS and getattr(restored, _SETTINGS[kind]) != getattr(
        written, _SETTINGS[kind]
    ):
        return f"{_named(written)} comes back without its {_SETTINGS[kind]}"
    if isinstance(written, Mapping | list | tuple | deque) and len(restored) == len(written):
        if isinstance(written, Mapping):
            keys = {key: key for key in restored}  # Their order may change, and is no content.
            found = _first(map(keys.get, written), written)
            return found or _first(map(restored.get, written), written.values())
        return _first(restored, written)
    if (fields := getattr(written, "__dict__", None)) and not isinstance(written, type):
        if restored is written:  # A member of an enum.
            return None
        if found := alteration(list(map(vars(restored).get, fields)), list(fields.values())):
            return f"inside {_named(written)}, {found}"
        kept, had = (getattr(v, "__pydantic_private__", None) for v in (restored, written))
        return f"{_named(written)} loses its private fields" if difference(kept, had) else None
    if zone := getattr(written, "tzinfo", None):
        return _alteration(restored.tzinfo, zone) or _other_value(restored, written)
    return _other_value(restored, written)


def _other_value(restored: Any, written: Any) -> str | None:
    differs = difference(restored, written, "value")
    return f"{_named(written)} comes back with another value" if differs else None


def _first(restored: Iterable[Any], written: Iterable[Any]) -> str | None:
    return next(filter(None, map(_alteration, restored, written)), None)


def _named(value: Any) -> str:
    if value is None:
        return "None"
    name = type(value).__qualname__.rpartition("<locals>.")[2]
    return f"{'an' if name[0] in 'AEIOaeio' else 'a'} {name}"
