"""Refuse connections made from Python, at the line that makes them.

That spares a tool the waits of a client that retries, and refuses a name before it is looked up.
"""

import contextlib
import functools
import inspect
import ipaddress
import os
import socket
from collections.abc import Callable
from typing import Any, NoReturn
from weakref import WeakSet

from ckptbench.backends import DATABASES
from ckptbench.backends.backend import ConnectionRules
from ckptbench.worker.imports import when_imported
from ckptbench.worker.sandbox import endpoints, scopes
from ckptbench.worker.sandbox.refusals import Blocked as Blocked
from ckptbench.worker.sandbox.refusals import Offline, refuse

_keeper: int | None = None
_bound: WeakSet[socket.socket] = WeakSet()


def forbid(supervised: bool) -> None:
    global _keeper
    worker, _keeper = os.getpid(), os.getppid() if supervised else None

    def guard(function: Callable[..., Any], judge: Callable[..., None]) -> Callable[..., Any]:
        @functools.wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            # A forked child is left to the supervisor, whose report reaches the worker.
            if scopes.current() is not scopes.SAVER and not (supervised and os.getpid() != worker):
                judge(*args, **kwargs)
            return function(*args, **kwargs)

        return guarded

    # Not an audit hook: every call of id() would go through it, and slow the timed restores.
    for method in ("connect", "connect_ex", "sendto"):
        guarded = guard(getattr(socket.socket, method), lambda *args: judge_address(args[-1]))
        setattr(socket.socket, method, guarded)
    socket.socket.bind = guard(socket.socket.bind, lambda own, _: _bound.add(own))  # type: ignore[method-assign]
    for function in ("getaddrinfo", "gethostbyname"):
        setattr(socket, function, guard(getattr(socket, function), judge_name))

    def guard_driver(title: str, owner: Any, name: str, error: type[Exception]) -> None:
        judge = functools.partial(_judge_driver, title, error)
        found = inspect.getattr_static(owner, name)
        if isinstance(found, classmethod):
            setattr(owner, name, classmethod(guard(found.__func__, judge)))
        else:
            setattr(owner, name, guard(found, judge))

    for backend in DATABASES:
        rules = ConnectionRules(
            is_app=lambda: scopes.current() is not scopes.SAVER,
            is_loading=scopes.is_loading,
            refuse=functools.partial(_judge_driver, backend.title),
            guard=functools.partial(guard_driver, backend.title),
            when_imported=when_imported,
        )
        backend.guard_driver(rules)


def judge_address(given: object) -> None:
    address = endpoints.of(given)
    if not (endpoints.is_own(address, _keeper) if _keeper else _is_bound_here(address)):
        raise refuse(endpoints.describe(address))


def _is_bound_here(address: endpoints.Endpoint) -> bool:
    own = [endpoints.of(each.getsockname()) for each in list(_bound) if each.fileno() >= 0]
    if isinstance(address, str):
        return address in own
    ports = [name[1] for name in own if isinstance(name, tuple)]
    return endpoints.is_local(address[0]) and address[1] in ports


def judge_name(host: str | bytes | None, *_: Any, **__: Any) -> None:
    name = os.fsdecode(host or "")
    with contextlib.suppress(ValueError):
        ipaddress.ip_address(name)
        return
    if not endpoints.is_local(name):
        raise refuse(f"a connection to {name}")


def _judge_driver(title: str, own_error: type[Exception], *_: Any, **__: Any) -> NoReturn:
    error = refuse(f"a connection to {title}")
    if isinstance(error, Offline):
        raise own_error(error.strerror) from error
    raise error
