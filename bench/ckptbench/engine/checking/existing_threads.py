"""Rehearse a change on existing threads: OLD writes them, NEW goes on with them, and OLD again."""

import functools
import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ckptbench.analysis.comparison.rehearsal import Takeover, of_several, verdict_on
from ckptbench.backends import backend_named
from ckptbench.engine import remote
from ckptbench.engine.checking.suite import check_row, failed
from ckptbench.engine.context import RunContext
from ckptbench.engine.executor import Executor
from ckptbench.model.case import Case
from ckptbench.model.jobs import Job
from ckptbench.model.verdicts import REHEARSED, ROLLBACK, UPGRADE, LeftThread, Verdict, Visit
from ckptbench.results.verdict_tables import CheckRow
from ckptbench.support.errors import AsyncOnly, Failure
from ckptbench.support.masking import mask
from ckptbench.support.progress import announce

_SEEDS_OF_A_SIDE = 100


@dataclass(frozen=True)
class Change:
    """A change is one case as it runs today, and as it would run."""

    old: Case
    new: Case
    other_code: bool = False
    """Whether the graph's nodes may do other things."""
    edited: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """The files that NEW has with another text."""


def check_existing_threads(
    twins: Sequence[Sequence[Case]], edited: Collection[str], seconds: float, executor: Executor
) -> list[CheckRow]:
    """A row of each check for each backend. `edited` are the scenarios whose code differs."""
    # How many threads a store has, and how it is reached, have no bearing on what it gives back.
    plain = (
        tuple(replace(case, threads=1, rtt_ms=None, compression=None) for case in cases)
        for cases in twins
        if len(cases) == 2
    )
    changes = [
        Change(old, new, new.workload.source.name in edited) for old, new in dict.fromkeys(plain)
    ]
    backends = dict.fromkeys(change.new.backend for change in changes)
    return executor.call(functools.partial(_rows, changes, seconds), backends, together=True)


def _rows(changes: Sequence[Change], seconds: float, context: RunContext) -> list[CheckRow]:
    announce("Rehearsing the change on existing threads", context.options.quiet)
    found = context.each(lambda c: rehearse(c, context, seconds), changes, context.options.jobs)
    groups: dict[tuple[str, str, str], list[tuple[Case, Verdict]]] = {}
    for change, verdicts in zip(changes, found, strict=True):
        for verdict in verdicts:
            key = (change.new.environment, change.new.backend, verdict.check)
            groups.setdefault(key, []).append((change.new, verdict))
    return [
        check_row(of_several(cases), backend, label, context.interpreters[label], REHEARSED[check])
        for (label, backend, check), cases in groups.items()
    ]


def rehearse(change: Change, context: RunContext, seconds: float) -> list[Verdict]:
    """The verdicts of `upgrade` and `rollback`. Each process may take `seconds`."""
    if not backend_named(change.new.backend).is_database:
        said = "Each process that opens this saver gets an empty store."
        return [Verdict(check, "unsupported", said) for check in REHEARSED]
    try:
        takeovers = _there_and_back(change, context, seconds)
        usual = {}
        if any(
            isinstance(takeover, Takeover) and takeover.visit.breaks
            for takeover in takeovers.values()
        ):
            # What a restart of OLD breaks just the same is not the change's doing.
            usual = _there_and_back(Change(change.old, change.old), context, seconds)
    except AsyncOnly:
        old, new = (replace(case, api="async") for case in (change.old, change.new))
        return rehearse(replace(change, old=old, new=new), context, seconds)
    verdicts = []
    for check, takeover in takeovers.items():
        same = each.visit.breaks if isinstance(each := usual.get(check), Takeover) else ()
        verdict = (
            verdict_on(check, takeover, same, change.other_code)
            if isinstance(takeover, Takeover)
            else takeover
        )
        verdicts.append(verdict._replace(detail=mask(verdict.detail)))
    return verdicts


def _there_and_back(
    change: Change, context: RunContext, seconds: float
) -> dict[str, Takeover | Verdict]:
    """For each check, what happened to the threads, or a verdict on why none was opened."""
    key, seed = os.urandom(16), change.old.seed + 1  # The case's own thread is not played.
    with context.stores(change.old.backend).open() as store:

        def visit(
            is_new: bool, threads: Sequence[LeftThread], first_seed: int | None
        ) -> Visit | Failure:
            case, edited = (change.new, change.edited) if is_new else (change.old, {})
            job = Job(case, store.address, aes_key=key)
            try:
                # OLD cannot be expected to have the fields that NEW has added.
                return context.launchers[case.environment].call(
                    seconds, remote.existing_threads.visit, job, edited, threads, first_seed,
                    may_lack_fields=not is_new,
                )  # fmt: skip
            except Failure as failure:
                return failure

        if isinstance(first := visit(False, (), seed), Failure):
            status = "unsupported" if first.status == "unsupported" else "incomplete"
            said = f"No thread could be written before the change: {first.detail}."
            return {check: Verdict(check, status, said) for check in REHEARSED}
        if isinstance(second := visit(True, first.threads, seed + _SEEDS_OF_A_SIDE), Failure):
            untried = Verdict(ROLLBACK, "unsupported", "No thread came through the upgrade.")
            return {UPGRADE: _unopened(UPGRADE, second), ROLLBACK: untried}
        upgrade = Takeover(first, second)
        if isinstance(third := visit(False, second.threads, None), Failure):
            return {UPGRADE: upgrade, ROLLBACK: _unopened(ROLLBACK, third)}
        return {UPGRADE: upgrade, ROLLBACK: Takeover(second, third)}


def _unopened(check: str, failure: Failure) -> Verdict:
    verdict = failed(check, failure)
    return verdict._replace(detail=f"The app does not run on the store: {verdict.detail}.")
