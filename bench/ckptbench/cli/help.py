"""A command's help: -h shows the options that most people need, and --help all, in groups."""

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
_MOST_NEEDED = {
    "run": "turns reducer durability backend python recording out",
    "record": "inputs turns python out",
    "size": "threads_per_day lengths retention disk backend python recording out",
    "capacity": "rate restore_p95 model_time backend python recording out",
    "inspect": "what_if cleanup sample thread fail_on out",
    "compare": "fail_on turns python recording out",
    "bisect": "check fail_on backend out",
    "check": "check release backend python out",
}
_GROUPS = {
    **{axis.option_name or name: _GRID for name, axis in AXES.items()},
    **dict.fromkeys(("turns", "backend", "set", "channel", "stream", "measure"), _GRID),
    **dict.fromkeys(
        ("python", "recording", "release", "with_", "profile", "conversation", "allow_network"),
        _APP,
    ),
    **dict.fromkeys(("resume", "jobs"), _RUNNING),
}
_ALL_ASKED_FOR = "ckptbench.all_options"


def option_groups(command: Command) -> dict[str, str]:
    """For each option, the title of its group. The common ones come first."""
    common = dict.fromkeys(_MOST_NEEDED[command.name].split(), _COMMON)
    groups = dict.fromkeys(command.options.__annotations__, _OWN) | _GROUPS
    return common | {
        name: groups.get(name, _RUNNING)
        for name in command.options.declared()
        if name not in common
    }


class GroupedHelp(TyperCommand):
    """A grouped help lists options by their `rich_help_panel`, without the slow import of rich."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta[_ALL_ASKED_FOR] = "-h" not in args
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        groups = defaultdict(list)
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                name, text = record
                is_argument = parameter.param_type_name == "argument"
                title = getattr(parameter, "rich_help_panel", None) or _RUNNING
                name = name.partition(" <")[0]  # Typer adds an argument's Python type.
                groups[_ARGUMENTS if is_argument else title].append((name, text))
        rarer, shows_all = (_OWN, _APP, _GRID, _RUNNING), ctx.meta.get(_ALL_ASKED_FOR, True)
        for title in (_ARGUMENTS, _COMMON, *(rarer if shows_all else ())):
            if groups[title]:
                with formatter.section(title):
                    formatter.write_dl(groups[title])
        if not shows_all:
            formatter.write_paragraph()
            formatter.write_text(f"`{ctx.command_path} --help` shows every option.")
