"""`compare`: what changes between two releases, commits or results folders?"""

from collections.abc import Mapping
from dataclasses import dataclass

from ckptbench.analysis.comparison.metrics import ROUNDS, limits_option
from ckptbench.commands.command import SCENARIOS, Argument, Command
from ckptbench.engine.declaring import declare
from ckptbench.engine.options import ClusterOptions, GridOptions
from ckptbench.model.option import single, switch
from ckptbench.support.units import counting_to

_MOST_ROUNDS = 100


@dataclass(frozen=True, kw_only=True)
class CompareOptions(GridOptions, ClusterOptions):
    """Compare options say how often each case is timed, and what counts as a failure."""

    fail_on: Mapping[str, float] = declare(
        limits_option(
            "Exit with 1 if a metric gets this much worse, as in logical_bytes:5%; "
            "`checks`, if existing threads break or a check that passed now fails; or `state`, "
            "if the final states differ."
        )
    )
    rounds: int = declare(
        single(
            f"Processes that time each case. [default: {ROUNDS}]",
            "N",
            counting_to(_MOST_ROUNDS),
            default=ROUNDS,
        )
    )
    no_checks: bool = declare(switch("Leave out the correctness checks."))


COMMAND = Command(
    "compare",
    "Show what changes between two releases, commits or results folders.\n\n"
    "Here --turns defaults to 50,200 and --reducer to plain (or as-is),delta.",
    (
        Argument("OLD", "A release, as for `run --release`, git:REF or a results folder."),
        Argument("NEW", "Likewise. Beside git:REF, `current` is the working tree."),
        SCENARIOS,
    ),
    CompareOptions,
    without=("release",),
)
