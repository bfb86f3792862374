"""The system calls that the standard library lacks. Numbers are those of the kernel's headers."""

import contextlib
import ctypes
import functools
import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38

# Calls added since Linux 5.1 have one number on every architecture.
_NEWER = {
    "pidfd_send_signal": 424, "io_uring_setup": 425, "openat2": 437,
    "landlock_create_ruleset": 444, "landlock_add_rule": 445, "landlock_restrict_self": 446,
    "fchmodat2": 452, "setxattrat": 463, "removexattrat": 466, "file_setattr": 469,
}  # fmt: skip
_X86_64 = {
    "open": 2, "rt_sigprocmask": 14, "ioctl": 16, "shmget": 29, "shmctl": 31, "socket": 41,
    "connect": 42, "sendto": 44, "sendmsg": 46, "bind": 49, "kill": 62, "semget": 64, "semctl": 66,
    "msgget": 68, "msgctl": 71, "truncate": 76, "rename": 82, "mkdir": 83, "rmdir": 84,
    "creat": 85, "link": 86, "unlink": 87, "symlink": 88, "chmod": 90, "fchmod": 91, "chown": 92,
    "fchown": 93, "lchown": 94, "capget": 125, "capset": 126, "rt_sigqueueinfo": 129, "utime": 132,
    "mknod": 133, "prctl": 157, "setxattr": 188, "lsetxattr": 189, "fsetxattr": 190,
    "removexattr": 197, "lremovexattr": 198, "fremovexattr": 199, "tkill": 200, "tgkill": 234,
    "utimes": 235, "openat": 257, "mkdirat": 258, "mknodat": 259, "fchownat": 260,
    "futimesat": 261, "unlinkat": 263, "renameat": 264, "linkat": 265, "symlinkat": 266,
    "fchmodat": 268, "unshare": 272, "utimensat": 280, "rt_tgsigqueueinfo": 297, "sendmmsg": 307,
    "renameat2": 316, "seccomp": 317,
}  # fmt: skip
_AARCH64 = {
    "setxattr": 5, "lsetxattr": 6, "fsetxattr": 7, "removexattr": 14, "lremovexattr": 15,
    "fremovexattr": 16, "ioctl": 29, "mknodat": 33, "mkdirat": 34, "unlinkat": 35, "symlinkat": 36,
    "linkat": 37, "renameat": 38, "truncate": 45, "fchmod": 52, "fchmodat": 53, "fchownat": 54,
    "fchown": 55, "openat": 56, "utimensat": 88, "capget": 90, "capset": 91, "unshare": 97,
    "kill": 129, "tkill": 130, "tgkill": 131, "rt_sigprocmask": 135, "rt_sigqueueinfo": 138,
    "prctl": 167, "msgget": 186, "msgctl": 187, "semget": 190, "semctl": 191, "shmget": 194,
    "shmctl": 195, "socket": 198, "bind": 200, "connect": 203, "sendto": 206, "sendmsg": 211,
    "rt_tgsigqueueinfo": 240, "sendmmsg": 269, "renameat2": 276, "seccomp": 277,
}  # fmt: skip
_KNOWN = {("Linux", "x86_64"): (0xC000003E, _X86_64), ("Linux", "aarch64"): (0xC00000B7, _AARCH64)}

AUDIT_ARCH, _OLDER = _KNOWN.get((os.uname().sysname, os.uname().machine), (0, {}))
NUMBERS = _OLDER | _NEWER
SUPPORTED = bool(_OLDER)

# PyDLL keeps the GIL: these calls are brief, and a thread that let it go would wait to regain it.
_syscall = ctypes.PyDLL(None, use_errno=True).syscall
_syscall.restype = ctypes.c_long
_ARGUMENTS = 6

_CAPABILITY_VERSION = 0x20080522
_FILE_CAPABILITIES = 0b11111  # CAP_CHOWN to CAP_FSETID.

# A tag tells the supervisor on whose behalf a thread runs. It is kept in the thread's mask of
# signals 50 to 63, which nothing sends: the kernel copies that to new threads, and shows it without
# privileges while the thread waits, even with the GIL held. Shells clear the mask, so a program is
# also given its tag in a variable.
NO_TAG, EXEMPT_TAG, LIBRARY_TAG = 0, 1, 2
TAG_VARIABLE = "CKPTBENCH_SANDBOX_TAG"
TAGS = 2**14 - 1
"""One more than the last. A thread that blocks every signal shows this."""
_TAG_SHIFT, _SIG_BLOCK, _SIG_UNBLOCK = 49, 0, 1


def call(name: str, *arguments: object) -> int:
    result: int = _syscall(*_prepare(name, *arguments))
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, f"{name}: {os.strerror(number)}")
    return result


def _prepare(name: str, *arguments: object) -> list[object]:
    values = (NUMBERS[name], *arguments, *[0] * (_ARGUMENTS - len(arguments)))
    return [ctypes.c_long(value) if isinstance(value, int) else value for value in values]


def drop_privileges() -> None:
    """Root keeps its rights to files, and loses those to mount, reboot or set up the network."""
    call("prctl", PR_SET_NO_NEW_PRIVS, 1)
    header, sets = struct.pack("Ii", _CAPABILITY_VERSION, 0), ctypes.create_string_buffer(24)
    call("capget", header, sets)
    kept = (held & _FILE_CAPABILITIES for held in struct.unpack_from("3I", sets))
    call("capset", header, struct.pack("3I12x", *kept))


def set_tag(tag: int) -> None:
    _syscall(*_mask_change(_SIG_UNBLOCK, TAGS))
    if tag:
        _syscall(*_mask_change(_SIG_BLOCK, tag))


@functools.lru_cache
def _mask_change(how: int, tag: int) -> list[object]:
    """Kept, since tags are set around each call of a saver, which is timed."""
    return _prepare("rt_sigprocmask", how, struct.pack("Q", tag << _TAG_SHIFT), None, 8)


def tag_of(thread: int) -> int:
    variables = Path(f"/proc/{thread}/environ").read_bytes()
    if given := re.search(TAG_VARIABLE.encode() + rb"=(\d+)", variables):
        return int(given[1])
    blocked = Path(f"/proc/{thread}/status").read_bytes().partition(b"SigBlk:")[2].split()[0]
    return int(blocked, 16) >> _TAG_SHIFT & TAGS


def processes() -> Iterator[int]:
    return (int(name) for name in os.listdir("/proc") if name.isdigit())  # noqa: PTH208


def descends(process: int, ancestor: int) -> bool:
    with contextlib.suppress(OSError):
        while process > 1:
            process = int(Path(f"/proc/{process}/stat").read_bytes().rpartition(b")")[2].split()[1])
            if process == ancestor:
                return True
    return False


def descendants(ancestor: int) -> list[int]:
    return [process for process in processes() if descends(process, ancestor)]
