"""Start, call and end worker processes."""

import contextlib
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import Any

from ckptbench.errors import Failure
from ckptbench.launching.environments import Environment
from ckptbench.stores.servers import URL_VARIABLE

_BOOT = Path(__file__).parents[1] / "worker" / "boot.py"
_TRACING = ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2")
_DROPPED = (URL_VARIABLE, "LANGCHAIN_TRACING", "LANGCHAIN_HANDLER")
_POLL_SECONDS = 0.1


class Stopped(BaseException):
    """The run was interrupted. It unwinds each thread through its clean-up."""


class Worker:
    """One process, with a budget of seconds that only waiting for it uses up."""

    def __init__(self, line: Connection, seconds: float, stop: threading.Event) -> None:
        self._line, self._stop = line, stop
        self._seconds = self._left = seconds

    def call(self, target: str, *arguments: Any, keep: bool = False) -> Any:
        """Run `module:function`, or a method of the object that a call with `keep` made."""
        start = time.monotonic()
        try:
            self._line.send((target, arguments, keep))
            while not self._stop.is_set() and not self._line.poll(_POLL_SECONDS):
                if time.monotonic() - start > self._left:
                    break
            self._left -= time.monotonic() - start
            if self._stop.is_set():
                raise Stopped
            if self._left < 0:
                raise Failure("timeout", f"not done in {self._seconds:g} s; see --timeout")
            result = self._line.recv()
        except (EOFError, ConnectionError):
            raise Died from None
        if isinstance(result, Exception):
            raise result
        return result


class Died(Exception):
    """The worker's process ended in the middle of a call."""


class Launcher(contextlib.ExitStack):
    """Forks workers from one process of an environment, which imports LangGraph only once."""

    def __init__(self, environment: Environment, stop: threading.Event) -> None:
        super().__init__()
        self.environment, self._stop = environment, stop
        self._lock = threading.Lock()
        self._log = self.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        self._server, theirs = Pipe()
        with theirs:
            process = subprocess.Popen(
                [environment.python, "-P", _BOOT, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                env=_variables(environment),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._log,
                start_new_session=True,  # Ctrl-C reaches the host alone, which cleans up in order.
            )
        self.callback(process.wait)
        self.callback(self._server.close)

    def preload(self, modules: Iterable[str]) -> None:
        self._ask("preload", list(modules))

    @contextlib.contextmanager
    def worker(self, seconds: float) -> Iterator[Worker]:
        ours, theirs = Pipe()
        with ours:
            with theirs:
                pid = self._ask("fork", None, theirs)
            try:
                try:
                    yield Worker(ours, seconds, self._stop)
                finally:
                    status = self._ask("end", pid)
            except Died:
                how = f"exited with status {status}"
                if status < 0:
                    how = f"was ended by {signal.Signals(-status).name}"
                raise Failure("error", f"the worker {how}") from None

    def call(self, seconds: float, target: str, *arguments: Any) -> Any:
        """Run one function in a process of its own."""
        with self.worker(seconds) as worker:
            return worker.call(target, *arguments)

    def _ask(self, verb: str, argument: Any, line: Connection | None = None) -> Any:
        with self._lock:
            try:
                self._server.send((verb, argument))
                if line:
                    send_handle(self._server, line.fileno(), 0)
                return self._server.recv()
            except (EOFError, ConnectionError):
                self._log.seek(0)
                said = self._log.read().strip().rpartition("\n")[2]
                raise Failure(
                    "error", f"no worker starts (it needs Python 3.11+): {said}"
                ) from None


def _variables(environment: Environment) -> dict[str, str]:
    # A release's environment must hold nothing but what was installed into it.
    dropped = (*_DROPPED, *(("PYTHONPATH", "PYTHONHOME") if environment.built else ()))
    variables = {name: value for name, value in os.environ.items() if name not in dropped}
    # Hashing decides the order of sets, and so of some stored values.
    return variables | dict.fromkeys(_TRACING, "false") | {"PYTHONHASHSEED": "0"}
