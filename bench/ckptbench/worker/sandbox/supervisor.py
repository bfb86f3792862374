"""Answer the system calls by which a worker or its children could reach outside the sandbox."""

import contextlib
import errno
import json
import os
import re
import select
import signal
import socket
import struct
import sys
from collections.abc import Iterator
from pathlib import Path

from ckptbench.worker.sandbox import endpoints, file_calls, linux
from ckptbench.worker.sandbox.scratch_copy import ScratchCopy
from ckptbench.worker.sandbox.seccomp import SystemCall

# For each call that sends a signal, which argument is the signal. The first is the target.
_SIGNAL_ARGUMENT = {
    "kill": 1, "tkill": 1, "tgkill": 2, "rt_sigqueueinfo": 1, "rt_tgsigqueueinfo": 2,
    "pidfd_send_signal": 1,
}  # fmt: skip
_SOCKET_CALLS = ("socket", "bind", "connect", "sendto", "sendmsg", "sendmmsg")
ASKED = (*_SOCKET_CALLS, *_SIGNAL_ARGUMENT, *file_calls.TARGETS)
# Libraries fall back from the newest calls to those above. io_uring makes calls that no filter
# sees, and System V's objects are those of the whole machine.
FAILED = (
    "openat2", "fchmodat2", "setxattrat", "removexattrat", "file_setattr", "io_uring_setup",
    "shmget", "shmctl", "semget", "semctl", "msgget", "msgctl",
)  # fmt: skip
MESSAGE_BYTES = 32_768

# Those whose addresses are understood here. Without privileges, netlink can only ask questions.
_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, getattr(socket, "AF_NETLINK", None))
# The C library tries these to look up a user, and does without them. The app has asked for nothing.
_NAME_SERVICES = ("/var/run/nscd/", "/run/nscd/", "/run/systemd/userdb/", "/var/lib/sss/")
_ADDRESS_BYTES = 128
_MESSAGE_HEADER = struct.Struct("QI52x")  # The name and its length, in a struct mmsghdr.
# The worker looks at a refused thread's stack while it waits, unless that thread holds the GIL.
_LOOK_SECONDS = 0.05


class Supervisor(contextlib.AbstractContextManager["Supervisor"]):
    """A supervisor judges the held calls of this process's descendants, and ends them at last."""

    def __init__(self, channel: socket.socket, copy: ScratchCopy) -> None:
        self._channel, self._files = channel, file_calls.FileJudge(copy)
        self.listener: int = socket.recv_fds(channel, 1, 1)[1][0]

    def __exit__(self, *_: object) -> None:
        """Children that left the worker's process group would outlive it."""
        with contextlib.suppress(ChildProcessError):
            while True:
                if os.waitpid(-1, os.WNOHANG)[0] == 0:
                    for process in linux.descendants(os.getpid()):
                        with contextlib.suppress(OSError):
                            os.kill(process, signal.SIGKILL)
                    os.wait()
        for name in self._files.shared_memory:
            with contextlib.suppress(OSError):
                Path(name).unlink()

    def answer_next(self) -> None:
        with contextlib.suppress(OSError):  # The caller was interrupted, or has ended.
            request = SystemCall.receive(self.listener)
            try:
                self._answer(request)
            except OSError as error:
                request.fail(error.errno or errno.EPERM)
            except (ValueError, OverflowError, struct.error):
                request.fail(errno.EINVAL)

    def _answer(self, request: SystemCall) -> None:
        tag = linux.tag_of(request.thread)
        if tag == linux.EXEMPT_TAG:
            return request.allow()
        if request.name == "socket":
            if request.integer(0) not in _FAMILIES:
                raise OSError(errno.EAFNOSUPPORT, "")
            return request.allow()
        if request.name in _SIGNAL_ARGUMENT:
            refused, error = _refused_signal(request), errno.EPERM
        elif request.name in file_calls.TARGETS:
            refused, error = self._files.refused(request), errno.EROFS
        elif request.name == "bind":
            (address,) = _addresses(request)
            is_file = isinstance(address, str) and address[:1] not in ("", "\0")
            refused = self._files.refused_binding(str(address), request) if is_file else None
            error = errno.EROFS
        else:
            refused, error = _refused_address(request), errno.ECONNREFUSED
        if not refused:
            return request.allow()
        self._report(request.thread, tag, refused, error == errno.EROFS)
        return request.fail(error)

    def _report(self, *report: object) -> None:
        with contextlib.suppress(BlockingIOError):
            while self._channel.recv(1, socket.MSG_DONTWAIT):  # Acknowledgements that came late.
                pass
        with contextlib.suppress(BlockingIOError):
            self._channel.send(json.dumps(report).encode(), socket.MSG_DONTWAIT)
            select.select([self._channel], [], [], _LOOK_SECONDS)


def _refused_signal(request: SystemCall) -> str | None:
    target = request.integer(0)
    if request.integer(_SIGNAL_ARGUMENT[request.name]) == 0:
        return None  # It only asks whether the process exists.
    if request.name == "pidfd_send_signal":
        facts = Path(f"/proc/{request.thread}/fdinfo/{target}").read_text()
        found = re.search(r"^Pid:\s*(\d+)", facts, re.MULTILINE)
        if not found:
            raise ProcessLookupError(errno.ESRCH, "")
        target = int(found[1])
    if target > 0:
        os.getpgid(target)  # Raises the right error if there is no such process.
        targets = [target]
    else:
        group = -target or os.getpgid(request.thread)
        targets = [each for each in linux.processes() if target == -1 or _group(each) == group]
    inside = all(linux.descends(process, os.getpid()) for process in targets)
    return None if inside else "a signal to another process"


def _group(process: int) -> int | None:
    with contextlib.suppress(OSError):
        return os.getpgid(process)
    return None


def _refused_address(request: SystemCall) -> str | None:
    for address in _addresses(request):
        if isinstance(address, str) and address.startswith(_NAME_SERVICES):
            raise FileNotFoundError(errno.ENOENT, "")
        if address is not None and not endpoints.is_own(address, os.getpid()):
            return endpoints.describe(address)
    return None


def _addresses(request: SystemCall) -> Iterator[endpoints.Endpoint | None]:
    _, second, third, _, fifth, sixth = request.arguments
    if request.name in ("sendmsg", "sendmmsg"):
        count = request.integer(2) if request.name == "sendmmsg" else 1
        headers = request.read(second, count * _MESSAGE_HEADER.size)
        places = list(_MESSAGE_HEADER.iter_unpack(headers.ljust(_MESSAGE_HEADER.size)))
    else:
        places = [(fifth, sixth) if request.name == "sendto" else (second, third)]
    for pointer, length in places:
        yield _parse(request.read(pointer, min(length, _ADDRESS_BYTES))) if pointer else None


def _parse(raw: bytes) -> endpoints.Endpoint | None:
    """A struct sockaddr, or None for a family that leads nowhere."""
    family, port = int.from_bytes(raw[:2], sys.byteorder), int.from_bytes(raw[2:4], "big")
    if family == socket.AF_INET:
        return socket.inet_ntop(family, raw[4:8]), port
    if family == socket.AF_INET6:
        return socket.inet_ntop(family, raw[8:24]), port
    if family == socket.AF_UNIX:
        name = os.fsdecode(raw[2:])
        return name if name.startswith("\0") else name.partition("\0")[0]
    return None
