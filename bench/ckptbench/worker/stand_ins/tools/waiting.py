"""Keep a tool that was given invented arguments from holding up the run."""

import asyncio
import contextvars
import os
import sys
import threading
import time
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from ckptbench.worker.stand_ins import model_time

# A tool that runs a whole subagent takes a second or two. One that takes this long is stuck.
LIMIT_SECONDS = 20.0
# Sleeps from this long up are waits for the outside world, and are cut to a moment.
_long_sleep_seconds, _MOMENT_SECONDS = 1.0, 0.01


class _Deadline:
    """A deadline is when a tool runs out of time. Waits for a model's reply do not count."""

    def __init__(self) -> None:
        self._end, self._outer = time.monotonic() + LIMIT_SECONDS, _deadline.get()

    @property
    def left(self) -> float:
        return self._end - time.monotonic()

    def extend(self, seconds: float) -> None:
        self._end += seconds
        if self._outer:
            self._outer.extend(seconds)

    def apply(self) -> list[contextvars.Token[Any]]:
        """Make it the deadline of the caller's context."""
        return [_deadline.set(self), model_time.listener.set(self.extend)]


_deadline = contextvars.ContextVar[_Deadline | None]("deadline", default=None)


class Stuck(BaseException):
    """A tool ran out of time. It is not an Exception, so that a retry loop does not catch it."""


def shorten_waits() -> None:
    sleep, sleep_async = time.sleep, asyncio.sleep

    async def shortened(delay: float, result: Any = None) -> Any:
        return await sleep_async(_shortened(delay), result)

    time.sleep = lambda seconds: sleep(_shortened(seconds))
    asyncio.sleep = shortened
    sys.stdin = Path(os.devnull).open()  # noqa: SIM115 (`input` then raises at once)


def shorten_brief_waits() -> None:
    """For a process that times nothing. A client's pauses between its retries are brief."""
    global _long_sleep_seconds
    _long_sleep_seconds = _MOMENT_SECONDS


def limited(call: Callable[[], Any]) -> Any:
    """The call's result. In LangGraph's pool of threads, a stuck call is left behind."""
    deadline = _Deadline()
    context, outcome = contextvars.copy_context(), Future[Any]()
    context.run(deadline.apply)
    if threading.current_thread() is threading.main_thread():
        return context.run(call)  # It may use what was opened on import, such as a database file.

    def run() -> None:
        try:
            outcome.set_result(context.run(call))
        except BaseException as error:
            outcome.set_exception(error)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    while thread.is_alive() and deadline.left > 0:
        thread.join(deadline.left)
    if not outcome.done():
        raise Stuck
    return outcome.result()


async def limited_async(call: Callable[[], Awaitable[Any]]) -> Any:
    deadline, loop = _Deadline(), asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def look() -> None:
        nonlocal timer
        if deadline.left > 0:
            timer = loop.call_later(deadline.left, look)
        else:
            limit.reschedule(loop.time())

    timer = loop.call_later(LIMIT_SECONDS, look)
    tokens = deadline.apply()
    try:
        async with asyncio.timeout(None) as limit:
            return await call()
    except TimeoutError:
        if limit.expired():
            raise Stuck from None
        raise
    finally:
        timer.cancel()
        for token in tokens:
            token.var.reset(token)


def _shortened(seconds: Any) -> Any:
    deadline = _deadline.get()
    if deadline is None:
        return seconds
    if deadline.left < 0:
        raise Stuck
    return _MOMENT_SECONDS if seconds >= _long_sleep_seconds else seconds
