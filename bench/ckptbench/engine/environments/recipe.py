"""Describe an environment, so that another machine can build one with the same packages."""

import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from ckptbench.engine.environments import building, index
from ckptbench.engine.environments.installed import Installation
from ckptbench.engine.environments.releases import Environment
from ckptbench.model.jobs import Interpreter
from ckptbench.model.storage_rules import SUPERSTEP_VARIABLE
from ckptbench.support.errors import InputError


@dataclass(frozen=True)
class Recipe:
    """A recipe is the exact versions that an environment holds, with no path to its packages."""

    label: str
    python_version: str
    """Such as 3.12."""
    versions: dict[str, str]
    superstep_bound: int
    folders: tuple[Path, ...]
    """Those that it imports from besides its packages, as for an editable project."""
    local: tuple[str, ...]
    """The packages that came from a folder or a URL, and so are not in `versions`."""

    @classmethod
    def of(cls, environment: Environment, interpreter: Interpreter) -> "Recipe":
        found = Installation.of(environment.python)
        found = replace(found, path=(*found.path, *map(Path, environment.extra_path)))
        names = sorted(found.versions.keys() - {"ckptbench"})  # Each machine brings its own.
        local = tuple(name for name in names if not found.is_from_index(name))
        for name in (name for name in local if name in building.FAMILY):
            raise InputError(
                f"--scheduler: {name} in {environment.label} comes from a folder or a URL, and "
                "the machines install only from a package index"
            )
        return cls(
            environment.label,
            found.version.rpartition(".")[0],
            {name: found.versions[name] for name in names if name not in local},
            interpreter.superstep_bound,
            tuple(folder for folder in found.path if not building.is_standard(folder)),
            local,
        )

    def build(self, folder: Path, extra_path: tuple[str, ...]) -> Environment:
        """This process's own environment serves, if it has every version."""
        own = Installation.of(sys.executable)
        python, built = own.python, False
        if not own.version.startswith(f"{self.python_version}."):
            python, built = shutil.which(f"python{self.python_version}") or python, True
        if built := built or not self.versions.items() <= own.versions.items():
            try:
                python = building.pinned(python, self.versions)
            except index.UvError as error:
                raise InputError(f"cannot install the packages of {self.label}: {error}") from None
        variables = ((SUPERSTEP_VARIABLE, str(self.superstep_bound)),)
        return Environment(
            self.label, python, built, extra_path, working_folder=folder, variables=variables
        )
