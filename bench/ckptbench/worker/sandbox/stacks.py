"""Tell from a stack whose code is running, and at which of the user's lines."""

import asyncio
import functools
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple
from weakref import WeakSet

from ckptbench.worker import explain

# These start programs of their own choice, which only read or tidy up.
_SYSTEM_QUERIES = ("platform", "uuid", "ctypes.util", "multiprocessing.resource_tracker")
_NOT_LIBRARIES = {*sys.stdlib_module_names, "ckptbench", "__main__"}

loops: WeakSet[asyncio.AbstractEventLoop] = WeakSet()
app_packages: set[str] = set()
"""Those of an app that is installed, and so lies among the libraries."""


class Origin(NamedTuple):
    """An origin is the nearest cause of a call that its stack shows."""

    line: str = ""
    """The innermost line of the user's."""
    is_import: bool = False
    """Whether a library makes the call as it is imported."""


def origin(innermost: FrameType | None) -> Origin:
    """It looks no further out than LangGraph, whose own work is no line's."""
    for frame in _outwards(innermost):
        if is_apps(frame):
            return Origin(_line(frame))
        if module(frame).startswith("langgraph.pregel"):
            break
        if frame.f_code.co_name == "<module>" and is_librarys(frame):
            return Origin(is_import=True)
    return Origin()


def running_line() -> str:
    """For an attempt by a thread, task or process that has none of the user's code on its stack."""
    frames = sys._current_frames()
    lines = [origin(frame).line for frame in frames.values() if _is_in_graph(frame)]
    for loop in list(loops):
        # LangGraph gives an async node a task of its own, which starts in the user's code.
        for task in asyncio.all_tasks(loop):
            lines += [_line(frame) for frame in _awaited(task.get_coro()) if is_apps(frame)][-1:]
    loading = origin(frames.get(threading.main_thread().ident or 0)).line
    return min(filter(None, lines), default=loading)


def asks_the_system(innermost: FrameType) -> bool:
    """Whether the standard library is starting a program for itself, such as `uname`."""
    return any(module(frame) in _SYSTEM_QUERIES for frame in _outwards(innermost))


def thread_starter(innermost: FrameType) -> FrameType:
    """The frame that called the sandbox's version of `Thread.start`."""
    frames = _outwards(innermost)
    next(frame for frame in frames if frame.f_code is threading.Thread.start.__code__)
    return next(frames)


def is_apps(frame: FrameType) -> bool:
    in_package = module(frame).partition(".")[0] in app_packages
    return in_package or _is_users(frame.f_code.co_filename, len(explain.scenario_files))


def is_librarys(frame: FrameType) -> bool:
    return module(frame).partition(".")[0] not in _NOT_LIBRARIES and not is_apps(frame)


def module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


@functools.cache
def _is_users(file: str, _known_files: int) -> bool:
    return explain.is_users(file)


def _line(frame: FrameType) -> str:
    code = frame.f_code
    within = "" if code.co_name == "<module>" else f" in {code.co_name}"
    return f"{Path(code.co_filename).name}:{frame.f_lineno}{within}"


def _is_in_graph(innermost: FrameType) -> bool:
    return any(module(frame).startswith("langgraph.") for frame in _outwards(innermost))


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _awaited(coroutine: Any) -> Iterator[FrameType]:
    while frame := getattr(coroutine, "cr_frame", None):
        yield frame
        coroutine = coroutine.cr_await
