"""Read the value of a scenario's parameter."""

import math
import re

from ckptbench.model.case import Value
from ckptbench.support.errors import InputError
from ckptbench.support.lists import one_of
from ckptbench.support.units import parse_bytes, parse_count, parse_seconds

_YES, _NO = ("true", "yes", "1"), ("false", "no", "0")


def read_value(name: str, text: str, default: Value) -> Value:
    """A `--set` value, as the type of the parameter's default."""
    what = f"--set {name}"
    if isinstance(default, bool):
        return one_of(*_YES, *_NO)(text, what) in _YES
    if isinstance(default, int):
        if re.fullmatch(r"-?[0-9]{1,18}", text):
            return int(text)
        return parse_bytes(text, what) if text[-1] in "bBMG" else parse_count(text, what, 2**63)
    if isinstance(default, float):
        if name.endswith("_ms") and text[-1].isalpha():
            return parse_seconds(text, what, zero=True) * 1000
        try:
            if math.isfinite(float(text)):
                return float(text)
        except ValueError:
            pass
        raise InputError(f"{what}: {text!r} is not a number")
    return int(text) if default is None and text.isascii() and text.isdigit() else text
