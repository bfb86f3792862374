"""`size`: what will production need, and which setting should change?"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ckptbench.analysis.forecast import quantities
from ckptbench.commands.command import Argument, Command
from ckptbench.engine.declaring import declare
from ckptbench.engine.options import GridOptions
from ckptbench.model.option import Option, single, switch
from ckptbench.support.units import counting_to, parse_bytes, parse_seconds

if TYPE_CHECKING:
    from ckptbench.analysis.forecast.lengths import Lengths

_MOST_VERIFIED_THREADS = 10_000


def _lengths(text: str, _: str) -> "Lengths":
    from ckptbench.analysis.forecast.lengths import read_lengths  # numpy would slow down --help.

    return read_lengths(text)


@dataclass(frozen=True, kw_only=True)
class SizeOptions(GridOptions):
    """Size options describe production's load, and the trials that test a forecast."""

    threads_per_day: float | None = declare(Option("New threads a day.", "N", quantities.amount))
    lengths: "Lengths | None" = declare(
        single(
            "Turns in a thread: median=6,p99=150,max=500, a number, or a CSV with a `turns` "
            "column and an optional `threads` count.",
            "SPEC|FILE.csv",
            _lengths,
            names_files=True,
        )
    )
    retention: float | None = declare(
        single("How long a thread is kept, such as 30d, or forever.", "TIME", quantities.retention)
    )
    """In days, as are `horizon` and `prune_after`."""
    growth: float | None = declare(
        single("How fast new threads a day rise, such as 8%/month.", "RATE", quantities.growth)
    )
    """The logarithm of the factor by which they rise each day."""
    horizon: float | None = declare(
        single(
            "The time to forecast for. [default: the steady state, or 1y if there is none]",
            "TIME",
            quantities.days,
        )
    )
    measure_for: float = declare(
        single(
            "The longest that an app is measured. [default: 3m]",
            "TIME", parse_seconds, default="3m",
        )
    )  # fmt: skip
    """In seconds, as is `restore_p95`."""
    what_if: str | None = declare(
        single("Size a store after this change, as it was typed for `inspect`.", "CHANGE")
    )
    price_per_gb: float | None = declare(
        Option("The price of a GB for a month.", "N", quantities.price)
    )
    disk: int | None = declare(single("Say when a disk of this size fills.", "SIZE", parse_bytes))
    peak: float = declare(
        Option(
            "The busiest hour's traffic, as a multiple of the mean. [default: 3]",
            "N", quantities.amount, default=3,
        )
    )  # fmt: skip
    restore_p95: float | None = declare(
        single(
            "Find the snapshot frequency that stores least within this budget, and confirm it "
            "with a real run.",
            "TIME",
            parse_seconds,
        )
    )
    prune_after: float | None = declare(
        single("Prune a thread's history once it is this old.", "TIME", quantities.days)
    )
    measure_retention: bool = declare(switch("Measure each way to delete, in scratch stores."))
    verify: bool = declare(switch("Write a scaled-down fleet, and give the forecast's error."))
    verify_threads: int = declare(
        single(
            "Threads in that fleet. [default: 150]",
            "N",
            counting_to(_MOST_VERIFIED_THREADS),
            default=150,
        )
    )


COMMAND = Command(
    "size",
    "Forecast production's disk, and say which setting to change.",
    (Argument("APP|DIR", "An app to measure first, or a folder from `run` or `inspect`."),),
    SizeOptions,
)
