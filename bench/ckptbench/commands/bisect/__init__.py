"""`bisect`: at which release does a check or a metric change?"""

from collections.abc import Mapping
from dataclasses import dataclass

from ckptbench.analysis.comparison.metrics import limits_option
from ckptbench.commands.command import SCENARIOS, Argument, Command
from ckptbench.engine.declaring import declare
from ckptbench.engine.options import GridOptions
from ckptbench.model.option import listed


@dataclass(frozen=True, kw_only=True)
class BisectOptions(GridOptions):
    """Bisect options name the change that is looked for."""

    check: tuple[str, ...] = declare(
        listed(
            "Find where this check's status changes. `upgrade` and `rollback` are from OLD.",
            metavar="NAME",
        )
    )
    fail_on: Mapping[str, float] = declare(
        limits_option("Find where a metric moves this much, either way.")
    )


COMMAND = Command(
    "bisect",
    "Find the first release at which a check or a metric changes.",
    (
        Argument("OLD", "A langgraph version."),
        Argument("NEW", "A later one, or latest."),
        SCENARIOS,
    ),
    BisectOptions,
    without=("release",),
)
