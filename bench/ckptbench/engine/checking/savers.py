"""Check the savers that do not come with LangGraph, and tell their faults from its own."""

import functools
from collections.abc import Iterable, Sequence

from ckptbench.backends import ships_apart
from ckptbench.engine import remote
from ckptbench.engine.checking.running import check_each_release
from ckptbench.engine.checking.store_pool import StorePool
from ckptbench.engine.context import RunContext
from ckptbench.engine.executor import Executor
from ckptbench.model.case import Case
from ckptbench.model.verdicts import DeltaVerdict
from ckptbench.results.verdict_tables import BAD, CheckRow
from ckptbench.support.errors import Failure

_DELTA_CHECKS = (
    "delta_parallel_order",
    "delta_read_as_plain",
    "delta_after_plain",
    "delta_exit_resume",
    "delta_failed_write",
    "delta_fork",
    "delta_paused_subgraph",
    "delta_old_checkpoint",
)
"""Those that turn on how a saver gives back its writes, and not on LangGraph's loop alone."""
_SECONDS = 60
_REFERENCE = "memory"
"""Its saver is a part of LangGraph."""


def delta_verdicts(cases: Iterable[Case], executor: Executor) -> list[DeltaVerdict]:
    """For the savers of these cases on which `DeltaChannel` might come to be advised."""
    names = sorted({c.backend for c in cases if c.reducer.is_delta and ships_apart(c.backend)})
    if not names:
        return []
    return executor.call(functools.partial(_delta_verdicts, names), names, together=False)


def _delta_verdicts(backends: Sequence[str], context: RunContext) -> list[DeltaVerdict]:
    """A saver that could not be put through all the checks gets no verdict, unless it fails one."""
    verdicts = []
    for label, interpreter in context.interpreters.items():
        context.launchers[label].preload([remote.catalogue.__name__])
        for backend in backends:
            with StorePool(context, label, backend, ended=lambda _: None) as call:
                outcomes = ((n, call(n, _SECONDS, remote.catalogue.run, n)) for n in _DELTA_CHECKS)
                failures = ((name, each) for name, each in outcomes if isinstance(each, Failure))
                check, failure = next(failures, ("", None))
            if failure is None or failure.status == "wrong_state":
                verdicts.append(DeltaVerdict(backend, interpreter.packages["langgraph"], check))
    return verdicts


def with_savers_faults(
    rows: Sequence[CheckRow], executor: Executor, context: RunContext
) -> list[CheckRow]:
    """A failure is the saver's unless LangGraph's own saver fails that check too."""
    suspects = [row for row in rows if row.status in BAD and ships_apart(row.backend)]
    if not suspects:
        return list(rows)
    reference = check_each_release({_REFERENCE: [r.check for r in suspects]}, executor, context)
    shared = {(row.check, row.environment) for row in reference if row.status in BAD}
    own = {row for row in suspects if (row.check, row.environment) not in shared}
    return [row._replace(savers_fault=int(row in own)) for row in rows]
