"""Have the pilot find each workload's choices, once for all its cases and environments."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from ckptbench.engine import remote
from ckptbench.engine.context import RunContext
from ckptbench.engine.workers import Launcher
from ckptbench.model.case import Workload
from ckptbench.model.profile import Choice
from ckptbench.support.errors import AsyncOnly, Failure

_SECONDS = 900  # Counts bound the pilot. This only ends one whose app hangs.


class Piloted(NamedTuple):
    """The piloted are workloads whose profiles have the pilot's choices after the user's."""

    workloads: list[Workload]
    found: list[Choice]
    """As one profile.toml holds them: among several apps, each after its app's name."""


def piloted(
    workloads: Sequence[Workload], environments: Collection[str], context: RunContext
) -> Piloted:
    """In the first of the environments that can run each."""
    jobs = context.options.jobs
    each_found = context.each(lambda each: _find(each, environments, context), workloads, jobs)
    is_alone = len({workload.source for workload in workloads}) == 1
    steered, named = [], dict[str, Choice]()
    for workload, found in zip(workloads, each_found, strict=True):
        steered.append(replace(workload, profile=workload.profile.with_choices(found)))
        for choice in found:
            field = choice.field if is_alone else f"{workload.source.name}:{choice.field}"
            named.setdefault(field, replace(choice, field=field))
    return Piloted(steered, list(named.values()))


def _find(workload: Workload, environments: Collection[str], context: RunContext) -> list[Choice]:
    """An app that fails here is left to fail in its run, which says why."""
    seconds = getattr(context.options, "timeout", _SECONDS)
    for label in () if workload.source.builtin or workload.recording else environments:
        try:
            return _search(workload, workload.source.api, context.launchers[label], seconds)
        except Failure as failure:
            if failure.status != "unsupported":
                name = workload.source.name
                context.notes.append(f"No answers were searched for in {name}: {failure.detail}")
                break
    return []


def _search(
    workload: Workload, api: str | None, launcher: Launcher, seconds: float
) -> list[Choice]:
    try:
        with launcher.worker(seconds) as worker:
            return worker.keep(remote.pilot.Search, workload, api).run()
    except AsyncOnly:
        return _search(workload, "async", launcher, seconds)
