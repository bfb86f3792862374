"""One way to call LangGraph's sync and async APIs."""

import asyncio
import contextlib
import contextvars
import functools
import inspect
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_EXECUTOR = "ckptbench-sync-node"
_DEFAULT_EXECUTOR_THREADS = min(32, (os.cpu_count() or 1) + 4)
"""As `concurrent.futures` chooses it."""


class CallRunner(contextlib.ExitStack):
    """A call runner resolves whatever a call returns, and closes what it entered."""

    _is_shared = False

    @functools.cached_property
    def _loop(self) -> asyncio.AbstractEventLoop:
        return asyncio.new_event_loop()

    def wait(self, result: Any) -> Any:
        if not inspect.isawaitable(result):
            return result
        if self._is_shared:
            return asyncio.run_coroutine_threadsafe(_awaited(result), self._loop).result()
        return self._loop.run_until_complete(result)

    def share_loop(self) -> None:
        """From now on one loop serves the calls of any thread, as a web server's does."""
        # A sync node takes a thread while its model replies. A cap on those is not the store's.
        self._loop.set_default_executor(ThreadPoolExecutor(sys.maxsize, _EXECUTOR))
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._is_shared = True

    def enter(self, result: Any, until: contextlib.ExitStack | None = None) -> Any:
        """What a factory made, be it returned, awaited or given by a context manager.

        It stays open until that stack closes, or else this runner.
        """
        stack = until or self
        while inspect.isawaitable(result):
            result = self.wait(result)
        if isinstance(result, contextlib.AbstractContextManager):
            return stack.enter_context(result)
        if not isinstance(result, contextlib.AbstractAsyncContextManager):
            return result
        holder = _Holder(result)
        entered = self.wait(holder.enter())
        stack.callback(lambda: self.wait(holder.leave()))
        for variable, value in holder.variables.items():
            stack.callback(variable.reset, variable.set(value))
        return entered

    def collect(self, items: Any) -> list[Any]:
        async def gather() -> list[Any]:
            return [item async for item in items]

        return list(self.wait(gather()) if hasattr(items, "__aiter__") else items)


def executor_overrun() -> bool:
    """Whether sync nodes have needed more threads than asyncio gives them by default."""
    threads = sum(thread.name.startswith(_EXECUTOR) for thread in threading.enumerate())
    return threads > _DEFAULT_EXECUTOR_THREADS


async def _awaited(result: Any) -> Any:
    return await result


class _Holder:
    """A holder enters and leaves an async context manager in one task, as a task group demands."""

    def __init__(self, manager: contextlib.AbstractAsyncContextManager[Any]) -> None:
        self._manager, self._released = manager, asyncio.Event()
        self.variables: dict[contextvars.ContextVar[Any], Any] = {}
        """Those that entering set, which the code within must see."""

    async def enter(self) -> Any:
        entered = asyncio.get_running_loop().create_future()
        self._task = asyncio.create_task(self._hold(entered))
        await asyncio.wait([entered, self._task], return_when=asyncio.FIRST_COMPLETED)
        return (entered if entered.done() else self._task).result()

    async def leave(self) -> None:
        self._released.set()
        await self._task

    async def _hold(self, entered: asyncio.Future[Any]) -> None:
        before = contextvars.copy_context()
        async with self._manager as value:
            self.variables = {
                variable: now
                for variable, now in contextvars.copy_context().items()
                if variable not in before or before[variable] is not now
            }
            entered.set_result(value)
            await self._released.wait()
