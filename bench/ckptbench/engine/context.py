"""The processes and servers that one command shares, and their clean-up."""

import contextlib
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from ckptbench.backends import BACKENDS, BUNDLED, backend_named
from ckptbench.backends.scratch import ScratchStores
from ckptbench.engine import remote
from ckptbench.engine.environments.releases import Environment
from ckptbench.engine.options import ContextOptions
from ckptbench.engine.workers import Arguments, Launcher, Result
from ckptbench.model.jobs import Interpreter, ServerFacts
from ckptbench.support.errors import Failure, InputError

Item = TypeVar("Item")
_PROBE_SECONDS = 120


class RunContext(contextlib.ExitStack):
    """A run context holds one command's environments and scratch servers, and closes them."""

    def __init__(self, options: ContextOptions, private_stores: bool = False) -> None:
        """With `private_stores`, no server that an option or a variable names is used."""
        super().__init__()
        self.options, self._private_stores = options, private_stores
        self.stop = threading.Event()
        self.launchers: dict[str, Launcher] = {}
        self.interpreters: dict[str, Interpreter] = {}
        self.notes: list[str] = []
        """What the user should know about this run, each with its remedy."""
        self._stores: dict[str, ScratchStores] = {}
        self._lock = threading.Lock()

    def add(self, environments: Iterable[Environment]) -> dict[str, Interpreter]:
        """Start each environment, and say what it holds."""
        added = {
            e.label: self.enter_context(Launcher(e, self.stop, self.notes)) for e in environments
        }
        self.launchers |= added
        named = map(backend_named, self.options.backend)
        if savers := [backend.saver_module for backend in named if backend.extra]:
            for launcher in added.values():
                launcher.preload(savers)
        found = {label: self.ask(label, remote.interpreter.describe) for label in added}
        self.interpreters |= found
        return found

    def ask(
        self,
        environment: str,
        function: Callable[Arguments, Result],
        *arguments: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Result:
        """A call that comes before any work, so that its failure is bad input."""
        launcher = self.launchers[environment]
        try:
            return launcher.call(_PROBE_SECONDS, function, *arguments, **named)
        except Failure as failure:
            if failure.status == "unsupported":
                raise
            where = f" (on {environment})" if launcher.environment.built else ""
            raise InputError(failure.detail + where) from None

    def stores(self, name: str) -> ScratchStores:
        backend = backend_named(name)
        with self._lock:
            if backend.name not in self._stores:
                url = self.options.urls.get(f"{name}_url") or os.environ.get(backend.url_variable)
                self._stores[backend.name] = self.enter_context(
                    backend.stores(None if self._private_stores else url)
                )
            return self._stores[backend.name]

    def backends(self) -> list[str]:
        """Those that were chosen, or else each bundled database that is to be had."""
        found = []
        for name in (backend.name for backend in BACKENDS.values() if backend.extra):
            if self.options.urls.get(f"{name}_url") and name not in self.options.backend:
                raise InputError(f"--{name}-url would not be used; add --backend {name}")
        for name in self.options.backend or [backend.name for backend in BUNDLED]:
            if not (remedy := self.stores(name).unavailable):
                found.append(name)
            elif self.options.backend:
                raise InputError(f"--backend {name}: no server was found; {remedy}")
            else:
                title = BACKENDS[name].title
                self.notes.append(f"{title} was left out, as no server was found: {remedy}.")
        return found

    def servers(self, backends: Iterable[str]) -> dict[str, ServerFacts]:
        """Also proves, before any work, that each server answers and allows a scratch store."""
        return {name: facts for name in backends if (facts := self.stores(name).facts)}

    def each(
        self, work: Callable[[Item], Result], items: Sequence[Item], jobs: int
    ) -> list[Result]:
        """Do `work` on several threads. If one fails, or on Ctrl-C, all stop and clean up."""
        with ThreadPoolExecutor(jobs) as pool:
            try:
                futures = [pool.submit(work, item) for item in items]
                for future in as_completed(futures):
                    future.result()
            except BaseException:
                self.stop.set()
                pool.shutdown(cancel_futures=True)
                raise
        return [future.result() for future in futures]
