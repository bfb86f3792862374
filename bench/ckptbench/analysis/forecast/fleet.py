"""The production that is being sized."""

import math
from dataclasses import dataclass

from ckptbench.analysis.forecast.lengths import Lengths
from ckptbench.commands.size import SizeOptions
from ckptbench.model.option import flag
from ckptbench.support.errors import InputError

_EXAMPLES = {"threads_per_day": "20000", "lengths": "median=6,p99=150,max=500", "retention": "30d"}
_USUAL_HORIZON_DAYS = 365


@dataclass(frozen=True)
class Fleet:
    """A fleet is production's threads: how many arrive, how long they get, how long they stay."""

    threads_per_day: float
    lengths: Lengths
    days: float
    """For which a thread is kept. It may be infinite."""
    growth: float = 0.0
    """The logarithm of the factor by which the threads a day rise each day."""
    horizon_days: float | None = None
    """None for the steady state."""
    prune_after_days: float | None = None
    price_per_gb: float | None = None
    disk_bytes: int | None = None
    budget_ms: float | None = None
    peak: float = 1.0


def read_fleet(options: SizeOptions) -> Fleet:
    if not (options.threads_per_day and options.lengths and options.retention):
        missing = [f"{flag(n)} {e}" for n, e in _EXAMPLES.items() if getattr(options, n) is None]
        raise InputError(f"size needs to know the load, as in {' '.join(missing)}")
    if options.prune_after and options.prune_after >= options.retention:
        raise InputError("--prune-after must be shorter than --retention")
    settles = not options.growth and math.isfinite(options.retention)
    return Fleet(
        options.threads_per_day,
        options.lengths,
        options.retention,
        options.growth or 0.0,
        options.horizon or (None if settles else _USUAL_HORIZON_DAYS),
        options.prune_after,
        options.price_per_gb,
        options.disk,
        options.restore_p95 and options.restore_p95 * 1000,
        options.peak,
    )
