"""Run the suites of every environment and backend, spread over the cores."""

import contextlib
import difflib
import functools
import itertools
import operator
from collections.abc import Mapping, Sequence

from ckptbench.engine import remote
from ckptbench.engine.checking import suite
from ckptbench.engine.checking.store_pool import StorePool
from ckptbench.engine.checking.suite import Suite, check_row
from ckptbench.engine.context import RunContext
from ckptbench.engine.executor import Executor
from ckptbench.model.verdicts import REHEARSED, Catalogue
from ckptbench.results.verdict_tables import CheckRow
from ckptbench.support.errors import InputError
from ckptbench.support.progress import Progress

Patterns = Mapping[str, Sequence[str]]
"""The checks that are picked for each backend; an empty list is all of them."""
_ENVIRONMENTS_AT_ONCE = 2
"""Each keeps its stores open until its last stage."""


def _catalogue_for(patterns: Patterns, context: RunContext) -> Catalogue:
    """Also proves that each pattern picks a check."""
    catalogue = context.ask(next(iter(context.interpreters)), remote.catalogue.catalogue)
    for pattern in itertools.chain(*patterns.values()):
        if pattern in REHEARSED:
            raise InputError(f"the check {pattern} needs two sides; `compare` and `bisect` run it")
        if not suite.chosen(catalogue, [pattern]):
            close = difflib.get_close_matches(pattern, suite.meanings(catalogue), cutoff=0.3)
            closest = ", ".join(close or ["delta_fork"])
            raise InputError(f"there is no check {pattern!r}; the closest are {closest}")
    return catalogue


def check_each_release(
    patterns: Patterns, executor: Executor, context: RunContext
) -> list[CheckRow]:
    _catalogue_for(patterns, context)  # A wrong name is refused here, and not on each machine.
    return executor.call(functools.partial(run_checks, patterns), patterns, together=False)


def check_both_releases(backends: Sequence[str], executor: Executor) -> list[CheckRow]:
    """The differential checks are slow, and mostly test LangGraph, so one backend runs them."""
    first, *others = dict.fromkeys(backends)
    patterns = {first: [], **{name: [suite.NAMED] for name in others}}
    return executor.call(functools.partial(run_checks, patterns), patterns, together=True)


def run_checks(patterns: Patterns, context: RunContext) -> list[CheckRow]:
    # Nothing is known of whether two of a user's savers share one store.
    options = context.options
    jobs = 1 if any(options.backend.get(name) for name in patterns) else options.jobs
    modules = [remote.catalogue.__name__, remote.differential.__name__]
    context.each(lambda one: one.preload(modules), list(context.launchers.values()), options.jobs)
    catalogue = _catalogue_for(patterns, context)

    def ended(doing: str) -> None:
        progress.advance(1, doing)

    rows: list[CheckRow] = []
    places = list(itertools.product(context.interpreters, patterns))
    at_once = len(patterns) * _ENVIRONMENTS_AT_ONCE
    pools = {place: StorePool(context, *place, ended) for place in places}
    suites = {
        (label, backend): Suite(pool, catalogue, suite.chosen(catalogue, patterns[backend]))
        for (label, backend), pool in pools.items()
    }
    steps = sum(len(stage) for each in suites.values() for stage in each.stages())
    with Progress(steps, options.quiet) as progress:
        for start in range(0, len(places), at_once):
            now = places[start : start + at_once]
            with contextlib.ExitStack() as stores:
                for place in now:
                    stores.enter_context(pools[place])
                for stage in zip(*(suites[place].stages() for place in now), strict=True):
                    context.each(operator.call, list(itertools.chain(*stage)), jobs)
    meanings = suite.meanings(catalogue)
    for (label, backend), each in suites.items():
        interpreter = context.interpreters[label]
        rows += [
            check_row(verdict, backend, label, interpreter, meanings[verdict.check])
            for verdict in each.verdicts()
        ]
    return rows
