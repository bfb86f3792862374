"""Choose where a command's work is done: on this machine, or on a cluster."""

import os
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

from ckptbench.backends import BACKENDS
from ckptbench.engine.cluster.executor import ClusterExecutor, on_machine
from ckptbench.engine.context import RunContext
from ckptbench.engine.executor import Done, Executor, LocalExecutor
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.model.case import Workload
from ckptbench.results.manifest import Machine
from ckptbench.support.errors import InputError

Result = TypeVar("Result")


class Machines(Executor, Protocol):
    """Machines are an executor that can also do other work in a command's environments."""

    def prepare(self, workloads: Sequence[Workload]) -> list[str]:
        """Called once the environments have started. Gives sentences on what the app will lack."""

    def call(
        self, work: Callable[[RunContext], list[Result]], backends: Iterable[str], together: bool
    ) -> list[Result]:
        """`work` covers the environments of the context that it is given, and can be pickled.
        Unless `together`, each environment may be on a machine of its own."""


class ThisMachine:
    """This machine does all the work itself."""

    def __init__(self, context: RunContext) -> None:
        self._context = context

    def prepare(self, workloads: Sequence[Workload]) -> list[str]:
        return []

    def run(self, groups: Sequence[Sequence[CaseSpec]], done: Done) -> None:
        machine = Machine.this().id
        LocalExecutor(self._context).run(
            groups, lambda spec, found: done(spec, on_machine(found, machine))
        )

    def call(
        self, work: Callable[[RunContext], list[Result]], backends: Iterable[str], together: bool
    ) -> list[Result]:
        return work(self._context)


def machines_for(context: RunContext, scheduler: str | None) -> Machines:
    """A cluster is reached at once, so that a wrong address is known before any work."""
    if not scheduler:
        return ThisMachine(context)
    options = context.options
    for name, backend in BACKENDS.items():
        used = backend.has_server and (
            name in options.backend if options.backend else not backend.extra
        )
        if options.urls.get(f"{name}_url") or (used and os.environ.get(backend.url_variable)):
            raise InputError(
                f"--scheduler cannot be used with --{name}-url or {backend.url_variable}: no "
                "password is sent to a cluster, and machines that shared a server would disturb "
                "each other's timings"
            )
    return ClusterExecutor(context, scheduler)
