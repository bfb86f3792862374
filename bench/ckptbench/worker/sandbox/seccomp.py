"""A filter that fails some system calls, and holds others until a supervisor answers them."""

import contextlib
import ctypes
import errno
import os
import re
import signal
import socket
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ckptbench.worker.sandbox import linux
from ckptbench.worker.sandbox.scratch_copy import WRITE_FLAGS

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_ALLOW, _ASK, _FAIL = 0x7FFF0000, 0x7FC00000, 0x50000
_NUMBER, _ARCH, _ARGUMENTS = 0, 4, 16  # Offsets in struct seccomp_data.
_X32_CALLS = 0x40000000
_SET_MODE_FILTER, _NEW_LISTENER, _WAIT_KILLABLE, _CONTINUE = 1, 8, 32, 1
# Before Linux 5.16, a filter without this flag also limits the processor's speculation, which would
# lengthen every timing. See spec_store_bypass_disable in the kernel's parameters.
_KEEP_SPECULATION = 4
_FIRST_WITH_CONTINUE = [5, 5]
_RECEIVE, _SEND = 0xC0502100, 0xC0182101
_NOTIFICATION = struct.Struct("QIIiIQ6Q")
_NAMES = {number: name for name, number in linux.NUMBERS.items()}
_PATH_BYTES = 4096
# No one can answer the call that hands over the listener, so flags that no client sends mark it.
_HANDOVER = socket.MSG_DONTROUTE | socket.MSG_EOR


def _asked_if(argument: int, test: int, value: int, asked: bool = True) -> list[tuple[int, ...]]:
    jumps = (0, 1) if asked else (1, 0)
    load = (_LOAD, 0, 0, _ARGUMENTS + 8 * argument)
    return [load, (test, *jumps, value), (_RETURN, 0, 0, _ASK), (_RETURN, 0, 0, _ALLOW)]


# Reading a file never waits. Nor does a plain send(), a sendto() whose address has no length.
_CONDITIONS = {
    "open": _asked_if(1, _IF_ANY_BIT, WRITE_FLAGS),
    "openat": _asked_if(2, _IF_ANY_BIT, WRITE_FLAGS),
    "sendto": _asked_if(5, _IF_EQUAL, 0, asked=False),
    "sendmsg": _asked_if(2, _IF_EQUAL, _HANDOVER, asked=False),
}


def available() -> bool:
    """Whether a child can have a listener, and its parent can read the arguments of its calls."""
    release = [int(part) for part in re.findall(r"\d+", os.uname().release)[:2]]
    if not linux.SUPPORTED or release < _FIRST_WITH_CONTINUE:
        return False
    if (child := os.fork()) == 0:
        try:
            install(["socket"], [])
            os.kill(os.getpid(), signal.SIGSTOP)
        finally:
            os._exit(0)
    if not os.WIFSTOPPED(os.waitpid(child, os.WUNTRACED)[1]):
        return False
    try:
        Path(f"/proc/{child}/mem").open("rb").close()
    except OSError:
        return False
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    return True


def install(asked: Iterable[str], failed: Iterable[str]) -> int:
    """Filter this thread and all that it starts. Gives the descriptor that requests arrive on."""
    missing = (_RETURN, 0, 0, _FAIL | errno.ENOSYS)
    program: list[tuple[int, ...]] = []
    program += [(_LOAD, 0, 0, _ARCH), (_IF_EQUAL, 1, 0, linux.AUDIT_ARCH), missing]
    program += [(_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _X32_CALLS), missing]
    rules = {name: _CONDITIONS.get(name, [(_RETURN, 0, 0, _ASK)]) for name in asked}
    for name, rule in (rules | {name: [missing] for name in failed}).items():
        if name in linux.NUMBERS:  # ARM64 has only the newer form of many calls.
            program += [(_IF_EQUAL, 0, len(rule), linux.NUMBERS[name]), *rule]
    program.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    linux.call("prctl", linux.PR_SET_NO_NEW_PRIVS, 1)
    header = struct.pack("HP", len(program), ctypes.addressof(code))
    flags = _KEEP_SPECULATION | (_NEW_LISTENER if rules else 0)
    with contextlib.suppress(OSError):  # From Linux 5.19, a signal need not interrupt the wait.
        return linux.call("seccomp", _SET_MODE_FILTER, flags | _WAIT_KILLABLE, header)
    return linux.call("seccomp", _SET_MODE_FILTER, flags, header)


def hand_over(listener: int, channel: socket.socket) -> None:
    rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", listener))
    channel.sendmsg([b"."], [rights], _HANDOVER)
    os.close(listener)


@dataclass(frozen=True)
class SystemCall:
    """A system call is one that the kernel holds until the supervisor answers it."""

    listener: int
    id: int
    thread: int
    name: str
    arguments: tuple[int, ...]

    @classmethod
    def receive(cls, listener: int) -> "SystemCall":
        buffer = ctypes.create_string_buffer(_NOTIFICATION.size)
        linux.call("ioctl", listener, _RECEIVE, buffer)
        id, thread, _flags, number, _arch, _pointer, *arguments = _NOTIFICATION.unpack(buffer.raw)
        return cls(listener, id, thread, _NAMES[number], tuple(arguments))

    def read(self, address: int, length: int) -> bytes:
        with open(f"/proc/{self.thread}/mem", "rb", buffering=0) as memory:  # noqa: PTH123
            return os.pread(memory.fileno(), length, address)

    def integer(self, argument: int) -> int:
        return ctypes.c_int(self.arguments[argument]).value

    def text(self, argument: int) -> str:
        address = self.arguments[argument]
        return os.fsdecode(self.read(address, _PATH_BYTES).partition(b"\0")[0]) if address else ""

    def allow(self) -> None:
        self._answer(0, _CONTINUE)

    def fail(self, number: int) -> None:
        self._answer(-number, 0)

    def _answer(self, error: int, flags: int) -> None:
        linux.call("ioctl", self.listener, _SEND, struct.pack("QqiI", self.id, 0, error, flags))
