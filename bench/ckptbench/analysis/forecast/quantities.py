"""Parsers of the quantities that describe a load.

## Quantities for `size`

- A count is `20000`, `20,000` or `20k`. `20.000` is refused, since it may be twenty.
- A time is `12h`, `30d`, `2 weeks`, `6 months` or `1 year`, up to 50 years. A month is a twelfth of
  365 days. `6m` is refused, since it may be minutes.
- A size is `500GB` or `500G` in powers of 1,000, and `2TiB` or `2Ti` in powers of 1,024.
- A rate is `8%/month` or `-5%/year`, and it compounds.
"""

import math
import re

from ckptbench.support.errors import InputError
from ckptbench.support.units import DAY, parse_amount, parse_seconds

MOST_DAYS = 50 * 365
_MOST = 1e12
_RATE = re.compile(r"\s*([+-]?\d+(?:\.\d+)?)\s*%\s*(?:/|per |an? )\s*([a-z]+)\s*", re.IGNORECASE)


def amount(typed: object, option: str) -> float:
    """Python's numbers are taken as they are; text may be ambiguous."""
    number = typed if isinstance(typed, int | float) else parse_amount(str(typed).strip(), option)
    if not 0 < number <= _MOST:
        raise InputError(f"{option}: {typed!r} is not a positive number up to {_MOST:,.0f}")
    return number


def price(typed: object, option: str) -> float:
    try:
        return amount(float(str(typed).strip().lstrip("$€£")), option)
    except ValueError:
        raise InputError(f"{option}: {typed!r} is not a positive number, like 0.11") from None


def days(text: str, option: str) -> float:
    if re.fullmatch(r"\s*[0-9.]+\s*m\s*", text, re.IGNORECASE):
        raise InputError(
            f"{option}: {text!r} may be minutes or months; write it like 30d or 6 months"
        )
    if (found := parse_seconds(text, option) / DAY) > MOST_DAYS:
        raise InputError(f"{option}: {text!r} is past the limit of {MOST_DAYS // 365} years")
    return found


def retention(text: str, option: str) -> float:
    return math.inf if text.strip().lower() == "forever" else days(text, option)


def growth(text: str, option: str) -> float:
    """The logarithm of the daily factor."""
    if not (match := _RATE.fullmatch(text)) or float(match[1]) <= -100:
        raise InputError(f"{option}: {text!r} is not a rate; write it like 8%/month or -5%/year")
    rate = math.log1p(float(match[1]) / 100) / days(f"1 {match[2]}", option)
    if abs(rate) > math.log(2) / 7:
        raise InputError(f"{option}: {text!r} is past the limit of doubling or halving each week")
    return rate
