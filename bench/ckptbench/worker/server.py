"""Import LangGraph once, then fork a fresh worker for each request of the host."""

import contextlib
import gc
import importlib
import os
import pkgutil
import signal
import sys
import urllib.request
from collections.abc import Iterable
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from ckptbench.backends import BACKENDS
from ckptbench.model.wire import receive_descriptor
from ckptbench.support.garbage import rare_collections
from ckptbench.worker import deadlock, sandbox
from ckptbench.worker.explain import as_failure

_LIBRARIES = (
    *(backend.saver_module for backend in BACKENDS.values() if not backend.extra),
    "ckptbench.worker.session",
    "ckptbench.worker.probe",
    "ckptbench.worker.pilot",
    # Each worker would import these as it starts, or in its first turn.
    "ckptbench.kit.messages",
    "langchain_core.tracers.context",
    "langchain_core.tracers.run_collector",
    "langchain_core.tracers.stdout",
)


def main(descriptor: int) -> None:
    host = Connection(descriptor)
    workers: set[int] = set()
    sandbox.guard()  # Found out once, for all workers.
    # On macOS these ask a system framework that crashes in a forked process.
    vars(urllib.request).update(
        getproxies_macosx_sysconf=dict, proxy_bypass_macosx_sysconf=lambda host: False
    )
    _preload(_LIBRARIES)
    try:
        while True:
            verb, argument = host.recv()
            if verb == "preload":
                _preload(argument)
                host.send(None)
            elif verb == "fork":
                pid = _fork(host)
                workers.add(pid)
                host.send(pid)
            else:
                workers.remove(argument)
                host.send(_end(argument))
    except (EOFError, OSError):
        # The host is gone, however it went: leave no worker behind.
        for pid in workers:
            _end(pid)
        os._exit(0)


@rare_collections()
def _preload(modules: Iterable[str]) -> None:
    for module in modules:
        # A missing library is reported by the worker that needs it.
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    gc.freeze()  # A worker that looked through all this would copy the pages that it shares.


def _fork(host: Connection) -> int:
    with Connection(receive_descriptor(host)) as line:
        pid = os.fork()
        if pid == 0:
            host.close()
            _serve(line)
    os.setpgid(pid, pid)
    return pid


def _end(pid: int) -> int:
    """Kill a worker and what it started. Its id is still ours, as it has not been waited for."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
    os.kill(pid, signal.SIGTERM)  # A sandbox's keeper has left the group, and clears up first.
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _serve(line: Connection) -> NoReturn:
    """Answer calls: `module:name`, or a method of the object that an earlier call kept."""
    subject: Any = None
    sys.dont_write_bytecode = True  # What a worker imports may be the user's.
    if hasattr(os, "sched_getaffinity"):
        # The host pins a worker between timed turns. A pool of threads that is sized meanwhile
        # must be as large as in production.
        cpus = os.sched_getaffinity(0)
        vars(os)["sched_getaffinity"] = lambda pid: set(cpus)
    try:
        os.dup2(1, 2)  # What a graph prints may be conversation content; it goes nowhere.
        while True:
            target, arguments, named, keep = line.recv()
            try:
                call = pkgutil.resolve_name(target) if ":" in target else getattr(subject, target)
                result = call(*arguments, **named)
                if keep:
                    subject, result = result, None
                    deadlock.watch(line.send)  # While the call waits, nothing else sends.
            except BaseException as error:
                result = as_failure(error)
            line.send(result)
    finally:
        os._exit(0)
