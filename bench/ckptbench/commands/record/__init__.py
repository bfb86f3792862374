"""`record`: what does the app really get from its models and tools?"""

from dataclasses import dataclass
from pathlib import Path

from ckptbench.commands.command import Argument, Command
from ckptbench.engine.declaring import declare
from ckptbench.engine.options import ContextOptions, file_option
from ckptbench.model.option import single
from ckptbench.model.recording import MAX_TURNS
from ckptbench.support.units import counting_to

USUAL_TURNS = 10
_SHARED = ("python", "quiet")


@dataclass(frozen=True, kw_only=True)
class RecordOptions(ContextOptions):
    """Record options say which turns are run, and where they are kept."""

    inputs: Path | None = declare(
        file_option(
            "One turn a line: a user's message, or a graph input as JSON. An empty line starts a "
            "new thread. [default: the app's turn_input, or made-up messages]",
            "FILE",
        )
    )
    turns: int | None = declare(
        single(
            f"The most turns to run. [default: all of --inputs, or else {USUAL_TURNS}]",
            "N",
            counting_to(MAX_TURNS),
        )
    )
    out: Path | None = declare(file_option("A new folder for the recording. [required]", "DIR"))


COMMAND = Command(
    "record",
    "Run a few real turns, to replay with --recording.\n\n"
    "It really calls the app's models and tools, and keeps conversation content.",
    (Argument("APP", "langgraph.json[:graph], FILE.py[:name] or module:name."),),
    RecordOptions,
    without=tuple(name for name in ContextOptions.declared() if name not in (*_SHARED, "out")),
)
