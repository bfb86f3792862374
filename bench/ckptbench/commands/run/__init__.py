"""`run`: how does storage grow, and what does a restore cost?"""

from dataclasses import dataclass

from ckptbench.commands.command import SCENARIOS, Command
from ckptbench.engine.declaring import declare
from ckptbench.engine.options import ClusterOptions, GridOptions
from ckptbench.model.option import switch


@dataclass(frozen=True, kw_only=True)
class RunOptions(GridOptions, ClusterOptions):
    """Run options add resuming to those of a grid."""

    resume: bool = declare(switch("Finish the run in --out.", recorded=False))


COMMAND = Command(
    "run",
    "Measure growth and restore time over a grid of cases.",
    (SCENARIOS,),
    RunOptions,
)
