"""Quantities as people type and read them."""

import math
import re
from collections.abc import Iterable, Mapping

from ckptbench.errors import InputError

DAY = 86_400.0

_BYTES = {"B": 1.0, "kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12, "PB": 1e15}
_BINARY = {"KiB": 2.0**10, "MiB": 2.0**20, "GiB": 2.0**30, "TiB": 2.0**40}
_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0, "d": DAY, "w": 7 * DAY}
_WORDS = {"min": 60.0, "hour": 3600.0, "hours": 3600.0, "day": DAY, "days": DAY, "y": 365 * DAY}
_QUANTITY = re.compile(r"\s*([0-9]{1,18}(?:\.[0-9]*)?|\.[0-9]+)\s*([a-z%]*)\s*", re.IGNORECASE)


def _parse(
    text: str, units: Mapping[str, float], what: str, example: str, zero: bool = True
) -> float:
    match = _QUANTITY.fullmatch(text)
    if not match:
        reason = "is negative" if text.strip().startswith("-") else "is not a number with a unit"
        raise InputError(f"{what}: {text!r} {reason}; write it like {example}")
    number, unit = float(match[1]), match[2].lower()
    factors = {name.lower(): factor for name, factor in units.items()}
    if number == 0 and not zero:
        raise InputError(f"{what} must be more than zero")
    if unit in factors:
        return number * factors[unit]
    if number == 0 and not unit:
        return 0.0
    reason = f"has the unknown unit {match[2]!r}" if unit else "has no unit"
    raise InputError(f"{what}: {text!r} {reason}; write it like {example}")


def parse_bytes(text: str, what: str) -> int:
    return round(_parse(text, _BYTES | _BINARY, what, "200kB, 500MB or 2GiB"))


def parse_seconds(text: str, what: str, zero: bool = False) -> float:
    return _parse(text, _SECONDS | _WORDS, what, "50ms, 90s, 10m, 12h or 30d", zero)


def parse_fraction(text: str, what: str) -> float:
    return _parse(text, {"%": 0.01}, what, "5%")


def parse_count(text: str, what: str, most: int, least: int = 1) -> int:
    if not re.fullmatch(r"\s*[0-9][0-9_]{0,30}\s*", text) or int(text.replace("_", "")) < least:
        raise InputError(f"{what}: {text!r} is not a whole number of {least} or more")
    count = int(text.replace("_", ""))
    if count > most:
        raise InputError(f"{what}: {count:,} is past the limit of {most:,}")
    return count


def split_list(value: object) -> list[str]:
    """The items of `a,b`, of a Python list of such texts, or of one value; each once."""
    if value is None:
        return []
    if isinstance(value, Iterable) and not isinstance(value, str):
        items = [item for part in value for item in split_list(part)]
    else:
        items = [item.strip() for item in str(value).split(",")]
    return list(dict.fromkeys(filter(None, items)))


def format_number(number: float) -> str:
    """Three significant digits, without an exponent."""
    if math.isnan(number):
        return ""
    if abs(number) >= 99.95 or number == 0:
        return f"{number:,.0f}"
    rounded = float(f"{number:.3g}")
    return f"{rounded:.{2 - math.floor(math.log10(abs(rounded)))}f}"


def format_bytes(count: float) -> str:
    if math.isnan(count):
        return ""
    unit = next((u for u, factor in _BYTES.items() if abs(count) < 999.5 * factor), "PB")
    return f"{count:.0f} B" if unit == "B" else f"{format_number(count / _BYTES[unit])} {unit}"


def format_ms(ms: float) -> str:
    if math.isnan(ms):
        return ""
    return f"{format_number(ms / 1000)} s" if ms >= 999.5 else f"{format_number(ms)} ms"


def plural(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"
