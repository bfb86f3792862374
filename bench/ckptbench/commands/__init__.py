"""The commands, one folder each."""

import importlib

from ckptbench.commands.command import Command


def command_named(name: str) -> Command:
    command: Command = importlib.import_module(f"{__name__}.{name}").COMMAND
    return command
