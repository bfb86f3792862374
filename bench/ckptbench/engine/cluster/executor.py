"""Run cases and checks on a cluster, and say how that differs from running them here."""

import functools
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ckptbench.backends import backend_named
from ckptbench.engine.cluster.batch import Batch, BatchResult, pack
from ckptbench.engine.cluster.private import Secrets
from ckptbench.engine.cluster.scheduler import Scheduler
from ckptbench.engine.cluster.upload import folders_of, gather
from ckptbench.engine.context import RunContext
from ckptbench.engine.environments.recipe import Recipe
from ckptbench.engine.executor import Done, LocalExecutor, say_if_failed
from ckptbench.engine.measuring.shared_run import Group
from ckptbench.engine.measuring.spec import CaseSpec
from ckptbench.engine.workers import Result
from ckptbench.model.case import Case, Workload
from ckptbench.results.tables import Measurement
from ckptbench.support.errors import InputError
from ckptbench.support.masking import MARK, mask
from ckptbench.support.progress import Progress
from ckptbench.support.units import format_bytes, plural

WITHHELD = "The cluster was not sent"
"""How each sentence starts that says what the app ran without."""
_BATCHES_A_MACHINE = 2
"""With fewer, one machine would often be left working alone at the end."""
_MOST_NAMED = 8
_TEMPLATES = (".example", ".sample", ".template")
"""No app reads such a file, so none misses it."""


class ClusterExecutor:
    """A cluster executor runs cases on a Dask cluster's machines, each timing one thing at once."""

    def __init__(self, context: RunContext, address: str) -> None:
        self._context = context
        self._scheduler = context.enter_context(Scheduler(address))
        self._machines: set[str] = set()

    def prepare(self, workloads: Sequence[Workload]) -> list[str]:
        context = self._context
        sources = list(dict.fromkeys(workload.source for workload in workloads))
        sources += filter(None, context.options.backend.values())
        secrets = Secrets(sources, folders_of(sources))
        for workload in dict.fromkeys(workloads):
            if MARK.search(workload.params_text) or secrets.found_in(pack(workload)):
                raise InputError(
                    f"the parameters or the conversation of {workload.source.name} hold a secret, "
                    "and --scheduler sends none; have the app read it from a variable"
                )
        upload, files = gather(sources, secrets)
        self._upload = pickle.dumps(upload)
        if upload.files:
            size = format_bytes(sum(map(len, upload.files.values())))
            context.notes.append(
                f"The machines were sent {plural(len(upload.files), 'file')} of the app ({size}), "
                "without hidden files and those that .gitignore lists."
            )
        self._recipes = {
            label: Recipe.of(launcher.environment, context.interpreters[label])
            for label, launcher in context.launchers.items()
        }
        if local := [name for recipe in self._recipes.values() for name in recipe.local]:
            context.notes.append(
                f"The machines do not install {_some(local)}, which came from a folder or a URL. "
                "They have such code only if it is in the app's folder."
            )
        variables = [name for source in sources for name, _ in source.variables]
        return list(_withheld(variables, files))

    def run(self, groups: Sequence[Group], done: Done) -> None:
        shares = _shares(groups, len(self._scheduler.machines()), self._context.options.jobs)
        specs = [[spec for group in share for spec in group] for share in shares]
        batches = [
            self._batch(
                functools.partial(_measure, share),
                (spec.case.environment for spec in own),
                (spec.case.backend for spec in own),
            )
            for share, own in zip(shares, specs, strict=True)
        ]
        effort = sum(spec.total_effort for own in specs for spec in own)
        with Progress(effort, self._context.options.quiet) as progress:
            for number, outcome in self._outcomes(batches):
                for spec, found in zip(specs[number], outcome.results, strict=True):
                    done(spec, found)
                    progress.advance(spec.total_effort, spec.case.label)
                    say_if_failed(spec, found, progress)

    def call(
        self, work: Callable[[RunContext], list[Result]], backends: Iterable[str], together: bool
    ) -> list[Result]:
        labels, backends = list(self._recipes), list(backends)
        sets = [labels] if together else [[label] for label in labels]
        found: dict[int, list[Result]] = {}
        with Progress(len(sets), self._context.options.quiet) as progress:
            for number, outcome in self._outcomes([self._batch(work, s, backends) for s in sets]):
                found[number] = outcome.results
                progress.advance(1, ", ".join(sets[number]))
        return [result for number in sorted(found) for result in found[number]]

    def _batch(
        self,
        work: Callable[[RunContext], list[Any]],
        environments: Iterable[str],
        backends: Iterable[str],
    ) -> bytes:
        context, options, wanted = self._context, self._context.options, set(environments)
        labels = [label for label in self._recipes if label in wanted]
        return pack(
            Batch(
                work,
                tuple(self._recipes[label] for label in labels),
                {label: context.launchers[label].preloaded for label in labels},
                {name: options.backend.get(name) for name in backends},
                options.jobs if "jobs" in options.typed else None,
                Path.cwd(),
            )
        )

    def _outcomes(self, batches: Sequence[bytes]) -> Iterator[tuple[int, BatchResult]]:
        notes = self._context.notes
        for number, outcome in self._scheduler.outcomes(batches, self._upload):
            self._machines.add(outcome.machine.id)
            notes += [note for note in self._notes(outcome) if note not in notes]
            yield number, outcome

    def _notes(self, outcome: BatchResult) -> Iterator[str]:
        machine, context = outcome.machine, self._context
        yield (
            f"Machine {machine.id} of the cluster has {machine.cores} cores of "
            f"{machine.processor} and {format_bytes(machine.memory_bytes)} of memory."
        )
        if len(self._machines) > 1:
            yield (
                "Cases ran on several machines. Compare timings only among rows that have the "
                "same `machine` in summary.csv."
            )
        versions = [
            ("Python", context.interpreters[label].python, theirs)
            for label, theirs in outcome.pythons.items()
        ] + [
            (backend_named(name).title, ours.version, outcome.servers[name].version)
            for name, ours in context.servers(outcome.servers).items()
        ]
        for what, here, there in dict.fromkeys(versions):
            if here != there:
                yield f"Machine {machine.id} measured with {what} {there}, in place of {here}."
        yield from outcome.notes


