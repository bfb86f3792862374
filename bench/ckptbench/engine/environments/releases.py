"""The environments that can be measured, and the ways to name one."""

import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from ckptbench.backends import BUNDLED, cache
from ckptbench.engine.environments import index
from ckptbench.engine.environments.index import UvError
from ckptbench.model.digest import digest
from ckptbench.model.source import GIT
from ckptbench.support.errors import InputError

SAVERS = tuple(backend.saver_package for backend in BUNDLED)
_MONOREPO = (
    "checkpoint",
    *(name.removeprefix("langgraph-") for name in SAVERS),
    "prebuilt",
    "langgraph",
)
CURRENT = "current"
_VERSION = re.compile(r"v?(\d+(?:\.\d+){1,3}(?:(?:a|b|rc)\d+)?)")


@dataclass(frozen=True)
class Environment:
    """An environment is an interpreter to measure, with the packages that it imports."""

    label: str
    python: str
    built: bool = False
    extra_path: tuple[str, ...] = ()
    """Folders of packages that the worker adds to the end of its `sys.path`."""
    notes: tuple[str, ...] = ()
    """How it differs from the environment that the user gave."""
    working_folder: Path | None = None
    """None for this process's own."""
    variables: tuple[tuple[str, str], ...] = ()
    """Set for its workers, over those of this process."""


@dataclass(frozen=True)
class Release:
    """A release is `1.2.17`, `latest`, `current`, a checkout or pins, or several joined by `+`."""

    label: str
    version: str | None = None
    """A langgraph release, to be had as it shipped."""
    pins: tuple[str, ...] = ()
    checkouts: tuple[Path, ...] = ()
    file: Path | None = None
    """A requirements file, which stands alone and names every package."""


def current() -> Environment:
    return Environment(CURRENT, sys.executable)


def own(python: str) -> Environment:
    """A user's environment, named by its interpreter or its folder. Nothing is installed there."""
    path = Path(python).expanduser()
    found = shutil.which(path / "bin" / "python" if path.is_dir() else str(python))
    if not found:
        raise InputError(f"--python: {python} is not a Python interpreter or virtual environment")
    return Environment("own", str(Path(found).absolute()))  # Resolving would leave the venv.


def parse_release(text: str) -> Release:
    """Also proves that what it names exists."""
    if text.startswith(GIT):
        raise InputError(
            f"{text} can only be a side of `compare`, as in compare {text} current APP"
        )
    if (file := Path(text).expanduser()).is_file():
        return Release(os.path.relpath(file), file=file.absolute())
    version, pins, checkouts, labels = None, [], [], []
    for part in [text] if Path(text).is_dir() else map(str.strip, text.split("+")):
        if match := _VERSION.fullmatch(part):
            version = _shipped(match[1])
            if Version(version) < index.OLDEST:
                raise InputError(f"release {part} is too old: {index.NEEDS_NEWER}")
        elif part.lower() == "latest":
            pins += [f"{name}=={_existing(name, text)}" for name in ("langgraph", *SAVERS)]
        elif Path(part).expanduser().is_dir():
            checkouts += _packages(Path(part).expanduser().absolute())
            part = f"checkout:{Path(part).resolve().name}#{digest(checkouts)[:4]}"
        elif (requirement := _requirement(part)) and requirement.specifier:
            pins.append(f"{requirement.name}=={_existing(part, text)}")
        elif text.lower() != CURRENT:
            raise InputError(
                f"{text!r} is not a release: give a version such as 1.2.17, latest, current, "
                "a pin such as langgraph-checkpoint==4.2.0, a requirements file, "
                "or a checkout's folder"
            )
        labels.append(part if "checkout:" in part else part.lower())
    return Release("+".join(labels), version, tuple(pins), tuple(checkouts))


def _requirement(text: str) -> Requirement | None:
    try:
        return Requirement(text)
    except InvalidRequirement:
        return None


def _shipped(version: str) -> str:
    # A release that is in the cache needs no index, and so works offline.
    if any(cache.root().glob(f"{version}-*/ready")):
        return version
    # As a range, which leaves out a withdrawn release. A pin of the user's own still gets one.
    return _existing(f"langgraph>={version},<={version}", version)


def _existing(requirement: str, release: str) -> str:
    try:
        return index.newest(requirement).version
    except UvError as error:
        raise InputError(f"release {release} was not found: {error}") from None


def _packages(checkout: Path) -> list[Path]:
    """The packages of LangGraph's repository, or the one package in a folder."""
    folders = [checkout / "libs" / name for name in _MONOREPO]
    found = [f for f in folders if (f / "pyproject.toml").exists()] or [checkout]
    if not (found[0] / "pyproject.toml").exists():
        raise InputError(f"{checkout.name} is not a checkout: it has no pyproject.toml")
    return found
