"""Choose the files of an app that each machine is sent."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pathspec import GitIgnoreSpec

from ckptbench.engine.cluster.private import Secrets
from ckptbench.model.source import Source
from ckptbench.support.errors import InputError
from ckptbench.support.units import format_bytes

MAX_BYTES = 50_000_000
MAX_FILES = 20_000
_UNWANTED_FOLDERS = ("__pycache__", "node_modules")
_UNWANTED_MARKS = ("pyvenv.cfg", "conda-meta", "run.json", "recording.json")
"""A folder that holds one of these is a virtual environment, a results folder or a recording."""
IgnoreRules = list[tuple[Path, GitIgnoreSpec]]
"""Each .gitignore that applies, with its folder, from the outermost on."""


@dataclass
class Upload:
    """An upload is a copy of the files that some code needs, by their absolute names."""

    folders: list[Path] = field(default_factory=list)
    files: dict[Path, bytes] = field(default_factory=dict, repr=False)
    links: dict[Path, Path] = field(default_factory=dict)

    def unpack(self, root: Path) -> None:
        for folder in self.folders:
            below(root, folder).mkdir(parents=True, exist_ok=True)
        for file, content in self.files.items():
            below(root, file).write_bytes(content)
        for link, target in self.links.items():
            below(root, link).symlink_to(below(root, target))


def below(root: Path, path: str | Path) -> Path:
    """Where a machine keeps what the host has at `path`. Relative names go on working."""
    return root / Path(path).relative_to("/")


def folders_of(sources: Sequence[Source]) -> list[Path]:
    """Those that the sources import from, with none inside another."""
    found: set[Path] = set()
    for source in (source for source in sources if not source.builtin):
        file, paths = Path(source.location), list(map(Path, source.import_paths))
        if file.is_absolute():
            packages = [folder for folder in file.parents if (folder / "__init__.py").exists()]
            found.add(packages[-1] if packages else file.parent)
            if not source.deployment:  # The working folder matters only if the app is in it.
                paths = [p for p in paths if file.is_relative_to(p) and not _is_too_wide(p)]
        found.update(paths)
    for folder in filter(_is_too_wide, found):
        raise InputError(
            f"--scheduler would send all of {folder}; move the app to a folder of its own"
        )
    return sorted(f for f in found if f.is_dir() and not found.intersection(f.parents))


def gather(sources: Sequence[Source], secrets: Secrets) -> tuple[Upload, list[Path]]:
    """The upload, and the files that were kept out of it as secret."""
    folders = folders_of(sources)
    named = [file for source in sources if (file := Path(source.location)).is_file()]
    found = dict.fromkeys(file for file in named if file.is_absolute())
    upload, withheld, size = Upload([Path.cwd(), *(file.parent for file in found)]), [], 0
    for folder in folders:
        upload.folders.append(folder)
        for path in _walk(folder, _outer_rules(folder), secrets):
            found[path] = None
            if len(found) > MAX_FILES:
                raise _too_large(f"{MAX_FILES:,} files", f"{folder} has more")
    for path in found:
        if secrets.named_by(path):
            withheld.append(path)
        elif path.is_symlink():
            upload.links[path] = path.resolve()
        elif path.is_dir():
            upload.folders.append(path)
        elif path.is_file() and os.access(path, os.R_OK):
            if (size := size + path.stat().st_size) > MAX_BYTES:
                largest = max(filter(Path.is_file, found), key=lambda file: file.stat().st_size)
                said = f"{os.path.relpath(largest)} has {format_bytes(largest.stat().st_size)}"
                raise _too_large(format_bytes(MAX_BYTES), said)
            if secrets.found_in(content := path.read_bytes()):
                withheld.append(path)
            else:
                upload.files[path] = content
    for file in set(named).intersection(withheld):
        raise InputError(
            f"{os.path.relpath(file)} holds a secret, and --scheduler sends none; "
            "have the app read it from a variable"
        )
    return upload, withheld


def _is_too_wide(folder: Path) -> bool:
    return Path.home().is_relative_to(folder)


def _too_large(limit: str, cause: str) -> InputError:
    return InputError(
        f"--scheduler sends at most {limit} of an app, and {cause}; "
        "list what the app does not need in its .gitignore"
    )


def _walk(folder: Path, rules: IgnoreRules, secrets: Secrets) -> Iterator[Path]:
    """Secret files are listed even if they are hidden or ignored, so that the user is told."""
    rules = [*rules, *_rules_in(folder)]
    for path in sorted(folder.iterdir()):
        is_folder = path.is_dir()
        if is_folder and _is_unwanted(path):
            continue
        if secrets.named_by(path):
            yield path
        elif not path.name.startswith(".") and not _is_ignored(path, rules):
            yield path
            if is_folder and not path.is_symlink():
                yield from _walk(path, rules, secrets)


def _is_unwanted(folder: Path) -> bool:
    if folder.name in _UNWANTED_FOLDERS or not os.access(folder, os.R_OK | os.X_OK):
        return True
    marked = any((folder / name).exists() for name in _UNWANTED_MARKS)
    return marked and not (folder / "__init__.py").exists()


def _rules_in(folder: Path) -> IgnoreRules:
    files = filter(Path.is_file, (folder / ".git" / "info" / "exclude", folder / ".gitignore"))
    return [
        (folder, GitIgnoreSpec.from_lines(file.read_text("utf-8-sig", "replace").splitlines()))
        for file in files
    ]


def _outer_rules(folder: Path) -> IgnoreRules:
    """Those of the repository around a folder, unless they ignore the whole app."""
    rules: IgnoreRules = []
    for outer in (folder, *folder.parents):
        rules = rules if outer == folder else _rules_in(outer) + rules
        if (outer / ".git").exists():
            return [] if _is_ignored(folder, rules) else rules
    return []


def _is_ignored(path: Path, rules: IgnoreRules) -> bool:
    """As in git, the innermost rule that matches decides."""
    ending = "/" if path.is_dir() else ""
    for folder, spec in reversed(rules):
        if (ignored := spec.check_file(f"{path.relative_to(folder)}{ending}").include) is not None:
            return ignored
    return False
