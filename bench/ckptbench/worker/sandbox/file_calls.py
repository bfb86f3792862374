"""The system calls that change files, and which files each one names."""

import errno
import os
import re
from pathlib import Path
from typing import NamedTuple

from ckptbench.worker.sandbox.scratch_copy import SHARED_MEMORY, ScratchCopy, Use, is_within
from ckptbench.worker.sandbox.seccomp import SystemCall

_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100


class _Target(NamedTuple):
    """A target is one file that a call changes. Each number is the position of an argument."""

    use: Use
    path: int | None = None
    start: int | None = None
    """The descriptor of the folder that the path starts from, or of the file itself."""
    at_flags: int | None = None
    open_flags: int | None = None
    may_be_new: bool = False
    must_be_new: bool = False


_WRITTEN, _WRITTEN_AT = _Target(Use.WRITE, path=0), _Target(Use.WRITE, path=1, start=0)
_ENTRY, _ENTRY_AT = _Target(Use.ENTRY, path=0), _Target(Use.ENTRY, path=1, start=0)
_NEW = _ENTRY._replace(may_be_new=True, must_be_new=True)
_NEW_AT = _NEW._replace(path=1, start=0)
_OPENED = _Target(Use.WRITE, start=0)
TARGETS = {
    "open": [_WRITTEN._replace(open_flags=1)],
    "openat": [_WRITTEN_AT._replace(open_flags=2)],
    "creat": [_WRITTEN._replace(may_be_new=True)],
    "symlink": [_NEW._replace(path=1)],
    "symlinkat": [_NEW._replace(path=2, start=1)],
    "link": [_WRITTEN, _NEW._replace(path=1)],
    "linkat": [_WRITTEN_AT, _NEW._replace(path=3, start=2)],
    "rename": [_ENTRY, _ENTRY._replace(path=1, may_be_new=True)],
    "renameat": [_ENTRY_AT, _ENTRY._replace(path=3, start=2, may_be_new=True)],
    "renameat2": [_ENTRY_AT, _ENTRY._replace(path=3, start=2, may_be_new=True)],
    "unlinkat": [_ENTRY_AT],
    "fchownat": [_WRITTEN_AT._replace(at_flags=4)],
    "utimensat": [_WRITTEN_AT._replace(at_flags=3)],
    **{name: [_NEW] for name in ("mkdir", "mknod")},
    **{name: [_NEW_AT] for name in ("mkdirat", "mknodat")},
    **{name: [_WRITTEN] for name in ("truncate", "chmod", "chown", "utime", "utimes")},
    **{name: [_WRITTEN] for name in ("setxattr", "removexattr")},
    **{name: [_WRITTEN_AT] for name in ("fchmodat", "futimesat")},
    **{name: [_ENTRY] for name in ("unlink", "rmdir", "lchown", "lsetxattr", "lremovexattr")},
    **{name: [_OPENED] for name in ("fchmod", "fchown", "fsetxattr", "fremovexattr")},
}


class FileJudge:
    """A file judge keeps the changes of a worker's processes inside its scratch copy."""

    def __init__(self, copy: ScratchCopy) -> None:
        self._copy = copy
        self.shared_memory: set[str] = set()
        """What the app made there. The C library keeps semaphores nowhere else."""

    def refused(self, request: SystemCall) -> str | None:
        """What the call must not change. Raises the error of one that would fail anyway."""
        for target in TARGETS[request.name]:
            path = request.text(target.path) if target.path is not None else ""
            start = _AT_FDCWD if target.start is None else request.integer(target.start)
            if target.at_flags and request.integer(target.at_flags) & _AT_SYMLINK_NOFOLLOW and path:
                target = target._replace(use=Use.ENTRY)
            if target.open_flags and request.integer(target.open_flags) & os.O_CREAT:
                target = target._replace(may_be_new=True)
            if refused := self._refused(_absolute(path, request.thread, start), target, request):
                return refused
        return None

    def refused_binding(self, path: str, request: SystemCall) -> str | None:
        return self._refused(_absolute(path, request.thread, _AT_FDCWD), _NEW, request)

    def _refused(self, path: str, target: _Target, request: SystemCall) -> str | None:
        copy = self._copy
        # A library that makes sure of its folder goes on to resolve the names of the files in it,
        # as SQLite does, and a placeholder would lead it outside.
        opens_store = request.name.startswith("mkdir") and copy.is_placeholder(path.rstrip("/"))
        place = copy.reached_by(path, target.use, request.thread)
        if opens_store and is_within(copy.outside(place), copy.projects):
            copy.copy_tree(place)
        if copy.may_change(place) or re.fullmatch(r"/proc/\d+/fd/(pipe|socket):.*", place):
            return None
        exists = os.path.lexists(place)
        if place.rpartition("/")[0] == SHARED_MEMORY and not exists:
            self.shared_memory.add(place)
        if place in self.shared_memory:
            return None
        if exists and target.must_be_new:
            raise OSError(errno.EEXIST, "")
        if not exists and not target.may_be_new:
            raise OSError(errno.ENOENT, "")
        # Shells look for a terminal, and threads set their names. Both do without.
        if is_within(place, ["/dev/tty", "/proc"]):
            raise OSError(errno.EACCES, "")
        return f"a change to {place}"


def _absolute(path: str, thread: int, start: int) -> str:
    if path.startswith("/"):
        return path
    link = Path(f"/proc/{thread}/cwd" if start == _AT_FDCWD else f"/proc/{thread}/fd/{start}")
    return f"{link.readlink()}/{path}" if path else str(link)
