"""Start, call and end worker processes."""

import contextlib
import math
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast

from ckptbench.backends import BACKENDS
from ckptbench.engine.environments.releases import Environment
from ckptbench.model.wire import WorkerCall, send_descriptor
from ckptbench.support.errors import Failure

_BOOT = Path(__file__).parents[1] / "worker" / "boot.py"
_TRACING_OFF = ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2")
_OLD_TRACING = ("LANGCHAIN_TRACING", "LANGCHAIN_HANDLER")
TRACING = (*_TRACING_OFF, *_OLD_TRACING)
"""The variables that would send a worker's runs to LangSmith."""
_DROPPED = (*(backend.url_variable for backend in BACKENDS.values()), *_OLD_TRACING)
_POLL_SECONDS = 0.1
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class Stopped(BaseException):
    """This is raised in each thread once the run is interrupted, to unwind its clean-up."""


class Worker:
    """A worker is one process, with a budget of seconds that only waiting for it uses up."""

    def __init__(
        self, process_id: int, line: Connection, seconds: float, stop: threading.Event
    ) -> None:
        self.process_id = process_id
        """Of the process that was forked. In a sandbox, its child does the work."""
        self._line, self._stop = line, stop
        self._seconds = self._left = seconds
        self._until, self._late = math.inf, Failure("timeout", "")

    @contextlib.contextmanager
    def until(self, moment: float, late: Failure) -> Iterator[None]:
        """A call that still runs at this moment of `time.monotonic` ends in `late`."""
        self._until, self._late = moment, late
        try:
            yield
        finally:
            self._until = math.inf

    def call(
        self,
        function: Callable[Arguments, Result],
        *arguments: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Result:
        """Run a function of `remote`."""
        return cast(Result, self.send(WorkerCall(str(function), arguments, named)))

    def keep(
        self,
        kind: Callable[Arguments, Result],
        *arguments: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Result:
        """Make an object of `remote` in the worker. What is returned passes on calls to it."""
        self.send(WorkerCall(str(kind), arguments, named, keeps=True))
        return cast(Result, _Proxy(self))

    def send(self, request: WorkerCall) -> object:
        if self._stop.is_set():
            raise Stopped
        start = time.monotonic()
        try:
            self._line.send(request)
            while not self._stop.is_set() and not self._line.poll(_POLL_SECONDS):
                if time.monotonic() > self._until:
                    raise self._late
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


class _Proxy:
    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def __getattr__(self, method: str) -> Callable[..., object]:
        return lambda *arguments, **named: self._worker.send(WorkerCall(method, arguments, named))


class Died(Exception):
    """This is raised where a worker's process ends in the middle of a call."""


class _ServerGone(Exception):
    """The fork server's process has ended."""


class _ForkServer(contextlib.ExitStack):
    """A process of one environment that has imported LangGraph, and forks workers on request."""

    def __init__(self, environment: Environment) -> None:
        super().__init__()
        self._log = self.enter_context(tempfile.TemporaryFile("w+"))  # noqa: SIM115
        self._line, theirs = Pipe()
        with theirs:
            arguments = [str(theirs.fileno()), *environment.extra_path]
            self._process = subprocess.Popen(
                [environment.python, "-P", _BOOT, *arguments],
                pass_fds=[theirs.fileno()],
                env=_variables(environment),
                cwd=environment.working_folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._log,
                start_new_session=True,  # Ctrl-C reaches the host alone, which cleans up in order.
            )
        self.callback(self._process.wait)
        self.callback(self._line.close)

    def ask(self, verb: str, argument: Any, line: Connection | None = None) -> Any:
        try:
            self._line.send((verb, argument))
            if line:
                send_descriptor(self._line, line.fileno())
            return self._line.recv()
        except (EOFError, ConnectionError):
            raise _ServerGone from None

    def cause_of_end(self) -> str:
        status = self._process.wait()
        self._log.seek(0)
        log = self._log.read().strip()
        if "Unknown option: -P" in log:
            return "needs Python 3.11+"
        said = log.rpartition("\n")[2]
        return f"{_ending(status)}: {said}" if said and status > 0 else _ending(status)


class Launcher(contextlib.ExitStack):
    """A launcher forks workers from one process of an environment, which imports LangGraph once."""

    def __init__(
        self, environment: Environment, stop: threading.Event, notes: list[str] | None = None
    ) -> None:
        super().__init__()
        self.environment, self._stop = environment, stop
        self._notes = [] if notes is None else notes
        self._lock = threading.Lock()
        self._preloaded: list[str] = []
        self._server = self.enter_context(self._start())

    @property
    def preloaded(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._preloaded))

    def preload(self, modules: Iterable[str]) -> None:
        with self._lock:
            self._preloaded += modules
            self._ask("preload", self._preloaded)

    @contextlib.contextmanager
    def worker(self, seconds: float) -> Iterator[Worker]:
        ours, theirs = Pipe()
        with ours:
            with theirs, self._lock:
                pid = self._ask("fork", None, theirs)
                parent = self._server
            try:
                try:
                    yield Worker(pid, ours, seconds, self._stop)
                finally:
                    how = self._end(pid, parent)
            except Died:
                raise Failure("error", f"the worker {how}") from None

    def call(
        self,
        seconds: float,
        function: Callable[Arguments, Result],
        *arguments: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Result:
        """Run one function in a process of its own."""
        with self.worker(seconds) as worker:
            return worker.call(function, *arguments, **named)

    def _start(self) -> contextlib.AbstractContextManager[_ForkServer]:
        return _ForkServer(self.environment)

    def _end(self, pid: int, parent: _ForkServer) -> str:
        with self._lock:
            try:
                return _ending(parent.ask("end", pid))
            except _ServerGone:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(pid, signal.SIGKILL)
                return f"ended, and the process that started it {parent.cause_of_end()}"

    def _ask(self, verb: str, argument: Any, line: Connection | None = None) -> Any:
        """A server that has gone is replaced, once for each request."""
        try:
            return self._server.ask(verb, argument, line)
        except _ServerGone:
            cause = self._server.cause_of_end()
        self._server = self.enter_context(self._start())
        try:
            self._server.ask("preload", self._preloaded)
            answer = self._server.ask(verb, argument, line)
        except _ServerGone:
            cause = self._server.cause_of_end()
            raise Failure("error", f"no worker starts, as its interpreter {cause}") from None
        self._notes.append(f"The process that starts workers {cause}, and was started again.")
        return answer


def _ending(status: int) -> str:
    if status < 0:
        return f"was ended by {signal.Signals(-status).name}"
    return f"exited with status {status}"


def _variables(environment: Environment) -> dict[str, str]:
    # A release's environment must hold nothing but what was installed into it.
    dropped = (*_DROPPED, *(("PYTHONPATH", "PYTHONHOME") if environment.built else ()))
    variables = {name: value for name, value in os.environ.items() if name not in dropped}
    # Hashing decides the order of sets, and so of some stored values.
    fixed = {"PYTHONHASHSEED": "0"} | dict(environment.variables)
    # Bytecode is kept only where ckptbench is installed, or in an environment that it built.
    if not environment.built and environment.python != sys.executable:
        fixed["PYTHONDONTWRITEBYTECODE"] = "1"
    return variables | dict.fromkeys(_TRACING_OFF, "false") | fixed
