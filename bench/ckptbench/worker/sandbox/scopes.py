"""On whose behalf each thread and task runs: the app, a library, a watched block or a saver."""

import asyncio
import contextlib
import functools
import inspect
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from ckptbench.support import threads
from ckptbench.worker.sandbox import stacks
from ckptbench.worker.sandbox.linux import EXEMPT_TAG, LIBRARY_TAG, NO_TAG


@dataclass(eq=False)
class Scope:
    """A scope is a party on whose behalf code runs, with the tag that the supervisor knows."""

    tag: int
    line: str = ""
    """That of the app's which handed the work to this thread."""
    refused: list[str] = field(default_factory=list)


APP, SAVER = Scope(NO_TAG), Scope(EXEMPT_TAG)
LIBRARY = Scope(LIBRARY_TAG)
"""What a library does for itself, in a daemon thread of its own or as it is imported."""

of_thread: dict[int, Scope] = {}
"""What each thread is doing at this moment, where other threads can see it."""
_scope = ContextVar("scope", default=APP)
_set_tag: Callable[[int], None] | None = None

current = _scope.get


def is_unwatched() -> bool:
    """Whether the caller is the app or a library, outside any watched block."""
    return current().tag in (NO_TAG, LIBRARY_TAG)


def is_loading() -> bool:
    """Whether it is also outside any node."""
    module = sys.modules.get("langchain_core.runnables.config")
    config = (module and module.var_child_runnable_config.get()) or {}
    return is_unwatched() and "langgraph_node" not in config.get("metadata", ())


def is_librarys(origin: stacks.Origin) -> bool:
    """Whether a call is a library's own business, such as its telemetry."""
    return origin.is_import or (not origin.line and current() is LIBRARY)


@contextlib.contextmanager
def within(scope: Scope) -> Iterator[None]:
    outer = _scope.get()
    _scope.set(scope)
    _switch(scope)
    try:
        yield
    finally:
        _scope.set(outer)
        _switch(outer)


def exempt() -> contextlib.AbstractContextManager[None]:
    """Lets a saver, and what it starts, reach the network and the real files."""
    return within(SAVER)


def exempt_methods(saver: Any, names: Iterable[str]) -> None:
    """Run these methods of a saver, and of any copy of it, under `exempt`."""
    saver.exempt_from_sandbox = True
    kind = type(saver)
    for name in names:
        if not hasattr(method := getattr(kind, name), "checks_exemption"):
            setattr(kind, name, _exempted(method))


def _exempted(method: Callable[..., Any]) -> Callable[..., Any]:
    def scope(saver: Any) -> contextlib.AbstractContextManager[None]:
        return exempt() if hasattr(saver, "exempt_from_sandbox") else contextlib.nullcontext()

    def call(saver: Any, /, *args: Any, **kwargs: Any) -> Any:
        with scope(saver):
            result = method(saver, *args, **kwargs)
            return iter(list(result)) if inspect.isgenerator(result) else result

    async def await_call(saver: Any, /, *args: Any, **kwargs: Any) -> Any:
        with scope(saver):
            return await method(saver, *args, **kwargs)

    async def iterate(saver: Any, /, *args: Any, **kwargs: Any) -> Any:
        with scope(saver):
            items = [item async for item in method(saver, *args, **kwargs)]
        for item in items:
            yield item

    wrapper: Any = await_call if inspect.iscoroutinefunction(method) else call
    wrapper = functools.wraps(method)(iterate if inspect.isasyncgenfunction(method) else wrapper)
    wrapper.checks_exemption = True
    return wrapper  # type: ignore[no-any-return]


def follow(set_tag: Callable[[int], None] | None) -> None:
    """Carry scopes into new threads, pools and asyncio tasks, and tell `set_tag` of each change."""
    global _set_tag
    _set_tag = set_tag
    threads.hand_over(_hand_over)
    step = asyncio.Handle._run

    def step_in_scope(handle: Any) -> None:
        outer = of_thread.get(threading.get_ident(), APP)
        if (scope := handle._context.get(_scope, APP)) is not outer:
            _switch(scope)
        if handle._loop not in stacks.loops:
            stacks.loops.add(handle._loop)
        try:
            step(handle)
        finally:
            _switch(outer)

    asyncio.Handle._run = step_in_scope  # type: ignore[assignment]


def _switch(scope: Scope) -> None:
    thread = threading.get_ident()
    old = of_thread.get(thread)
    of_thread[thread] = scope
    if _set_tag and (old is None or old.tag != scope.tag):
        _set_tag(scope.tag)


def _hand_over(thread: threading.Thread | None) -> contextlib.AbstractContextManager[None]:
    scope, frame = current(), sys._getframe()
    if is_unwatched():
        origin = stacks.origin(frame)
        is_daemon = thread is not None and thread.daemon
        if origin.is_import or (is_daemon and stacks.is_librarys(stacks.thread_starter(frame))):
            scope = LIBRARY
        elif origin.line:
            scope = Scope(NO_TAG, origin.line)
    return _whole_thread(scope) if thread else within(scope)


@contextlib.contextmanager
def _whole_thread(scope: Scope) -> Iterator[None]:
    _scope.set(scope)
    _switch(scope)
    try:
        yield
    finally:
        del of_thread[threading.get_ident()]
