"""The packages that an interpreter has. They are read and linked to, and never changed."""

import functools
import importlib.metadata
import json
import subprocess
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import Distribution
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from ckptbench.support.errors import InputError

_QUESTION = """
import json, platform, sys
print(json.dumps([platform.python_version(), sys.version + platform.machine(), sys.path]))
"""
_SITE_NAMES = ("site-packages", "dist-packages")


@dataclass(frozen=True)
class Installation:
    """An installation is an interpreter and the folders that it imports from, in their order."""

    python: str
    version: str
    build: str
    """Equal for interpreters that can share compiled packages."""
    path: tuple[Path, ...]

    @classmethod
    def of(cls, python: str) -> "Installation":
        try:
            done = subprocess.run(
                [python, "-c", _QUESTION], stdin=subprocess.DEVNULL, capture_output=True, cwd="/"
            )
            version, build, path = json.loads(done.stdout.splitlines()[-1])
        except (OSError, ValueError, IndexError):
            raise InputError(f"--python: {python} does not run as Python 3.11 or later") from None
        return cls(python, version, build, tuple(Path(folder) for folder in path if folder))

    @property
    def sites(self) -> list[Path]:
        return [folder for folder in self.path if folder.name in _SITE_NAMES and folder.is_dir()]

    @functools.cached_property
    def packages(self) -> dict[str, Distribution]:
        return packages_in(self.path)

    @functools.cached_property
    def versions(self) -> dict[str, str]:
        return {name: package.version for name, package in self.packages.items()}

    def is_from_index(self, name: str) -> bool:
        return self.packages[name].read_text("direct_url.json") is None

    @property
    def projects(self) -> list[Path]:
        """The folders from which packages were installed, as editable or not."""
        origins = (package.read_text("direct_url.json") for package in self.packages.values())
        urls = (urlsplit(json.loads(origin)["url"]) for origin in origins if origin)
        return [Path(unquote(url.path)) for url in urls if url.scheme == "file"]

    def conflicts(self, versions: Mapping[str, str]) -> dict[str, Requirement]:
        """The other packages that rule out one of these versions, each with its requirement."""
        markers = {
            "python_full_version": self.version,
            "python_version": self.version.rpartition(".")[0],
            "extra": "",
        }
        changed = {n: version for n, version in versions.items() if self.versions.get(n) != version}
        return {
            name: needed
            for name, package in self.packages.items()
            if name not in versions
            for needed in _requirements(package)
            if (version := changed.get(canonicalize_name(needed.name)))
            and (not needed.marker or needed.marker.evaluate(markers))
            and not needed.specifier.contains(version, prereleases=True)
        }

    def link_into(self, target: Path) -> None:
        """Give a site folder every package that it has no version of.

        Putting one folder before the other on the path would not do: `langgraph` is a namespace
        package, so modules of the hidden release would still be found.
        """
        for site in self.sites:
            present = packages_in([target])
            hidden = [package for name, package in packages_in([site]).items() if name in present]
            files = {site / file for package in hidden for file in package.files or ()}
            _link(site, target, files, {folder for file in files for folder in file.parents})


def packages_in(folders: Iterable[Path]) -> dict[str, Distribution]:
    """By name. The one that is first on the path wins."""
    found = list(importlib.metadata.distributions(path=list(map(str, folders))))
    return {canonicalize_name(name): each for each in reversed(found) if (name := each.name)}


def versions_in(folder: Path) -> dict[str, str]:
    return {name: package.version for name, package in packages_in([folder]).items()}


def _requirements(package: Distribution) -> Iterator[Requirement]:
    for text in package.requires or ():
        try:
            yield Requirement(text)
        except InvalidRequirement:
            continue  # Old packages have such lines, and installers let them by.


def _link(source: Path, target: Path, hidden: Collection[Path], shared: Collection[Path]) -> None:
    for entry in source.iterdir():
        link = target / entry.name
        if entry in hidden or entry.name == "__pycache__" or link.is_symlink():
            continue
        if entry.is_dir() and (entry in shared or link.is_dir()):
            _link(entry, link, hidden, shared)
        elif not link.exists():
            target.mkdir(parents=True, exist_ok=True)
            link.symlink_to(entry)
