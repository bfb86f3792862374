"""Check an app's own reducers and values, on the writes that it really makes."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ckptbench.engine import remote
from ckptbench.engine.checking import suite
from ckptbench.engine.checking.suite import check_row
from ckptbench.engine.context import RunContext
from ckptbench.engine.executor import Executor
from ckptbench.engine.planning.rehearsal import rehearsed
from ckptbench.engine.planning.unloaded import Unloaded
from ckptbench.model.case import Case, Workload
from ckptbench.model.finding import Finding, in_words
from ckptbench.model.jobs import Job
from ckptbench.model.observations import Coverage
from ckptbench.model.reducer import PLAIN
from ckptbench.model.verdicts import Verdict
from ckptbench.results.verdict_tables import CheckRow
from ckptbench.support.errors import AsyncOnly, Failure, InputError
from ckptbench.support.masking import mask

_OWN_MEANINGS = {
    "runs": "The graph loads, and its turns run.",
    "complete": "None of its work was skipped, so all that it writes was checked.",
    "deterministic": "The same writes give the same value.",
    "batching": "Replaying writes in one batch gives the value that they gave step by step.",
    "writes_only": "The channel changes only by its writes, which are all that a delta stores.",
    "round_trip": "The serializer gives the value back as it was, types included.",
}


class _AppCheck(NamedTuple):
    """An app check is the verdicts on one graph in one environment, or why there are none."""

    graph: str
    rows: list[CheckRow]
    caveats: list[Finding]
    error: str = ""


def check_apps(
    workloads: Sequence[Workload], unloaded: Unloaded, executor: Executor
) -> tuple[list[CheckRow], list[Finding]]:
    """The verdicts, and what they leave out."""
    found = executor.call(functools.partial(_check_each, workloads), (), together=False)
    sources = {workload.source.name: workload.source for workload in workloads}
    for each in (each for each in found if each.error):
        with unloaded.noting(sources[each.graph]):
            raise InputError(each.error)
    caveats = [
        Finding("not_measured", source.name, text)
        for source, text in zip(unloaded.causes, unloaded.sentences(), strict=True)
    ]
    caveats += [caveat for each in found for caveat in each.caveats]
    return [row for each in found for row in each.rows], list(dict.fromkeys(caveats))


def _check_each(workloads: Sequence[Workload], context: RunContext) -> list[_AppCheck]:
    pairs = list(itertools.product(workloads, context.interpreters))
    return context.each(lambda pair: _check(*pair, context), pairs, context.options.jobs)


def _check(workload: Workload, label: str, context: RunContext) -> _AppCheck:
    name, rows, caveats, error = workload.source.name, [], [], ""
    # Plain, so that the writes are gathered even where a replay would go wrong.
    case = Case(workload, (), PLAIN, api=workload.api)
    if workload.source.deployment:
        case = replace(case, serde="pickle")  # A server falls back on it.
    try:
        case = replace(case, workload=rehearsed(workload, label, context))
        verdicts, coverage = _verdicts(case, label, context)
        if not verdicts:
            raise InputError(f"{name} has no state, so there is nothing to check")
    except InputError as refusal:
        error = str(refusal)
        verdicts, coverage = [Verdict("runs:", "fail", error)], Coverage()
    if coverage.skipped:
        verdicts = [Verdict("complete:", "incomplete", in_words(coverage.skipped)), *verdicts]
    if missed := [part for part, calls in (coverage.tools | coverage.nodes).items() if not calls]:
        evidence = f"In {name}, these never ran, and were not checked: {', '.join(missed)}."
        caveats.append(Finding("not_measured", name, evidence))
        if coverage.usage.assumed:
            evidence = f"The writes of {name} were checked on invented text, of assumed sizes."
            caveats.append(Finding("sizes_assumed", name, evidence))
    for verdict in verdicts:
        test, _, channel = verdict.check.partition(":")
        named = verdict._replace(check=f"{test}:{name}:{channel}", detail=mask(verdict.detail))
        interpreter = context.interpreters[label]
        rows.append(check_row(named, case.backend, label, interpreter, _OWN_MEANINGS[test]))
    return _AppCheck(name, rows, caveats, error)


def _verdicts(case: Case, label: str, context: RunContext) -> tuple[list[Verdict], Coverage]:
    try:
        return context.ask(label, remote.reducers.check_reducers, Job(case))
    except AsyncOnly:
        return _verdicts(replace(case, api="async"), label, context)
    except Failure as failure:
        return [suite.failed("deterministic:", failure)], Coverage()
