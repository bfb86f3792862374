"""Send Python's calls on files to the scratch copy, while the app sees only its own paths.

This is what lets a change work. It guards nothing: a call that it misses is refused.
"""

import builtins
import contextlib
import functools
import inspect
import io
import os
import posix
import sqlite3
import stat
import sys
import urllib.parse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ckptbench.worker.sandbox import scopes
from ckptbench.worker.sandbox.scratch_copy import WRITE_FLAGS, ScratchCopy, Use

# For each function of `os`, the names of its paths in order, and what it does to them.
_PATHS: dict[str, dict[str, Use | None]] = {
    **{name: {"path": Use.READ} for name in ("stat", "access", "statvfs", "getxattr", "listxattr")},
    **{name: {"path": Use.READ_LINK} for name in ("lstat", "readlink")},
    **{name: {"path": Use.WRITE} for name in ("chmod", "chown", "utime", "truncate", "chflags")},
    **{name: {"path": Use.WRITE} for name in ("setxattr", "removexattr")},
    **{name: {"path": Use.ENTRY} for name in ("mkdir", "mkfifo", "mknod")},
    **{name: {"path": Use.ENTRY} for name in ("rmdir", "remove", "unlink", "lchown")},
    **{name: {"src": Use.ENTRY, "dst": Use.ENTRY} for name in ("rename", "replace")},
    "link": {"src": Use.WRITE, "dst": Use.ENTRY},
    "symlink": {"src": None, "dst": Use.ENTRY},
}
_WITHOUT_FOLLOWING = {Use.READ: Use.READ_LINK, Use.WRITE: Use.ENTRY}
# These keep functions of `os` under names of their own, and are imported before any app.
_EARLY_BINDERS = ("bz2", "glob", "pathlib", "tarfile", "tempfile")
_SQLITE_SUFFIXES = ("-journal", "-wal", "-shm")
_getcwd, _open = os.getcwd, io.open


class _Replacement:
    """A replacement stands for a built-in function, and so does not become a class's method."""

    def __init__(self, real: Any, replacement: Callable[..., Any]) -> None:
        functools.update_wrapper(self, real)
        self._call = functools.partial(replacement, real)

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        return self._call(*args, **options)


class Redirection:
    """A redirection is the set of functions that replace Python's own for files."""

    def __init__(self, copy: ScratchCopy) -> None:
        self._copy = copy
        self._opened: dict[int, str] = {}
        """What `os.open` was given. The descriptor may be of a real folder, now out of date."""

    def install(self) -> None:
        replacements: dict[str, Callable[..., Any]] = {
            name: functools.partial(self._call, paths) for name, paths in _PATHS.items()
        }
        replacements |= {"open": self._open_descriptor, "chdir": self._chdir}
        replacements |= {"listdir": self._listdir, "scandir": self._scandir}
        replacements["getcwd"] = lambda real: self._copy.outside(real())
        new: dict[object, object] = {_open: _Replacement(_open, open_file)}
        for name, replacement in replacements.items():
            if real := getattr(os, name, None):
                new[real] = _Replacement(real, replacement)
                setattr(os, name, new[real])
        for supported in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks):
            supported.update([new[real] for real in new if real in supported])  # type: ignore[misc]
        connect = _Replacement(sqlite3.connect, self._connect)
        for module in (sqlite3, sqlite3.dbapi2):
            vars(module)["connect"] = connect
        for module in (builtins, io):
            vars(module)["open"] = new[_open]
        posix.getcwd = os.getcwd  # The importer names modules by it.
        for name in _EARLY_BINDERS:
            if name in sys.modules:
                _rebind(sys.modules[name], new)

    def locate(self, given: Any, use: Use, start: int | None = None) -> Any:
        """What to pass in place of a path that the app gave."""
        if not isinstance(given, str | bytes | os.PathLike) or not os.fspath(given):
            return given
        if (path := self._absolute(given, start)) is None:
            return given
        if scopes.current() is scopes.SAVER:
            place = self._copy.outside(path)
        else:
            place = self._copy.locate(path, use)
        return os.fsencode(place) if isinstance(os.fspath(given), bytes) else place

    def _absolute(self, given: Any, start: int | None) -> str | None:
        if (path := os.fsdecode(given)).startswith("/"):
            return path
        folder = _getcwd() if start is None else self._opened.get(start)
        return folder and f"{folder}/{path}"

    def _call(self, paths: dict[str, Use | None], real: Any, /, *args: Any, **options: Any) -> Any:
        given = [
            *args,
            *(options.pop(name) for name in list(paths)[len(args) :] if name in options),
        ]
        located = list(given)
        for at, (name, use) in enumerate(list(paths.items())[: len(given)]):
            if use and not options.get("follow_symlinks", True):
                use = _WITHOUT_FOLLOWING.get(use, use)
            if use:
                start = options.get("dir_fd", options.get(f"{name}_dir_fd"))
                located[at] = self.locate(given[at], use, start)
        with _naming(*given[: len(paths)]):
            return real(*located, **options)

    def _open_descriptor(
        self, real: Any, path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None
    ) -> Any:
        use = Use.WRITE if flags & WRITE_FLAGS else Use.READ
        with _naming(path):
            descriptor = real(self.locate(path, use, dir_fd), flags, mode, dir_fd=dir_fd)
        self._opened[descriptor] = self._absolute(path, dir_fd)  # type: ignore[assignment]
        return descriptor

    def _chdir(self, real: Any, path: Any) -> None:
        with _naming(path):
            real(self.locate(self._named(path), Use.WRITE))

    def _listdir(self, real: Any, path: Any = None) -> Any:
        with _naming(path):
            return real(self.locate(self._named(path), Use.READ))

    def _scandir(self, real: Any, path: Any = None) -> Any:
        folder = self._named(path)
        if isinstance(folder, int) or self.locate(folder, Use.READ) == os.fspath(folder):
            return real(folder)
        shown = "" if isinstance(path, int) else os.fspath(folder)
        return _Listing(_Entry(name, shown, folder) for name in self._listdir(posix.listdir, path))

    def _named(self, folder: Any) -> Any:
        if isinstance(folder, int):
            return self._opened.get(folder) or folder
        return "." if folder is None else folder

    def _connect(self, real: Any, database: Any, *args: Any, **options: Any) -> Any:
        """SQLite opens its files from C, and for writing unless it is told otherwise."""
        name = os.fsdecode(database)
        path, query = parse_database(name)
        if path:
            place = self.locate(path, Use.READ)
            if is_written(place, query):
                place = self.locate(path, Use.WRITE)
                for suffix in _SQLITE_SUFFIXES:
                    self.locate(place + suffix, Use.WRITE)
            is_uri = name.startswith("file:")
            name = f"file:{urllib.parse.quote(place)}?{query}" if is_uri else place
        return real(name, *args, **options)


