"""Say where two states first differ, without quoting what they hold."""

import contextlib
import math
import operator
import pickle
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

_ROUNDING = 1e-13
"""A sum of floats rounds differently in batches. Time stamps differ by far more."""
UNNAMED = "ckptbench-unnamed-"
"""Starts the id of an expected message that was written without one, so that any id matches."""
CONTENT_SLOTS = ("__dict__", "__pydantic_extra__", "__pydantic_private__")
content_of = operator.attrgetter("__class__", *CONTENT_SLOTS)
"""All that a Pydantic object holds."""


def difference(found: Any, expected: Any, path: str = "") -> str | None:
    """None if they are equal, order included."""
    if isinstance(expected, dict) and isinstance(found, dict):
        if odd := found.keys() ^ expected.keys():
            what = f"channel {min(odd)}" if not path else f"{path}: a key"
            return f"{what} is {'missing' if min(odd, key=str) in expected else 'unexpected'}"
        if path and list(found) != list(expected):
            return f"{path} has its keys in another order"
        # Keys below the channel level are content.
        return _first((found[k], v, f"{path}[…]" if path else k) for k, v in expected.items())
    with contextlib.suppress(Exception):  # Arrays refuse to be a truth value.
        if found is expected or _same_models(found, expected) or found == expected:
            return None
    if (
        isinstance(found, float)
        and isinstance(expected, float)
        and math.isclose(found, expected, rel_tol=_ROUNDING)
    ):
        return None
    if path.endswith(".id") and str(expected).startswith(UNNAMED):
        return None
    if type(found) is not type(expected):
        return f"{path} is a {type(found).__name__}, not a {type(expected).__name__}"
    if isinstance(expected, list | tuple):
        if len(found) != len(expected):
            return f"{path} has {len(found):,} items, not {len(expected):,}"
        return _first((found[i], item, f"{path}[{i}]") for i, item in enumerate(expected))
    if isinstance(expected, BaseModel) and (
        in_extra := difference(found.model_extra, expected.model_extra, path)
    ):
        return in_extra
    if fields := getattr(expected, "__dict__", None):
        return _first((vars(found).get(k), v, f"{path}.{k}") for k, v in fields.items())
    with contextlib.suppress(Exception):  # For NaN, arrays and objects without __eq__.
        if pickle.dumps(found) == pickle.dumps(expected):
            return None
    return f"{path} has another value"


def is_list_of(kind: type, value: Any) -> bool:
    if type(value) is not list or not value:
        return False
    return all(issubclass(each, kind) for each in set(map(type, value)))


def _same_models(found: Any, expected: Any) -> bool:
    """Five times as quick as `==`, which runs Python code for each message."""
    if type(found) is list and type(expected) is list and len(found) == len(expected):
        with contextlib.suppress(AttributeError):
            return all(map(operator.eq, map(content_of, found), map(content_of, expected)))
    return False


def _first(pairs: Iterable[tuple[Any, Any, str]]) -> str | None:
    return next(filter(None, (difference(*pair) for pair in pairs)), None)
