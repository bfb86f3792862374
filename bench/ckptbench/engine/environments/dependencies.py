"""What an app needs installed, as `--with` or its langgraph.json declares it."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ckptbench.support.errors import InputError

MANIFEST = "langgraph.json"
_LISTS = ("pyproject.toml", "requirements.txt")
_ARCHIVES = (".whl", ".tar.gz", ".zip")
_INCLUDE = re.compile(r"^\s*(?:-[rc]|--requirement|--constraint)[\s=]*(\S+)", re.MULTILINE)


@dataclass
class Dependencies:
    """Dependencies are the packages, and the files that list packages, which a graph needs."""

    packages: list[str] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)

    @classmethod
    def read(cls, typed: Iterable[str]) -> "Dependencies":
        found = cls()
        for text in typed:
            found._add(text, Path())
        return found

    def add_nearest(self, folder: Path, top: Path) -> None:
        """The list of packages in that folder, or else in the nearest one above it, up to `top`."""
        for each in (folder, *folder.parents):
            if not each.is_relative_to(top) or self._add_folder(each):
                return

    def asked(self) -> list[object]:
        """Equal for two copies of an app that need the same packages."""
        listed = (part for file in self.files for part in _asked(file, ()))
        return [self.packages, self.locked(), *listed]

    @property
    def projects(self) -> list[Path]:
        return [file.parent for file in self.files if file.name == "pyproject.toml"]

    def locked(self) -> dict[str, str]:
        """The versions in each project's uv.lock."""
        locks = filter(Path.is_file, (project / "uv.lock" for project in self.projects))
        return {
            package["name"]: package["version"]
            for lock in locks
            for package in _toml(lock).get("package", ())
            if "registry" in package.get("source", ())
        }

    def _add(self, text: str, base: Path) -> None:
        path = (base / Path(text).expanduser()).resolve()
        if text.startswith("-"):
            raise InputError("--with takes packages, a requirements file or an app's folder")
        if "://" in text:
            self.packages.append(text)
        elif path.is_file() and path.suffix == ".json":
            self._add_manifest(path)
        elif path.is_file() and not path.name.endswith(_ARCHIVES):
            self._add_file(path)
        elif (path / MANIFEST).is_file():
            self._add_manifest(path / MANIFEST)
        elif not self._add_folder(path):
            if not path.exists() and ("/" in text or path.suffix in (".txt", ".toml", ".json")):
                raise InputError(f"--with: there is no file {text}")
            self.packages.append(str(path) if "/" in text else text)

    def _add_file(self, file: Path) -> None:
        if file not in self.files:
            self.files.append(file)

    def _add_folder(self, folder: Path) -> bool:
        """Whether it has a list of packages. A pyproject.toml may hold only tools' settings."""
        project, requirements = (folder / name for name in _LISTS)
        if project.is_file() and _toml(project).keys() & {"project", "build-system"}:
            self._add_file(project)
        elif requirements.is_file():
            self._add_file(requirements)
        else:
            return False
        return True

    def _add_manifest(self, file: Path) -> None:
        try:
            manifest = json.loads(file.read_bytes())
            root = (manifest.get("source") or {}).get("root") or "."
            declared = list(map(str, manifest.get("dependencies") or [root]))
        except (ValueError, AttributeError, TypeError):
            raise InputError(f"{file.name} is not a valid {MANIFEST}") from None
        for text in declared:
            if not (folder := (file.parent / text).resolve()).is_dir():
                self._add(text, file.parent)
            elif not self._add_folder(folder):
                self._add_folder(file.parent)  # As for "./src", whose list is beside the manifest.


def _asked(file: Path, within: tuple[Path, ...]) -> Iterator[object]:
    """Of a file and those that it includes, without a project's other settings."""
    if file.name == "pyproject.toml":
        project, tool = (_toml(file).get(table, {}) for table in ("project", "tool"))
        yield project.get("dependencies"), tool.get("uv"), tool.get("poetry")
        if "dependencies" in project.get("dynamic", ()):
            yield from _asked(file.with_name("requirements.txt"), within)
    elif file.is_file() and file not in within:
        yield (text := file.read_text("utf-8-sig", "replace"))
        for name in _INCLUDE.findall(text):
            yield from _asked((file.parent / name).resolve(), (*within, file))


def _toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"{file.name} is not valid TOML: {error}") from None
