"""Open any results folder."""

import pkgutil
from pathlib import Path
from typing import Any

from ckptbench.errors import InputError
from ckptbench.results.manifest import read_manifest

_KINDS = {
    "run": "ckptbench.growth.run:Run",
    "compare": "ckptbench.comparing.comparison:Comparison",
    "bisect": "ckptbench.comparing.boundary:Boundary",
    "check": "ckptbench.checking.checks:Checks",
    "size": "ckptbench.sizing.sizing:Sizing",
    "inspect": "ckptbench.inspecting.inspection:Inspection",
}


def load(folder: str | Path) -> Any:
    """The result that wrote this folder: a Run, Comparison, Checks, Sizing or Inspection."""
    verb = read_manifest(Path(folder)).verb
    if verb not in _KINDS:
        raise InputError(f"{folder} was written by the unknown command {verb!r}")
    return pkgutil.resolve_name(_KINDS[verb])(Path(folder))
