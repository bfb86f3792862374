"""A copy of the whole file system, made only as far as an app changes it.

The copy of `/a/b` is `ROOT/a/b`. What has not been copied yet is a placeholder: a symbolic link to
the real file or folder. Copying a folder makes a folder of placeholders, so it costs one link for
each entry, and a renamed folder or a deleted file costs no data.

Paths are strings here, and `posix` is called directly, since the worker redirects `os` and
`pathlib` through this module.
"""

import contextlib
import errno
import itertools
import os
import posix
import shutil
import stat
import tempfile
from collections import deque
from collections.abc import Callable, Iterable
from enum import Enum, auto
from pathlib import Path

WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
SHARED_MEMORY = "/dev/shm"
# A placeholder's target is the real path after this, which leads to the same place.
_MARK = "/."
_MOST_LINKS = 40
# How much of a folder is copied for a program that may search it.
_MOST_ENTRIES, _MOST_BYTES = 10_000, 100_000_000


class Use(Enum):
    """A use is what a call does to the last part of its path."""

    READ = auto()
    READ_LINK = auto()
    """As `lstat`, which does not follow a link there."""
    WRITE = auto()
    """Changes the data, mode or times."""
    ENTRY = auto()
    """Adds, renames or removes the name."""


def is_within(path: str, folders: Iterable[str]) -> bool:
    return any(path == folder or path.startswith(f"{folder}/") for folder in folders)


