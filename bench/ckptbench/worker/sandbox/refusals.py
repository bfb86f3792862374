"""Charge each refusal to the watched block or the node that caused it."""

import contextlib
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

from ckptbench.support.errors import Failure
from ckptbench.worker.sandbox import linux, scopes, stacks
from ckptbench.worker.sandbox.supervisor import MESSAGE_BYTES

# A tag delays a thread's timers by as many nanoseconds, so tags are reused before they grow large.
_TAGS = itertools.cycle(range(linux.EXEMPT_TAG + 1, 10_000))
_WAITING_IN_PYTHON = ("threading", "queue", "selectors", "concurrent.futures.thread")
_REMEDY = (
    "Calls to model providers are answered offline, and a tool that is refused gets a stand-in "
    "result. Move this call into a tool, or pass --allow-network"
)

_watched: dict[int, scopes.Scope] = {}
_by_nodes: list[str] = []
_calls_into_c: set[tuple[CodeType, int]] = set()
"""Where a watched block was waiting when a C library's own thread was refused for it."""
_channel: socket.socket | None = None
_reading = threading.Lock()


class Blocked(BaseException):
    """Blocked is a refusal that clients neither swallow nor retry, since it is no Exception."""


class Offline(ConnectionRefusedError):
    """Offline is a refusal that an app may catch and carry on from, as with no network."""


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


def is_unwatched() -> bool:
    """Whether the caller is the app, outside any watched block."""
    return scopes.current() in (scopes.NODE, scopes.BACKGROUND)


def raise_if_attempted() -> None:
    """Fail if a node was refused, even where it caught that, or if a refusal is being raised."""
    _read_reports()
    if _by_nodes:
        raise Failure("error", _by_nodes[0])
    error, seen = sys.exception(), set()
    while error and id(error) not in seen:
        if isinstance(error, Offline):
            raise Failure("error", str(error))
        seen.add(id(error))
        error = error.__cause__ or error.__context__


def refuse(what: str) -> BaseException:
    """Record an attempt by the calling thread, and give the exception to raise in it."""
    scope, line = scopes.current(), stacks.line(stacks.of_frame(sys._getframe()))
    if scope is scopes.NODE:
        _by_nodes.append(_message(line or stacks.line_in_any_node(), what))
        return Blocked()
    if _watched.get(scope.tag) is scope:
        scope.refused.append(what)
        if not threading.current_thread().daemon:
            return Blocked()
    return Offline(f"{line or 'the app'} tries {what}, which is refused without --allow-network")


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
            _charge(*json.loads(report))
            _channel.send(b".", socket.MSG_DONTWAIT)


def _charge(native_id: int, tag: int, what: str) -> None:
    thread = next((t for t in threading.enumerate() if t.native_id == native_id), None)
    if thread is None:
        in_process = Path(f"/proc/self/task/{native_id}").exists()
        starter = _watched.get(tag)
        blamed = [starter] if starter else []
        if in_process:
            blamed += [scope for scope in _served_by_library(starter) if scope is not starter]
        # A helper that was started earlier, such as an MCP server, may be serving any of them.
        blamed = blamed or list(_watched.values())
        line = "" if blamed else stacks.line_in_any_node()
    elif scope := _watched.get(tag):
        blamed, line = [scope], ""
    else:
        stack = stacks.of_frame(sys._current_frames().get(thread.ident or 0))
        blamed, line = [], stacks.line_in_node(stack)
        if not line and scopes.of_thread.get(thread.ident or 0) is scopes.NODE:
            line = stacks.line(stack) or stacks.line_in_any_node()
    for scope in blamed:
        scope.refused.append(what)
    if line:
        _by_nodes.append(_message(line, what))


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


def _message(line: str, what: str) -> str:
    return f"{line or 'a node'} tries {what}, and would store too little without it. {_REMEDY}"
