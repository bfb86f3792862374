"""How long a model's reply takes. It takes no time unless a measurement asks for that."""

import asyncio
import functools
import time
from collections import defaultdict
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import AsyncCallbackManagerForChainRun, AsyncCallbackManagerForToolRun
from langchain_core.runnables.config import var_child_runnable_config

# Taken before the stand-ins shorten the sleeps of tools, which may call a model.
_sleep, _sleep_async = time.sleep, asyncio.sleep
_seconds = 0.0
_owed = defaultdict[object, float](float)  # By the id of a node's or a tool's run.
listener = ContextVar[Callable[[float], None] | None]("model time listener", default=None)
"""Is told of each wait before it begins."""


def set_model_seconds(seconds: float) -> None:
    """From now on, each reply of a stand-in, a ScriptedChatModel or `answer` takes this long."""
    global _seconds
    _seconds = seconds
    _wait_at_end_of_async_runs()


def wait() -> None:
    """Sleep or, where that would stop an event loop, have the calling node wait as it ends."""
    if not _seconds:
        return
    _announce()
    callbacks = (var_child_runnable_config.get() or {}).get("callbacks")
    if getattr(callbacks, "is_async", False) and asyncio._get_running_loop():
        _owed[getattr(callbacks, "parent_run_id", None)] += _seconds
    else:
        _sleep(_seconds)


def block() -> None:
    """Sleep even in an event loop, which is what a real model's synchronous call does to it."""
    if _seconds:
        _announce()
        _sleep(_seconds)


async def wait_async() -> None:
    if _seconds:
        _announce()
        await _sleep_async(_seconds)


def _announce() -> None:
    if tell := listener.get():
        tell(_seconds)


@functools.cache
def _wait_at_end_of_async_runs() -> None:
    def after_waiting(end: Any) -> Any:
        @functools.wraps(end)
        async def ending(run: Any, *args: Any, **options: Any) -> Any:
            if seconds := _owed.pop(run.run_id, 0):
                await _sleep_async(seconds)
            return await end(run, *args, **options)

        return ending

    chain: Any = AsyncCallbackManagerForChainRun
    tool: Any = AsyncCallbackManagerForToolRun
    chain.on_chain_end = after_waiting(chain.on_chain_end)
    tool.on_tool_end = after_waiting(tool.on_tool_end)