class ScratchCopy:
    """A scratch copy is a temporary folder that takes the changes of one worker."""

    def __init__(self, projects: Iterable[str], store: str | None) -> None:
        self.folder = os.path.realpath(tempfile.mkdtemp(prefix="ckptbench-"))
        self.root = f"{self.folder}/root"
        self.temporary = self.root + os.path.realpath(tempfile.gettempdir())
        """Named as it is in the copy, so that C code can be given the files made there."""
        self.projects = list(projects)
        """The working directory, and the folders that hold the app."""
        self.writable = [self.folder, *({store, os.path.realpath(store)} if store else ())]
        """Real folders in which changes are made as they are asked for."""
        self.perform: Callable[[str, str], object] = lambda job, place: getattr(self, job)(place)
        """Runs `copy` or `copy_tree`. One process does all copying, so no two can collide."""
        self._drafts = itertools.count()
        posix.symlink(f"{_MARK}/", self.root)

    def inside(self, path: str) -> str:
        """The name in the copy of an absolute path, unless it needs none."""
        return path if _is_kernels(path) or is_within(path, self.writable) else self.root + path

    def outside(self, path: str) -> str:
        """The user's name for a path."""
        return (path.removeprefix(self.root) or "/") if is_within(path, [self.root]) else path

    def locate(self, path: str, use: Use) -> str:
        """Where a call on an absolute path must go, so that it sees and changes only the copy."""
        path = self.inside(path)
        return self._resolve(path, use, self.inside) if is_within(path, [self.root]) else path

    def reached_by(self, path: str, use: Use, process: int) -> str:
        """Where the kernel will take a process's call. Placeholders on its way are copied."""
        return self._resolve(path, use, str, process)

    def may_change(self, place: str) -> bool:
        return place in DEVICES or is_within(place, self.writable)

    def is_placeholder(self, place: str) -> bool:
        return bool(_original(_link(place)))

    def _resolve(self, path: str, use: Use, rebase: Callable[[str], str], process: int = 0) -> str:
        place, links = "", 0
        if is_within(path, [self.folder]):
            place = self.folder
        left = _names(path.removeprefix(place))
        while left:
            if (name := left.pop()) == "..":
                place = place.rpartition("/")[0]
                continue
            place = f"{place}/{name}"
            if process and place in ("/proc/self", "/proc/thread-self"):
                place = f"/proc/{process}"
            target = _link(place)
            if (real := _original(target)) and is_within(place, [self.folder]):
                if use is Use.ENTRY and not left and not _is_folder(real):
                    break
                if use in (Use.WRITE, Use.ENTRY) or ".." in left:
                    self.perform("copy", place)
                if self.is_placeholder(place):
                    return "/".join([real.rstrip("/"), *reversed(left)]) or "/"
            elif target and (left or use in (Use.READ, Use.WRITE)):
                if (links := links + 1) > _MOST_LINKS:
                    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
                is_absolute = target.startswith("/")
                place = "" if is_absolute else place.rpartition("/")[0]
                left += _names(rebase(target) if is_absolute else target)
        return place or "/"

    def copy(self, place: str) -> None:
        """Replace a placeholder. That of a device, pipe or socket stays, and so leads outside."""
        if not (real := _original(_link(place))) or (_is_kernels(real) and real != "/dev"):
            return
        link, draft = Path(place), Path(f"{self.folder}/draft-{next(self._drafts)}")
        try:
            mode = Path(real).stat().st_mode
            if stat.S_ISREG(mode):
                shutil.copy2(real, draft)
                draft.replace(link)
            elif stat.S_ISDIR(mode):
                draft.mkdir(stat.S_IMODE(mode) | stat.S_IRWXU)
                for name, target in _entries(real, self.projects).items():
                    posix.symlink(target, f"{draft}/{name}")
                link.unlink()
                draft.rename(link)
        except FileNotFoundError:  # It has been deleted since its folder was copied.
            link.unlink()

    def copy_tree(self, place: str) -> None:
        """Copy all that a folder holds, since `find` and `grep -r` pass over links."""
        folders, files, entries = deque([Path(place)]), [], 0
        while folders and entries < _MOST_ENTRIES:
            folder = folders.popleft()
            with contextlib.suppress(OSError):
                self.copy(str(folder))
                if folder.is_symlink() or (str(folder) != place and _is_tooling(folder)):
                    continue
                for entry in folder.iterdir():
                    entries += 1
                    real = _original(_link(str(entry)))
                    if is_within(real, self.writable) or (entry.is_symlink() and not real):
                        continue
                    if entry.is_dir():
                        folders.append(entry)
                    elif real and entry.is_file():
                        files.append((entry.stat().st_size, str(entry)))
        room = _MOST_BYTES
        for size, file in sorted(files):
            if (room := room - size) >= 0:
                with contextlib.suppress(OSError):
                    self.copy(file)

    def remove(self) -> None:
        for folder, names, _ in os.walk(self.folder):  # The app may have locked some.
            for inner in (Path(folder, name) for name in names):
                if not inner.is_symlink():
                    inner.chmod(stat.S_IRWXU)
        shutil.rmtree(self.folder)


def _entries(folder: str, known: Iterable[str]) -> dict[str, str]:
    """The target of each link that stands for an entry. The user's own links keep theirs."""
    try:
        paths = list(Path(folder).iterdir())
    except PermissionError:  # It may still lead to the app, as /home often does.
        below = (Path(path).relative_to(folder) for path in known if is_within(path, [folder]))
        paths = [Path(folder, *path.parts[:1]) for path in below if path.parts]
    return {path.name: _link(str(path)) or f"{_MARK}{path}" for path in paths}


def _is_kernels(path: str) -> bool:
    return is_within(path, ("/dev", "/proc", "/sys")) and not is_within(path, [SHARED_MEMORY])


def _is_tooling(folder: Path) -> bool:
    """Whether it holds packages, history or caches, which are large and are not searched."""
    named = folder.name.startswith(".") or folder.name in ("node_modules", "__pycache__")
    return named or (folder / "pyvenv.cfg").exists()


def _names(path: str) -> list[str]:
    """Last first."""
    return [name for name in reversed(path.split("/")) if name not in ("", ".")]


def _link(place: str) -> str:
    try:
        return posix.readlink(place)
    except OSError:
        return ""


def _original(target: str) -> str:
    return target.removeprefix(_MARK) if target.startswith(f"{_MARK}/") else ""


def _is_folder(real: str) -> bool:
    return posix.access(f"{real}/", os.F_OK)
