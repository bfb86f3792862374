"""Replace the outcome of a library's methods where they are refused the network."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

from ckptbench.worker import sandbox
from ckptbench.worker.imports import when_imported

Outcome = Callable[..., Any]
"""Gives what a call returns, from its WatchedCall and its own arguments."""


def guard(module: str, name: str, methods: str, outcome: Outcome) -> None:
    """Guard the methods that match a pattern, in a class and in each subclass, now or later."""

    def guard_methods(kind: Any) -> None:
        for each, found in list(vars(kind).items()):
            if not re.fullmatch(methods, each):
                continue
            if isinstance(found, classmethod):
                setattr(kind, each, classmethod(_guarded(found.__func__, outcome)))
            elif inspect.isfunction(found):
                setattr(kind, each, _guarded(found, outcome))

    def guard_family(kind: Any) -> None:
        guard_methods(kind)
        for subclass in kind.__subclasses__():
            guard_family(subclass)

    def patch(loaded: Any) -> None:
        if (base := getattr(loaded, name, None)) is None:
            return
        guard_family(base)
        earlier = vars(base).get("__init_subclass__")

        def on_subclass(kind: Any, /, **options: Any) -> None:
            inherited = super(base, kind).__init_subclass__
            (earlier.__get__(None, kind) if earlier else inherited)(**options)
            guard_methods(kind)

        base.__init_subclass__ = classmethod(on_subclass)

    when_imported(module, patch)


def if_refused(invent: Callable[..., Any]) -> Outcome:
    def outcome(attempt: sandbox.WatchedCall, /, *args: Any, **options: Any) -> Any:
        return invent(*args, **options) if attempt.refused else attempt.result

    return outcome


def _guarded(real: Callable[..., Any], outcome: Outcome) -> Callable[..., Any]:
    """Inside a tool or another guarded method, a refusal is left to that one."""

    @functools.wraps(real)
    def call(*args: Any, **options: Any) -> Any:
        if not sandbox.is_unwatched():
            return real(*args, **options)
        with sandbox.WatchedCall() as attempt:
            attempt.result = real(*args, **options)
        return outcome(attempt, *args, **options)

    @functools.wraps(real)
    async def await_call(*args: Any, **options: Any) -> Any:
        if not sandbox.is_unwatched():
            return await real(*args, **options)
        with sandbox.WatchedCall() as attempt:
            attempt.result = await real(*args, **options)
        return outcome(attempt, *args, **options)

    return await_call if inspect.iscoroutinefunction(real) else call
