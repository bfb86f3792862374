"""Group a command's options in its --help, the common ones first."""

from collections import defaultdict
from typing import Any

from typer.core import TyperCommand

from ckptbench.commands.command import Command
from ckptbench.model.case import AXES

_ARGUMENTS = "Arguments"
_COMMON = "Common options"
_OWN = "More options of this command"
_APP = "The app and its environment"
_GRID = "More ways to vary the cases"
_RUNNING = "How it runs"
_MOST_OWN_COMMON = 5
"""A command declares its most used options first."""
_GROUPS = {
    **{axis.option_name or name: _GRID for name, axis in AXES.items()},
    **dict.fromkeys(("set", "channel", "stream", "measure"), _GRID),
    **dict.fromkeys(("release", "with_", "profile", "conversation", "allow_network"), _APP),
    **dict.fromkeys(
        ("turns", "reducer", "durability", "backend", "python", "recording", "out"), _COMMON
    ),
    **dict.fromkeys(("resume", "jobs"), _RUNNING),
}


def option_groups(command: Command) -> dict[str, str]:
    """For each option that is not about how the command runs, the title of its group."""
    declared = command.options.declared()
    own = [n for n in declared if n in command.options.__annotations__ and n not in _GROUPS]
    return {
        **dict.fromkeys(own[:_MOST_OWN_COMMON], _COMMON),
        **dict.fromkeys(own[_MOST_OWN_COMMON:], _OWN),
        **_GROUPS,
    }


class GroupedHelp(TyperCommand):
    """A grouped help lists options by their `rich_help_panel`, without the slow import of rich."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups = defaultdict(list)
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                is_argument = parameter.param_type_name == "argument"
                title = getattr(parameter, "rich_help_panel", None) or _RUNNING
                groups[_ARGUMENTS if is_argument else title].append(record)
        for title in (_ARGUMENTS, _COMMON, _OWN, _APP, _GRID, _RUNNING):
            if groups[title]:
                with formatter.section(title):
                    formatter.write_dl(groups[title])
