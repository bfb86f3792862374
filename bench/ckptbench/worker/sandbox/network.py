"""Refuse connections made from Python, at the line that makes them.

This spares the waits of a client that retries, and is all there is where the kernel cannot confine.
"""

import contextlib
import functools
import inspect
import ipaddress
import os
import socket
from collections.abc import Callable
from typing import Any, NoReturn

from ckptbench.backends import DATABASES
from ckptbench.backends.backend import ConnectionRules
from ckptbench.worker.imports import when_imported
from ckptbench.worker.sandbox import endpoints, scopes
from ckptbench.worker.sandbox.refusals import Blocked as Blocked
from ckptbench.worker.sandbox.refusals import Offline, refuse


def forbid(confined: bool) -> None:
    worker = os.getpid()

    def guard(function: Callable[..., Any], judge: Callable[..., None]) -> Callable[..., Any]:
        @functools.wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            # A forked child is left to the supervisor, whose report reaches the worker.
            if scopes.current() is not scopes.SAVER and not (confined and os.getpid() != worker):
                judge(*args, **kwargs)
            return function(*args, **kwargs)

        return guarded

    def judge_address(_: socket.socket, *args: Any) -> None:
        given = args[-1]
        address = (str(given[0]), given[1]) if isinstance(given, tuple) else os.fsdecode(given)
        if not (confined and endpoints.is_own(address, worker)):
            raise refuse(endpoints.describe(address))

    # Not an audit hook: every call of id() would go through it, and slow the timed restores.
    for method in ("connect", "connect_ex", "sendto"):
        setattr(socket.socket, method, guard(getattr(socket.socket, method), judge_address))
    for function in ("getaddrinfo", "gethostbyname"):
        setattr(socket, function, guard(getattr(socket, function), _judge_name))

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
            is_loading=lambda: scopes.current() is scopes.BACKGROUND,
            refuse=functools.partial(_judge_driver, backend.title),
            guard=functools.partial(guard_driver, backend.title),
            when_imported=when_imported,
        )
        backend.guard_driver(rules)


def _judge_name(host: str | bytes | None, *_: Any, **__: Any) -> None:
    name = os.fsdecode(host or "")
    with contextlib.suppress(ValueError):
        ipaddress.ip_address(name)
        return
    if not endpoints.is_local(name):
        raise refuse(f"a connection to {name}")


def _judge_driver(title: str, own_error: type[Exception], *_: Any, **__: Any) -> NoReturn:
    error = refuse(f"a connection to {title}")
    if isinstance(error, Offline):
        raise own_error(str(error)) from error
    raise error
