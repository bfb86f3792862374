"""All that is asked of Dask. It places each task, and runs it again if its worker is lost."""

import contextlib
import logging
import pickle
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ckptbench.engine.cluster.batch import BatchResult
from ckptbench.support.errors import InputError, first_line

_CONNECT_SECONDS = 10
_NO_WORKER_SECONDS = 30
"""Long enough for a supervisor to start a lost worker again."""
_POLL_SECONDS = 0.25
_ENDING = ("closing", "closed", "failed")
"""The statuses of a Dask worker that will hand back no result."""


def _for_workers() -> tuple[Callable[[], str], Callable[[bytes, bytes, str], bytes]]:
    """Dask sends nested functions whole, so they run where ckptbench is absent or different."""

    def version() -> str:
        import hashlib
        import importlib.metadata
        import importlib.util

        if not (found := importlib.util.find_spec("ckptbench")) or not found.origin:
            return "no ckptbench"
        package = Path(found.origin).parent
        files = sorted({*package.rglob("*.py"), *package.glob("scenarios/*.py")})
        code = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:8]
        return f"ckptbench {importlib.metadata.version('ckptbench')} (code {code})"

    def task(batch: bytes, upload: bytes, expected: str) -> bytes:
        import distributed

        worker: Any = distributed.get_worker()
        if (found := version()) != expected:  # It joined after the start.
            return pickle.dumps(f"{worker.address} has {found}, and this is {expected}")
        from ckptbench.engine.cluster.batch import perform

        state = worker.state.tasks[worker.get_current_task()]

        def wanted() -> bool:
            return bool(state.state != "cancelled" and worker.status.name not in _ENDING)

        outcome = perform(batch, upload, wanted)
        return pickle.dumps(f"{worker.address}: {outcome}" if isinstance(outcome, str) else outcome)

    return version, task


class Scheduler(contextlib.ExitStack):
    """A scheduler is a connection to a Dask cluster whose workers have this very ckptbench."""

    def __init__(self, address: str) -> None:
        super().__init__()
        try:
            import distributed
        except ImportError:
            raise InputError("--scheduler needs Dask: pip install 'ckptbench[cluster]'") from None
        self._dask: Any = distributed
        self._address = address
        version, self._task = _for_workers()
        self._version = version()
        with contextlib.ExitStack() as stack:
            # It would log a traceback for each failure that is also raised, and reported, here.
            logger = logging.getLogger("distributed.client")
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
            try:
                self._client = stack.enter_context(
                    self._dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
                )
                self._wait_for_a_worker()
                found = self._client.run(version)
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                cause = first_line(error)
                raise InputError(f"--scheduler: cannot use {address}: {cause}") from None
            for worker in (worker for worker in found if found[worker] != self._version):
                raise InputError(
                    f"--scheduler: the worker {worker} has {found[worker]}, and this is "
                    f"{self._version}; install the same on every machine"
                )
            self.push(stack.pop_all())

    def machines(self) -> dict[str, list[str]]:
        """The workers that each host has now."""
        found: dict[str, list[str]] = {}
        for worker in self._client.nthreads():
            found.setdefault(self._dask.comm.get_address_host(worker), []).append(worker)
        return found

    def outcomes(
        self, batches: Sequence[bytes], upload: bytes
    ) -> Iterator[tuple[int, BatchResult]]:
        """Each batch's number and outcome, as it ends. They start in order.

        A machine is offered one batch at a time, however many threads it has: a second would wait
        there while another machine stood idle.
        """
        waiting = list(enumerate(batches))
        running: dict[str, tuple[int, Any]] = {}
        try:
            while waiting or running:
                for host, workers in self._wait_for_a_worker().items():
                    if waiting and host not in running:
                        number, batch = waiting.pop(0)
                        running[host] = number, self._submit(batch, upload, workers)
                time.sleep(_POLL_SECONDS)
                for host in [host for host, (_, future) in running.items() if future.done()]:
                    number, future = running[host]
                    with contextlib.suppress(TimeoutError):  # Its worker was lost just now.
                        outcome = _read(future.result(_CONNECT_SECONDS))
                        del running[host]
                        yield number, outcome
        except self._dask.KilledWorker:
            raise OSError("several workers in turn were lost while they ran one case") from None
        except (self._dask.comm.CommClosedError, self._dask.CancelledError):
            raise OSError(f"the connection to {self._address} was lost") from None

    def _submit(self, batch: bytes, upload: bytes, workers: list[str]) -> Any:
        # The upload goes in each task, since data that is scattered is lost with its worker.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(
                self._task, batch, upload, self._version,
                workers=workers, allow_other_workers=True, pure=False,
            )  # fmt: skip

    def _wait_for_a_worker(self) -> dict[str, list[str]]:
        deadline = time.monotonic() + _NO_WORKER_SECONDS
        while self._client.status == "running":
            if machines := self.machines():
                return machines
            if time.monotonic() > deadline:
                raise OSError(f"the cluster has had no worker for {_NO_WORKER_SECONDS} s")
            time.sleep(_POLL_SECONDS)
        raise OSError(f"the connection to {self._address} was lost")


def _read(answer: bytes) -> BatchResult:
    outcome: BatchResult | str = pickle.loads(answer)
    if isinstance(outcome, str):
        raise InputError(f"--scheduler: the worker {outcome}")
    return outcome
