"""Open any results folder."""

import pkgutil
from pathlib import Path
from typing import Any

from ckptbench import COMMANDS
from ckptbench.commands import command_named
from ckptbench.results.manifest import read_manifest
from ckptbench.support.errors import InputError


def load(folder: str | Path) -> Any:
    """The result of whichever command wrote this folder."""
    verb = read_manifest(Path(folder)).verb
    if verb not in COMMANDS:
        raise InputError(f"{folder} was written by the unknown command {verb!r}")
    command = command_named(verb)
    return pkgutil.resolve_name(f"ckptbench.report.{verb}.result:{command.result}")(Path(folder))
