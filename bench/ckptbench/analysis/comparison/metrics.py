"""Each metric says once whether it is exact or noisy, and how much counts as a change."""

from collections.abc import Mapping
from dataclasses import dataclass

from ckptbench.model.option import Option
from ckptbench.support.errors import InputError
from ckptbench.support.lists import Listed
from ckptbench.support.units import parse_fraction, split_list

_FEW_PAGES = 8 * 8192


@dataclass(frozen=True)
class Exact:
    """An exact metric is the same in every run, so any change past its tolerance counts."""

    tolerance: float
    slack_bytes: int = 0


@dataclass(frozen=True)
class Noisy:
    """A noisy metric is a quantile of timings, whose change must also be significant."""

    sample: str
    quantile: float
    tolerance: float = 0.10


COMPARED: dict[str, Exact | Noisy] = {
    "logical_bytes": Exact(0.005),
    "stored_bytes": Exact(0.005),
    "disk_bytes": Exact(0.03, _FEW_PAGES),
    "wal_bytes": Exact(0.03, _FEW_PAGES),
    "checkpoints": Exact(0),
    "writes": Exact(0),
    "restore_p50_ms": Noisy("restore", 0.5),
    "restore_p95_ms": Noisy("restore", 0.95),
    "turn_p50_ms": Noisy("turn", 0.5),
    "turn_p95_ms": Noisy("turn", 0.95),
}
NOT_JUDGED = "turn_p95_ms"
"""A case times too few turns for it. Only earlier folders have verdicts and limits on it."""
ROUNDS = 5
"""As many processes time each case, unless `--rounds` says otherwise."""
CHECKS = "checks"
STATE = "state"
"""The metric of the row that a case gets when its final states are not the same."""
DIFFERS = "differs"
OTHER_STATE = "the final states are not the same"
"""Why a smaller figure is not `better`."""
AT_LEAST = "at least, as work was skipped"
BUSY = "the machine was busy"
"""Why a timing has no verdict."""
OTHER_GUARD = "measured under different guards"
CODE_CHANGED = "code_changed"
"""The kind of the caveat that names a scenario whose code differs between two folders."""
Limits = Mapping[str, float]


def read_limits(value: Listed) -> dict[str, float]:
    """`logical_bytes:5%,checks` as fractions by metric."""
    limits = {}
    for text in split_list(value):
        metric, colon, percent = map(str.strip, text.lower().partition(":"))
        if metric not in (known := (*COMPARED, CHECKS, STATE)):
            raise InputError(f"--fail-on: {metric!r} is not one of {', '.join(known)}")
        if bool(colon) != (metric in COMPARED):
            raise InputError(f"--fail-on {text}: write it like logical_bytes:5%, checks or state")
        limits[metric] = parse_fraction(percent, "--fail-on") if colon else 0
    return limits


def limits_option(help: str) -> Option:
    def parse(typed: Listed, option: str) -> dict[str, float]:
        if NOT_JUDGED in (limits := read_limits(typed)):
            raise InputError(
                f"{option}: a case times too few turns for {NOT_JUDGED}; use turn_p50_ms, or "
                "`ckptbench capacity`, which times every turn"
            )
        return limits

    return Option(help, "METRIC:PERCENT", parse, repeats=True)