def _measure(groups: Sequence[Group], context: RunContext) -> list[Measurement]:
    """Runs on a machine. Only that machine knows the secrets among its own variables."""
    found: dict[CaseSpec, Measurement] = {}
    LocalExecutor(context).run(groups, found.__setitem__)
    for measurement in found.values():
        rows = measurement.summary
        rows[:] = [replace(row, detail=mask(row.detail)) for row in rows]
    return [found[spec] for group in groups for spec in group]


def _shares(groups: Sequence[Group], machines: int, jobs: int) -> list[list[Group]]:
    """The groups of each batch: enough to keep a machine's cores busy, if that starves no other."""
    related: dict[Case, list[Group]] = {}
    for group in groups:
        related.setdefault(_kept_together(group), []).append(group)
    sets = list(related.values())
    size = max(1, min(jobs, len(sets) // (_BATCHES_A_MACHINE * max(machines, 1))))
    return [
        [group for each in sets[start : start + size] for group in each]
        for start in range(0, len(sets), size)
    ]


def _kept_together(group: Group) -> Case:
    """Equal for all the rounds of a comparison, and for cases that can share a run of the graph."""
    case = replace(group[0].case, backend="", factory=None, serde="", compression=None, rtt_ms=None)
    return replace(case, round=1, environment="") if len(group) > 1 else case


def _withheld(variables: Sequence[str], files: Sequence[Path]) -> Iterator[str]:
    if variables:
        yield (
            f"{WITHHELD} the app's variables ({_some(variables)}), so the app ran with each "
            "machine's own values or its defaults. If one changes what the app does, set it for "
            "the Dask workers."
        )
    if files := [file for file in files if file.suffix not in _TEMPLATES]:
        names = _some(map(os.path.relpath, files))
        yield f"{WITHHELD} the files that may hold secrets ({names}), so the app ran without them."


def _some(names: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - _MOST_NAMED
    return ", ".join(distinct[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
