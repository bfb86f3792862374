"""Refuse, by Python's audit events, what no supervisor is there to judge.

Only there: every call of id() goes through a hook, which slows the timed restores a little.
"""

import _posixsubprocess
import fcntl
import os
import socket
import sqlite3
import sys
import threading
from collections.abc import Callable
from typing import Any

from ckptbench.worker.sandbox import (
    endpoints,
    linux,
    network,
    redirection,
    refusals,
    scopes,
    stacks,
)
from ckptbench.worker.sandbox.scratch_copy import (
    DEVICES,
    WRITE_FLAGS,
    ScratchCopy,
    Use,
    is_within,
)

# For each event that changes files, what it does to its first arguments.
_CHANGES: dict[str, tuple[Use | None, ...]] = {
    **dict.fromkeys(("os.chmod", "os.chown", "os.chflags", "os.utime"), (Use.WRITE,)),
    **dict.fromkeys(("os.truncate", "os.setxattr", "os.removexattr"), (Use.WRITE,)),
    **dict.fromkeys(("os.mkdir", "os.rmdir", "os.remove"), (Use.ENTRY,)),
    "os.rename": (Use.ENTRY, Use.ENTRY),
    "os.link": (Use.WRITE, Use.ENTRY),
    "os.symlink": (None, Use.ENTRY),
}
_STARTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork", "os.forkpty")


def install(copy: ScratchCopy) -> None:
    def judge_change(use: Use, file: Any) -> None:
        if isinstance(file, int):
            if not fcntl.fcntl(file, fcntl.F_GETFL) & (os.O_WRONLY | os.O_RDWR):
                raise refusals.forbid("a change to a file that is open for reading")
            return
        # A relative path was not redirected, and may start from a descriptor that is not shown.
        place = os.fsdecode(file)
        if place.startswith("/"):
            place = copy.reached_by(place, use, os.getpid())
        if place and not copy.may_change(place):
            raise refusals.forbid(f"a change to {place}")

    def from_here(file: Any) -> str:
        return os.path.join(copy.inside(os.getcwd()), os.fsdecode(file))  # noqa: PTH109, PTH118

    def judge_changes(uses: tuple[Use | None, ...]) -> Callable[..., None]:
        def judge(*files: Any) -> None:
            for use, file in zip(uses, files, strict=False):
                if use:
                    judge_change(use, file)

        return judge

    def judge_opening(file: Any, mode: str | None, flags: int) -> None:
        is_redirected = mode and sys._getframe(2).f_code is redirection.open_file.__code__
        if isinstance(file, int) or is_redirected:  # `os.open` follows, with the final path.
            return
        path = os.fsdecode(file)
        if flags & WRITE_FLAGS:
            judge_change(Use.WRITE, from_here(file) if mode else file)
        elif is_within(path, ["/dev"]) and path not in DEVICES and _is_device(path):
            raise refusals.forbid(f"to open {path}")

    def judge_database(name: Any) -> None:
        path, query = redirection.parse_database(os.fsdecode(name))
        if path and redirection.is_written(path, query):
            judge_change(Use.WRITE, from_here(path))

    def judge_binding(_: Any, address: Any) -> None:
        if isinstance(name := endpoints.of(address), str) and name[:1] not in ("", "\0"):
            judge_change(Use.ENTRY, from_here(name))

    def authorize(action: int, file: str | None, *_: Any) -> int:
        """ATTACH and VACUUM INTO open files with no event. A bound name is not shown here."""
        try:
            if action == sqlite3.SQLITE_ATTACH and file is None:
                raise refusals.forbid("to attach a database by a parameter")
            if action == sqlite3.SQLITE_ATTACH:
                judge_database(file)
        except refusals.Forbidden:
            return sqlite3.SQLITE_DENY
        return sqlite3.SQLITE_OK

    judges: dict[str, Callable[..., None]] = {
        **{event: judge_changes(uses) for event, uses in _CHANGES.items()},
        **dict.fromkeys(_STARTS, _judge_start),
        **dict.fromkeys(("socket.connect", "socket.sendto", "socket.sendmsg"), _judge_address),
        **dict.fromkeys(("socket.getaddrinfo", "socket.gethostbyname"), network.judge_name),
        "socket.gethostbyaddr": network.judge_name,
        "socket.bind": judge_binding,
        "open": judge_opening,
        "sqlite3.connect": judge_database,
        "os.kill": _judge_signal,
        "os.killpg": _judge_signal,
        "ctypes.dlsym": _judge_symbol,
    }

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if event in judges and scopes.current() is not scopes.SAVER:
            judges[event](*arguments)

    connect, fork_exec = sqlite3.connect, _posixsubprocess.fork_exec

    def connect_with_authorizer(*args: Any, **options: Any) -> Any:
        connection = connect(*args, **options)
        if scopes.current() is not scopes.SAVER:
            connection.set_authorizer(authorize)
        return connection

    def spawn(*arguments: Any) -> int:
        """`multiprocessing` starts its processes with no event."""
        hook("os.exec", ())
        return fork_exec(*arguments)

    sqlite3.connect = sqlite3.dbapi2.connect = connect_with_authorizer
    _posixsubprocess.fork_exec = spawn
    sys.addaudithook(hook)


def refuse_as_proxy() -> None:
    """HTTP clients in C or Rust raise no event, but they do obey the variables for a proxy.

    `putenv` leaves `os.environ` alone, so Python's own clients are still refused at their line.
    """
    listener = socket.create_server(("127.0.0.1", 0))
    address = "http://{}:{}".format(*listener.getsockname())
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        for spelling in (name, name.upper()):
            os.putenv(spelling, "" if name == "no_proxy" else address)

    def refuse_each() -> None:
        while True:
            with listener.accept()[0]:
                refusals.charge(0, linux.NO_TAG, "a connection from C code", is_file=False)

    threading.Thread(target=refuse_each, name="ckptbench-proxy", daemon=True).start()


def _is_device(path: str) -> bool:
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))  # noqa: PTH110, PTH112, PTH113


def _judge_start(*_: Any) -> None:
    if not stacks.asks_the_system(sys._getframe()):
        raise refusals.forbid("to start another process", refusals.NEEDS_SUPERVISOR)


def _judge_address(_: Any, address: Any) -> None:
    if address is not None:
        network.judge_address(address)


def _judge_signal(process: int, number: int) -> None:
    if number and process != os.getpid():
        raise refusals.refuse("a signal to another process")


def _judge_symbol(_: Any, name: str) -> None:
    """Nothing sees what C code does. Libraries cannot be denied it, but the app's own call can."""
    caller = sys._getframe(2)
    while stacks.module(caller) == "ctypes" and caller.f_back:
        caller = caller.f_back
    if stacks.is_apps(caller):
        raise refusals.forbid(f"to call the C function {name}", refusals.NEEDS_SUPERVISOR)
