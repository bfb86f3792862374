"""Charge each refusal to the watched block that caused it, or else to a line of the app."""

import contextlib
import errno
import itertools
import json
import select
import socket
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import CodeType
from typing import Any, Self

from ckptbench.model.finding import Finding
from ckptbench.support.errors import AsyncOnly, Failure, ShortcutUnsafe
from ckptbench.worker import explain
from ckptbench.worker.sandbox import linux, scopes, stacks
from ckptbench.worker.sandbox.supervisor import MESSAGE_BYTES

NEEDS_NETWORK = (
    "Run `ckptbench record` once and pass its folder to --recording, which replays real answers "
    "offline. Or pass --allow-network."
)
NEEDS_COPY = (
    "C code and other programs can change only the sandbox's copy of the files. Give them a path "
    "relative to the working directory, or pass --allow-network, which lets real files change."
)
NEEDS_SUPERVISOR = (
    "This machine cannot confine that. Measure on Linux, as in a container, or pass "
    "--allow-network, which turns the sandbox off."
)
_TAGS = itertools.cycle(range(linux.LIBRARY_TAG + 1, linux.TAGS))
_WAITING_IN_PYTHON = ("threading", "queue", "selectors", "concurrent.futures.thread")

_watched: dict[int, scopes.Scope] = {}
_skipped: dict[tuple[str, str], Finding] = {}
"""The first refusal at each line, for each remedy."""
_calls_into_c: set[tuple[CodeType, int]] = set()
"""Where a watched block was waiting when a C library's own thread was refused for it."""
_channel: socket.socket | None = None
_reading = threading.Lock()


class Blocked(BaseException):
    """Blocked ends a watched block. Clients neither swallow nor retry it, as it is no Exception."""


class Offline(ConnectionRefusedError):
    """Offline is a refusal that an app may catch and carry on from, as with no network."""


class Forbidden(PermissionError):
    """Forbidden is the same for a file, a program or a C function."""


@contextlib.contextmanager
def watching() -> Iterator[list[str]]:
    """Gives the list of what is refused inside the block, which is complete once it is left."""
    scope = scopes.Scope(next(_TAGS))
    _watched[scope.tag] = scope
    try:
        with scopes.within(scope):
            yield scope.refused
    except* Blocked:
        pass
    finally:
        _read_reports()
        del _watched[scope.tag]


class WatchedCall:
    """A watched call is a block whose error is dropped if anything in it was refused."""

    def __init__(self) -> None:
        self._watching = watching()
        self.refused: list[str] = []
        self.result: Any = None

    def __enter__(self) -> Self:
        self.refused = self._watching.__enter__()
        return self

    def __exit__(self, *raised: Any) -> bool:
        return bool(self._watching.__exit__(*raised) or self.refused)


def skipped() -> list[Finding]:
    """What the app was refused and carried on without, where no stand-in makes up for it."""
    _read_reports()
    return list(_skipped.values())


def explain_failure() -> None:
    """In a `finally`: if the app is failing after a refusal, say so in the failure."""
    error = sys.exception()
    if error is None or isinstance(error, AsyncOnly | ShortcutUnsafe):
        return
    if isinstance(error, Failure) and error.status != "error":
        return
    cause: BaseException | None = error
    seen = set()
    while cause and id(cause) not in seen:
        if isinstance(cause, Offline | Forbidden):
            raise Failure("error", str(cause.strerror))
        seen.add(id(cause))
        cause = cause.__cause__ or cause.__context__
    detail = str(explain.as_failure(error))
    for finding in skipped()[-1:]:
        if finding.text not in detail:
            raise Failure("error", f"{detail.removesuffix('.')}. Earlier: {finding.text}")


def refuse(what: str) -> BaseException:
    """Record the calling thread's attempt to reach outside, and give the exception to raise."""
    scope, origin = scopes.current(), stacks.origin(sys._getframe())
    is_daemon = threading.current_thread().daemon
    finding = _finding(origin.line or scope.line or stacks.running_line(), what, NEEDS_NETWORK)
    if _watched.get(scope.tag) is scope:
        scope.refused.append(what)
        if not is_daemon:
            return Blocked()
    elif _is_apps(origin, scope):
        _skip(finding)
    return Offline(errno.ECONNREFUSED, finding.text)


