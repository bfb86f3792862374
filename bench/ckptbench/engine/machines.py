"""Choose where a command's work is done: on this machine, or on a cluster."""

import os

from ckptbench.backends import BACKENDS
from ckptbench.engine.cluster.executor import ClusterExecutor
from ckptbench.engine.context import RunContext
from ckptbench.engine.executor import Executor, LocalExecutor
from ckptbench.support.errors import InputError


def executor_for(context: RunContext, scheduler: str | None) -> Executor:
    """A cluster is reached at once, so that a wrong address is known before any work."""
    if not scheduler:
        return LocalExecutor(context)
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
