"""Import LangGraph once, then fork a fresh worker for each request of the host."""

import contextlib
import gc
import importlib
import os
import pkgutil
import signal
import sys
from collections.abc import Iterable
from multiprocessing.connection import Connection
from typing import Any, NoReturn

from ckptbench.backends import BACKENDS
from ckptbench.model.wire import receive_descriptor
from ckptbench.support.garbage import rare_collections
from ckptbench.worker.explain import as_failure
from ckptbench.worker.sandbox import kernel, linux

_LIBRARIES = (
    *(backend.saver_module for backend in BACKENDS.values() if not backend.extra),
    "ckptbench.worker.session",
    "ckptbench.worker.probe",
)


def main(descriptor: int) -> None:
    host = Connection(descriptor)
    workers: set[int] = set()
    if linux.SUPPORTED:
        # A worker's supervisor outlives it, and a container may have no init to wait for orphans.
        linux.call("prctl", linux.PR_SET_CHILD_SUBREAPER, 1)
    kernel.available()  # Found out once, for all workers.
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
                _reap_orphans(workers)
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
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _reap_orphans(workers: set[int]) -> None:
    if not linux.SUPPORTED:
        return
    with contextlib.suppress(ChildProcessError):
        while ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            if ended.si_pid in workers:
                return
            os.waitpid(ended.si_pid, 0)


def _serve(line: Connection) -> NoReturn:
    """Answer calls: `module:name`, or a method of the object that an earlier call kept."""
    subject: Any = None
    sys.dont_write_bytecode = True  # What a worker imports may be the user's.
    try:
        os.dup2(1, 2)  # What a graph prints may be conversation content; it goes nowhere.
        while True:
            target, arguments, named, keep = line.recv()
            try:
                call = pkgutil.resolve_name(target) if ":" in target else getattr(subject, target)
                result = call(*arguments, **named)
                if keep:
                    subject, result = result, None
            except BaseException as error:
                result = as_failure(error)
            line.send(result)
    finally:
        os._exit(0)