def open_file(real: Any, /, file: Any, *args: Any, **options: Any) -> Any:
    """`open`, by way of `os.open`, so that the file keeps the name that it was given."""
    if len(args) < 7 and options.get("opener") is None:
        options["opener"] = functools.partial(os.open, mode=0o666)
    return real(file, *args, **options)


def parse_database(name: str) -> tuple[str, str]:
    """The file of a SQLite database, empty if it has none, and the query of its URI."""
    path, query = name, ""
    if name.startswith("file:"):
        parts = urllib.parse.urlsplit(name)
        path, query = urllib.parse.unquote(parts.path), parts.query
    return "" if path == ":memory:" or "mode=memory" in query else path, query


def is_written(database: str, query: str) -> bool:
    """Even a reader makes files beside a database whose header says that it has a WAL."""
    if "immutable=1" in query:
        return False
    if "mode=ro" not in query:
        return True
    with contextlib.suppress(OSError), Path(database).open("rb") as file:
        return file.read(19)[18:] == b"\2"
    return False


@contextlib.contextmanager
def _naming(*paths: Any) -> Iterator[None]:
    """An error names the paths as the app gave them."""
    try:
        yield
    except OSError as error:
        for attribute, path in zip(("filename", "filename2"), paths, strict=False):
            if getattr(error, attribute) is not None:
                setattr(
                    error, attribute, os.fspath(path) if isinstance(path, os.PathLike) else path
                )
        raise


def _rebind(owner: Any, new: dict[Any, Any]) -> None:
    """In a module and its classes: attributes, and the defaults of functions."""

    def replaced(value: Any) -> Any:
        return new.get(value, value) if inspect.isbuiltin(value) else value

    for name, found in list(vars(owner).items()):
        value = found.__func__ if isinstance(found, staticmethod) else found
        if replaced(value) is not value:
            setattr(owner, name, replaced(value))
        elif inspect.isfunction(value) and value.__defaults__:
            value.__defaults__ = tuple(map(replaced, value.__defaults__))
        elif inspect.isclass(value) and value.__module__.startswith(f"{owner.__name__}"):
            _rebind(value, new)


class _Entry:
    """An entry is an `os.DirEntry` that shows a placeholder as what it stands for."""

    def __init__(self, name: Any, shown_folder: Any, folder: Any) -> None:
        self.name, self.path = name, os.path.join(shown_folder, name)  # noqa: PTH118
        self._place = os.path.join(folder, name)  # noqa: PTH118

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self._place, follow_symlinks=follow_symlinks)  # noqa: PTH116

    def inode(self) -> int:
        return self.stat(follow_symlinks=False).st_ino

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_ISDIR, follow_symlinks)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return self._is(stat.S_ISREG, follow_symlinks)

    def is_symlink(self) -> bool:
        return self._is(stat.S_ISLNK, False)

    def is_junction(self) -> bool:
        return False

    def _is(self, kind: Callable[[int], bool], follow: bool) -> bool:
        try:
            return kind(self.stat(follow_symlinks=follow).st_mode)
        except FileNotFoundError:
            return False


class _Listing(contextlib.AbstractContextManager["_Listing"], Iterator[_Entry]):
    """A listing is what `os.scandir` returns."""

    def __init__(self, entries: Iterator[_Entry]) -> None:
        self._entries = entries

    def __next__(self) -> _Entry:
        return next(self._entries)

    def __exit__(self, *_: object) -> None:
        pass

    def close(self) -> None:
        pass
