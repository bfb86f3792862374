"""The changes that may lift each limit. None is advised until it has been run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ckptbench.analysis.capacity import limits
from ckptbench.engine.load.setups import Setup
from ckptbench.engine.load.trial import LoadTester, Trial
from ckptbench.model.load import LARGER_EXECUTOR, MOST_POOL, MOST_PROCESSES
from ckptbench.results.capacity_tables import RemedyRow
from ckptbench.support.processes import cores

_MOST_TRIED = 2
_USUAL_POOL = 16
_POOL_GROWTH = 4


class Remedy(NamedTuple):
    """A remedy is a changed setup, with the change in words and as options."""

    setup: Setup
    change: str
    options: str
    cost: str = ""


def try_remedies(trials: Sequence[Trial], tester: LoadTester, save: Callable[[], None]) -> None:
    known = list(trials)
    for trial in trials:
        trial.remedies = list(_tried(trial, tester, known))
        save()


def _tried(trial: Trial, tester: LoadTester, known: list[Trial]) -> Iterator[RemedyRow]:
    """At the highest rate that was not served, until a change helps.

    `known` holds the trials so far, which need not be run again, and gains each new one.
    """
    unserved = {row.rate: row for row in trial.rows if row.rate and row.outcome != "served"}
    if not unserved or (worst := unserved[rate := max(unserved)]).status != "ok":
        return
    remedies = _remedies_for(trial.setup, worst.limit)
    if limits.saver_that_lifts_lock(vars(worst)):  # This saver would lock an async pool too.
        remedies = [each for each in remedies if each != _async_pool(trial.setup)]
    for remedy in remedies[:_MOST_TRIED]:
        alike = (other for other in known if other.setup == remedy.setup and other.row_at(rate))
        if (changed := next(alike, None)) is None:
            known.append(changed := Trial(remedy.setup, trial.number))
            tester.run(changed, [rate], save=lambda: None)
        row = changed.row_at(rate) or changed.rows[-1]
        needs = LARGER_EXECUTOR if changed.executor_overrun and not trial.executor_overrun else ""
        cells: dict[str, Any] = vars(row) | {"setup": trial.number, "rate": rate}
        condition = f"{remedy.cost} {needs}".strip()
        yield RemedyRow(**cells, change=remedy.change, options=remedy.options, condition=condition)
        if row.status == "ok" and limits.helps(vars(worst), vars(row)):
            return


def _remedies_for(setup: Setup, limit: str) -> list[Remedy]:
    """The likeliest first. Fewer commits may lift any limit that has a name."""
    own = {
        limits.LOCK: [_async_pool(setup), _more_processes(setup, MOST_PROCESSES)],
        limits.POOL: [_larger_pool(setup)],
        limits.DATABASE: [],
        limits.ONE_WRITER: [],
        limits.CPU: [_more_processes(setup, cores())],
    }
    return list(filter(None, [*own[limit], _fewer_commits(setup)])) if limit in own else []


def _async_pool(setup: Setup) -> Remedy | None:
    if not setup.backend.pools or (setup.case.api == "async" and setup.pool):
        return None
    pool = max(setup.pool, _USUAL_POOL // setup.processes, _POOL_GROWTH)
    return Remedy(
        replace(setup, case=replace(setup.case, api="async"), pool=pool),
        f"the async saver on a pool of {pool}",
        f"--api async --pool {pool}",
    )


def _larger_pool(setup: Setup) -> Remedy | None:
    if (pool := max(setup.pool * _POOL_GROWTH, _USUAL_POOL)) > MOST_POOL:
        return None
    return Remedy(replace(setup, pool=pool), f"a pool of {pool}", f"--pool {pool}")


def _more_processes(setup: Setup, most: int) -> Remedy | None:
    count = min(2 * setup.processes, most)
    if count <= setup.processes:
        return None
    return Remedy(replace(setup, processes=count), f"{count} processes", f"--processes {count}")


def _fewer_commits(setup: Setup) -> Remedy | None:
    if setup.case.durability == "exit":
        return None
    return Remedy(
        replace(setup, case=replace(setup.case, durability="exit")),
        '`durability="exit"`',
        "--durability exit",
        "A crash then loses the turn in progress.",
    )
