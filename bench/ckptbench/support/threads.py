"""Hold what a thread is working on, and hand it to the threads and pools that it gives work to."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

Handover = Callable[[threading.Thread | None], AbstractContextManager[object]]
"""Called by whoever starts a thread or, with None, submits to a pool. The work runs inside what
it returns."""

_handovers: list[Handover] = []


@contextlib.contextmanager
def holding(variable: ContextVar[Any], value: object) -> Iterator[None]:
    """Within this block, the variable has this value."""
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def hand_over(handover: Handover) -> None:
    _patch()
    _handovers.append(handover)


@functools.cache
def carry(variable: ContextVar[Any]) -> None:
    """Give new threads and pooled work the value that the variable had for their starter."""

    @contextlib.contextmanager
    def given(value: object) -> Iterator[None]:
        variable.set(value)
        yield

    hand_over(lambda _: given(variable.get()))


@functools.cache
def _patch() -> None:
    start, submit = threading.Thread.start, ThreadPoolExecutor.submit

    def starting(thread: Any) -> None:
        blocks = [handover(thread) for handover in _handovers]
        thread.run = functools.partial(_run_inside, blocks, thread.run)
        start(thread)

    def submitting(pool: Any, work: Any, /, *args: Any, **kwargs: Any) -> Any:
        blocks = [handover(None) for handover in _handovers]
        return submit(pool, _run_inside, blocks, work, *args, **kwargs)

    threading.Thread.start = starting  # type: ignore[assignment]
    ThreadPoolExecutor.submit = submitting  # type: ignore[method-assign]


def _run_inside(blocks: list[Any], work: Any, /, *args: Any, **kwargs: Any) -> Any:
    with contextlib.ExitStack() as stack:
        for block in blocks:
            stack.enter_context(block)
        return work(*args, **kwargs)