def forbid(what: str, remedy: str = NEEDS_COPY) -> Forbidden:
    """As `refuse`, for work that needs no network. No stand-in makes up for that."""
    scope, origin = scopes.current(), stacks.origin(sys._getframe())
    finding = _finding(origin.line or scope.line or stacks.running_line(), what, remedy)
    if is_watched := _watched.get(scope.tag) is scope and not origin.is_import:
        scope.refused.append(what)
    if is_watched or _is_apps(origin, scope):
        _skip(finding)
    return Forbidden(errno.EACCES, finding.text)


def _is_apps(origin: stacks.Origin, scope: scopes.Scope) -> bool:
    """What outlives a watched block is a library's, unless the app's own code is running."""
    return bool(origin.line) or (scope.tag == linux.NO_TAG and not origin.is_import)


def _finding(line: str, what: str, remedy: str) -> Finding:
    return Finding("refused", line, f"{line or 'The app'} tries {what}, which is refused.", remedy)


def _skip(finding: Finding) -> None:
    _skipped.setdefault((finding.subject, finding.remedy), finding)


def listen(channel: socket.socket) -> None:
    """Take the supervisor's reports as they come, while the refused thread still waits."""
    global _channel
    _channel = channel

    def read_each() -> None:
        events = select.poll()
        events.register(channel, select.POLLIN)
        while all(event == select.POLLIN for _, event in events.poll()):
            _read_reports()

    threading.Thread(target=read_each, name="ckptbench-refusals", daemon=True).start()


def _read_reports() -> None:
    if _channel is None or _channel.fileno() < 0:
        return
    with _reading, contextlib.suppress(BlockingIOError):
        while report := _channel.recv(MESSAGE_BYTES, socket.MSG_DONTWAIT):
            charge(*json.loads(report))
            _channel.send(b".", socket.MSG_DONTWAIT)


def charge(native_id: int, tag: int, what: str, is_file: bool) -> None:
    """Record an attempt by another thread or process."""
    thread = next((t for t in threading.enumerate() if t.native_id == native_id), None)
    starter = _watched.get(tag)
    blamed, line = [starter] if starter else [], ""
    if thread:
        ident = thread.ident or 0
        origin = stacks.origin(sys._current_frames().get(ident))
        scope = scopes.of_thread.get(ident, scopes.APP)
        line, is_apps = origin.line or scope.line, _is_apps(origin, scope)
    elif tag == linux.LIBRARY_TAG:
        return
    else:
        in_process = Path(f"/proc/self/task/{native_id}").exists()
        if in_process:
            blamed += [scope for scope in _served_by_library(starter) if scope is not starter]
        # A helper that was started earlier, such as an MCP server, may be serving any of them.
        blamed = blamed or list(_watched.values())
        # A C library's own thread works for the app only while some line of the app waits.
        is_apps = not in_process or bool(stacks.running_line())
    for scope in blamed:
        scope.refused.append(what)
    if (blamed and is_file) or (not blamed and is_apps):
        remedy = NEEDS_COPY if is_file else NEEDS_NETWORK
        _skip(_finding(line or stacks.running_line(), what, remedy))


def _served_by_library(starter: scopes.Scope | None) -> list[scopes.Scope]:
    """The blocks that a C library's own thread is working for.

    It has the tag of the block that started it, but a library's threads go on to serve others.
    Those wait in the same call into C as the first one did.
    """
    watched, frames = dict(_watched), sys._current_frames()
    waiting = [
        (scope, (frame.f_code, frame.f_lasti))
        for thread, scope in dict(scopes.of_thread).items()
        if watched.get(scope.tag) is scope
        and (frame := frames.get(thread))
        and stacks.module(frame) not in _WAITING_IN_PYTHON
    ]
    if starter and not starter.refused:
        _calls_into_c.update(place for scope, place in waiting if scope is starter)
    return [scope for scope, place in waiting if place in _calls_into_c]
