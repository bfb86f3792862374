"""Notice a worker whose threads all wait for one another, and say where.

Idleness alone proves nothing: a node may sleep, a database may be slow and the machine busy. So
each thread must be in a wait that has no time limit, and that only another thread could end.
"""

import importlib.metadata
import linecache
import re
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from types import FrameType

from ckptbench.support.errors import Failure
from ckptbench.worker.explain import innermost

_LOOK_SECONDS = 1
_LOOKS = 4
"""A thread that was woken has this many seconds in which to get a core."""
_LOOKS_AT_AN_EVENT_LOOP = 60
"""A library's native thread, which Python cannot see, may be waiting for a network for it."""
_IDLE_SHARE = 0.02
"""Of a core. The looks themselves take less."""
_ENDLESS_WAIT = re.compile(r"\.(acquire|get)\((block=True)?\)$")
"""A wait of `threading`, `queue` or `concurrent.futures` without a limit ends in such a line."""
_OWN_THREADS = "ckptbench-"
"""Starts the names of this thread and the sandbox's, which end no wait of the app's."""
_FIXED_IN = (1, 2, 15)


def watch(report: Callable[[Failure], None]) -> None:
    """From now on. The sandbox must be in place, since it confines only later threads."""
    name = f"{_OWN_THREADS}deadlock"
    threading.Thread(target=lambda: report(_first_deadlock()), name=name, daemon=True).start()


def _first_deadlock() -> Failure:
    earlier, looks = list[tuple[FrameType, int]](), 0
    while True:
        cpu = time.process_time()
        time.sleep(_LOOK_SECONDS)
        is_idle = time.process_time() - cpu < _IDLE_SHARE * _LOOK_SECONDS
        frames = stuck_frames(threading.enumerate()) if is_idle else []
        places = [(frame, frame.f_lasti) for frame in frames]
        earlier, looks = places, looks + 1 if places and places == earlier else 0
        if looks >= (_LOOKS_AT_AN_EVENT_LOOP if any(map(_is_polling, frames)) else _LOOKS):
            return Failure("error", explanation(frames, importlib.metadata.version("langgraph")))


def stuck_frames(threads: Sequence[threading.Thread]) -> list[FrameType]:
    """Where each of the app's threads waits. Empty if any of them could go on by itself."""
    now = sys._current_frames()
    others = [t for t in threads if t.ident in now and not t.name.startswith(_OWN_THREADS)]
    every = [now[t.ident] for t in others if t.ident]
    # LangGraph waits only for its own pools, so a driver's background thread cannot help it.
    working = [now[t.ident] for t in others if t.ident and not t.daemon]
    frames = working if _is_langgraphs(working) else every
    return frames if all(map(_waits_endlessly, frames)) else []


def explanation(frames: Sequence[FrameType], release: str) -> str:
    start = "the graph is deadlocked: all its threads wait for one another"
    if _is_langgraphs(frames) and tuple(map(int, re.findall(r"\d+", release))) < _FIXED_IN:
        fixed = ".".join(map(str, _FIXED_IN))
        return (
            f"{start}. This is a known fault of langgraph {release}, in a turn of many quick steps "
            f"on a DeltaChannel. Upgrade to {fixed} or later, or use `sync` durability"
        )
    where = next(filter(None, (innermost(traceback.extract_stack(f)) for f in frames)), None)
    return f"{where}: {start}" if where else start


def _waits_endlessly(frame: FrameType) -> bool:
    if _is_polling(frame) and frame.f_back:
        loop = frame.f_back.f_locals
        # It has no timer, and watches only the pipe by which other threads wake it.
        return loop["timeout"] is None and len(frame.f_locals["self"].get_map()) == 1
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
    return bool(_ENDLESS_WAIT.search(line.strip()))


def _is_polling(frame: FrameType) -> bool:
    """Whether it is an event loop that has nothing to run."""
    caller = frame.f_back and _module(frame.f_back)
    return (_module(frame), caller) == ("selectors", "asyncio.base_events")


def _is_langgraphs(frames: Sequence[FrameType]) -> bool:
    """Whether it is LangGraph's loop that waits in each thread, other than a pool's idle ones."""
    busy = [frame for frame in frames if _module(frame) != "concurrent.futures.thread"]
    return all(next(_callers(frame), "").startswith("langgraph.pregel") for frame in busy)


def _callers(frame: FrameType) -> Iterator[str]:
    """The modules on its stack, from the innermost on, without the standard library's."""
    modules = (_module(each) for each, _ in traceback.walk_stack(frame))
    return (name for name in modules if name.partition(".")[0] not in sys.stdlib_module_names)


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
