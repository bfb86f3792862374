"""`size`: what will production need, and which setting should change?"""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from ckptbench.analysis.forecast import quantities
from ckptbench.analysis.forecast.fleet import Fleet
from ckptbench.commands.command import Argument, Command
from ckptbench.engine.declaring import declare
from ckptbench.engine.options import GridOptions
from ckptbench.model.option import Option, flag, single, switch
from ckptbench.support.errors import InputError
from ckptbench.support.units import counting_to, parse_bytes, parse_seconds

if TYPE_CHECKING:
    from ckptbench.analysis.forecast.lengths import Lengths
    from ckptbench.results.manifest import Manifest

_MOST_VERIFIED_THREADS = 10_000
_EXAMPLES = {"threads_per_day": "20000", "lengths": "median=6,p99=150,max=500", "retention": "30d"}
_USUAL_HORIZON_DAYS = 365
_GRID_THREADS = 8
"""With `--turns`, since one conversation alone may be a fifth off the mean."""
_FOR_NEW_RUNS = ("jobs", "timeout", "python", "no_shortcuts", "allow_network")
"""They say how to run a folder's cases again, as `--verify` does, and change no workload."""
_FOR_A_GRAPH = ("verify", "measure_retention", "prune_after", "restore_p95")


def _lengths(text: str, _: str) -> "Lengths":
    from ckptbench.engine.planning.lengths import read_lengths  # numpy would slow down --help.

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

    @property
    def tries_deletion(self) -> bool:
        return self.measure_retention or bool(self.prune_after)

    def fleet(self) -> Fleet:
        if not (self.threads_per_day and self.lengths and self.retention):
            missing = [f"{flag(n)} {e}" for n, e in _EXAMPLES.items() if getattr(self, n) is None]
            raise InputError(f"size needs to know the load, as in {' '.join(missing)}")
        if self.prune_after and self.prune_after >= self.retention:
            raise InputError("--prune-after must be shorter than --retention")
        settles = not self.growth and math.isfinite(self.retention)
        return Fleet(
            self.threads_per_day,
            self.lengths,
            self.retention,
            growth=self.growth or 0.0,
            horizon_days=self.horizon or (None if settles else _USUAL_HORIZON_DAYS),
            prune_after_days=self.prune_after,
            price_per_gb=self.price_per_gb,
            disk_bytes=self.disk,
            budget_ms=self.restore_p95 and self.restore_p95 * 1000,
            peak=self.peak,
        )

    def grid(self, fleet: Fleet) -> dict[str, Any] | None:
        """The options of a run, if `--turns` or `--threads` asks for one."""
        if not (self.turns or self.values_of("threads")):
            return None
        return {"turns": fleet.lengths.longest_to_run, "threads": _GRID_THREADS} | dict(self.typed)

    def with_defaults(
        self, threads_per_day: float | None, lengths: "Lengths", retention: float | None
    ) -> "SizeOptions":
        """From a store and its what-if."""
        if retention and self.retention and not math.isclose(retention, self.retention):
            raise InputError(
                "--retention differs from the retention in --what-if; give one of them"
            )
        defaults = {
            "threads_per_day": threads_per_day,
            "retention": retention and f"{retention:.12g}d",
        }
        filled = SizeOptions.of(defaults | dict(self.typed))
        return replace(filled, lengths=self.lengths or lengths)

    def require_for(self, folder: "Manifest | None") -> None:
        """Refuse what does not apply to such a folder or, with None, to an app."""
        from ckptbench.engine.typed_command import masked_options, settings_of

        is_store = folder is not None and folder.verb == "inspect"
        if self.what_if and not is_store:
            raise InputError("--what-if applies to a folder from `inspect`")
        if self.row_limit and is_store:
            raise InputError("--row-limit needs a graph to run; for a store, give it to `inspect`")
        for name in (name for name in _FOR_A_GRAPH if is_store and getattr(self, name)):
            raise InputError(f"{flag(name)} needs a graph to run; for a store, use --what-if")
        if folder:
            allowed = {*_FOR_NEW_RUNS, "row_limit", *masked_options(folder)}
            for name in (n for n in settings_of(GridOptions.among(self.typed)) if n not in allowed):
                raise InputError(
                    f"{flag(name)} applies to a scenario; this folder is already measured"
                )


COMMAND = Command(
    "size",
    "Forecast production's disk, and say which setting to change.",
    (Argument("APP|DIR", "An app to measure first, or a folder from `run` or `inspect`."),),
    SizeOptions,
)
