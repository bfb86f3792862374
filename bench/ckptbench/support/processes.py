"""Do work beside this thread: in forked processes, or in the background."""

import contextlib
import importlib
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
_work: Callable[[Any], Any]


@contextlib.contextmanager
def importing_in_background(*modules: str) -> Iterator[None]:
    """Make slow imports while the block waits for something else. They have ended when it has."""
    with ThreadPoolExecutor(1) as background:
        for module in modules:
            background.submit(importlib.import_module, module)
        yield


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def forking_cores() -> int:
    """1 where a fork could hang: beside another thread, as in a notebook, or off Linux."""
    alone = threading.active_count() == 1 and not multiprocessing.current_process().daemon
    return cores() if alone and sys.platform == "linux" else 1


@contextlib.contextmanager
def mapped(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> Iterator[Iterator[Result]]:
    """The results, in order. The processes inherit `work`, so it need not be picklable."""
    if jobs <= 1:
        yield map(work, items)
        return
    # Forked, since a spawned process would run the caller's script again.
    with multiprocessing.get_context("fork").Pool(jobs, _prepare, [work]) as pool:
        yield pool.imap(_do, items)


def _prepare(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent ends the pool.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _do(item: Any) -> Any:
    return _work(item)
