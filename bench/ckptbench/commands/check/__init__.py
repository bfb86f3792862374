"""`check`: is a release correct?"""

from dataclasses import dataclass

from ckptbench.commands.command import Argument, Command
from ckptbench.engine.declaring import declare
from ckptbench.engine.options import ClusterOptions
from ckptbench.model.option import listed


@dataclass(frozen=True, kw_only=True)
class CheckOptions(ClusterOptions):
    """Check options say which checks are run."""

    check: tuple[str, ...] = declare(
        listed(
            "Only these checks; a name may end in *, and `named` is all but the differential "
            "ones. [default: all]"
        )
    )


COMMAND = Command(
    "check",
    "Check that a release restores the right state.",
    (Argument("[APP]...", "Test these apps' own reducers and values instead.", many=True),),
    CheckOptions,
)
