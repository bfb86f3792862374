"""Quantities as people type and read them."""

import math
import re
from collections.abc import Callable, Iterable, Mapping

from ckptbench.support.errors import InputError

DAY = 86_400.0

_BYTES = {"B": 1.0, "kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12, "PB": 1e15}
_BINARY = {"KiB": 2.0**10, "MiB": 2.0**20, "GiB": 2.0**30, "TiB": 2.0**40}
_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0, "d": DAY, "w": 7 * DAY}
_INITIALS = {unit[0]: factor for unit, factor in _BYTES.items()}
_KUBERNETES = {unit.removesuffix("B"): factor for unit, factor in _BINARY.items()}
_YEAR = 365 * DAY
_PERIODS = {
    "sec": 1.0, "second": 1.0, "min": 60.0, "minute": 60.0, "hr": 3600.0, "hour": 3600.0,
    "day": DAY, "wk": 7 * DAY, "week": 7 * DAY, "mo": _YEAR / 12, "month": _YEAR / 12,
    "yr": _YEAR, "year": _YEAR,
}  # fmt: skip
_WORDS = {"y": _YEAR} | _PERIODS | {f"{word}s": seconds for word, seconds in _PERIODS.items()}
_MULTIPLES = {"": 1.0, "k": 1e3, "thousand": 1e3, "m": 1e6, "million": 1e6}
_POINT_OR_THOUSANDS = re.compile(r"\s*[1-9][0-9]{0,2}\.[0-9]{3}\s*")
_GROUPED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}([,_' \u00a0\u202f])\d{3}(?:\1\d{3})*(?![\d,])")
_QUANTITY = re.compile(r"\s*([0-9]{1,18}(?:\.[0-9]*)?|\.[0-9]+)\s*([a-z%]*)\s*", re.IGNORECASE)


def _parse(
    text: str, units: Mapping[str, float], what: str, example: str, zero: bool = True
) -> float:
    match = _QUANTITY.fullmatch(text)
    if not match:
        reason = "is negative" if text.strip().startswith("-") else "is not a number with a unit"
        raise InputError(f"{what}: {text!r} {reason}; write it like {example}")
    if match[2].lower() not in ("us", "ms", "s", "%"):  # With these, three decimals are usual.
        _refuse_if_ambiguous(match[1], what)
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


def parse_bytes(text: str, what: str, zero: bool = True) -> int:
    units = _BYTES | _BINARY | _INITIALS | _KUBERNETES
    return round(_parse(text, units, what, "200kB, 500MB or 2GiB", zero))


def parse_seconds(text: str, what: str, zero: bool = False, most: float = math.inf) -> float:
    seconds = _parse(text, _SECONDS | _WORDS, what, "50ms, 90s, 12h, 30d or 6 months", zero)
    if seconds > most:
        raise InputError(f"{what} is past the limit of {most} s")
    return seconds


def parse_fraction(text: str, what: str) -> float:
    return _parse(text, {"%": 0.01}, what, "5%")


def parse_amount(text: str, what: str) -> float:
    """A number of things that need not be whole: 20000, 20,000, 20k, 2e4 or 0.5."""
    _refuse_if_ambiguous(text, what)
    plain = without_grouping(text)
    try:
        return float(plain)
    except ValueError:
        return _parse(plain, _MULTIPLES, what, "20000 or 20k")


def without_grouping(text: str) -> str:
    """Take the separators of thousands out of 20,000 or 20 000."""
    return _GROUPED.sub(lambda number: number[0].replace(number[1], ""), text)


def _refuse_if_ambiguous(number: str, what: str) -> None:
    if _POINT_OR_THOUSANDS.fullmatch(number):
        whole = number.strip().replace(".", "")
        raise InputError(
            f"{what}: {number.strip()!r} may be {whole} or {float(number):g}; "
            "write it without a separator of thousands, or with other than three decimals"
        )


def parse_count(text: str, what: str, most: int, least: int = 1) -> int:
    _refuse_if_ambiguous(text, what)
    match = re.fullmatch(r"\s*([0-9][0-9_]{0,30})\s*([kK]?)\s*", without_grouping(text))
    count = int(match[1].replace("_", "")) * (1000 if match[2] else 1) if match else least - 1
    if count < least:
        raise InputError(f"{what}: {text!r} is not a whole number of {least} or more")
    if count > most:
        raise InputError(f"{what}: {count:,} is past the limit of {most:,}")
    return count


def counting_to(most: int) -> Callable[[str, str], int]:
    """A parser of the whole numbers from 1 to `most`."""
    return lambda text, what: parse_count(text, what, most)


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


def format_limit(count: int) -> str:
    """Exactly, in the largest unit that divides it."""
    units = _BYTES | _BINARY
    unit = max((name for name in units if count % units[name] == 0), key=units.__getitem__)
    return f"{count / units[unit]:,.0f} {unit}"


def format_ms(ms: float) -> str:
    if math.isnan(ms):
        return ""
    return f"{format_number(ms / 1000)} s" if ms >= 999.5 else f"{format_number(ms)} ms"


def plural(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"
