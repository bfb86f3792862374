"""Run each check in a process of its own, on a store that no other is using."""

import contextlib
from collections.abc import Callable
from typing import Concatenate

from ckptbench.engine.context import RunContext
from ckptbench.engine.workers import Arguments, Result
from ckptbench.model.verdicts import Site
from ckptbench.support.errors import Failure


class StorePool(contextlib.ExitStack):
    """A store pool lends each check of one environment and backend a store that is not in use."""

    def __init__(
        self, context: RunContext, label: str, backend: str, ended: Callable[[str], None]
    ) -> None:
        super().__init__()
        self._context, self._label, self._backend, self._ended = context, label, backend, ended
        self._free: list[Site] = []

    def __call__(
        self,
        name: str,
        seconds: float,
        function: Callable[Concatenate[Site, Arguments], Result],
        /,
        *arguments: Arguments.args,
        **named: Arguments.kwargs,
    ) -> Result | Failure:
        site, launcher = self._take(), self._context.launchers[self._label]
        try:
            return launcher.call(seconds, function, site, *arguments, **named)
        except Failure as failure:
            return failure
        finally:
            self._free.append(site)
            self._ended(f"{name} on {self._label} {self._backend}")

    def _take(self) -> Site:
        with contextlib.suppress(IndexError):
            return self._free.pop()
        store = self.enter_context(self._context.stores(self._backend).open())
        return Site(self._backend, self._context.options.backend.get(self._backend), store.address)
