"""Open any results folder."""

from pathlib import Path
from typing import Any

from ckptbench.report.bisect.page import Boundary
from ckptbench.report.capacity.page import Capacity
from ckptbench.report.check.page import Checks
from ckptbench.report.compare.result import Comparison
from ckptbench.report.inspect.result import Inspection
from ckptbench.report.result import Result
from ckptbench.report.run.result import Run
from ckptbench.report.size.result import Sizing
from ckptbench.results.manifest import read_manifest
from ckptbench.support.errors import InputError

_RESULTS: dict[str, type[Result]] = {
    "run": Run,
    "size": Sizing,
    "capacity": Capacity,
    "inspect": Inspection,
    "compare": Comparison,
    "bisect": Boundary,
    "check": Checks,
}


def load(folder: str | Path) -> Any:
    """The result of whichever command wrote this folder."""
    verb = read_manifest(Path(folder)).verb
    if verb not in _RESULTS:
        raise InputError(f"{folder} was written by the unknown command {verb!r}")
    return _RESULTS[verb](Path(folder))
