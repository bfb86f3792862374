"""Cross the axes into cases."""

import itertools
import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ckptbench.backends import backend_named
from ckptbench.engine import remote
from ckptbench.engine.context import RunContext
from ckptbench.engine.options import GridOptions
from ckptbench.engine.planning.app_copies import AppCopy
from ckptbench.engine.planning.conversation import read_conversation
from ckptbench.engine.planning.interpreters import start_environment, start_environments
from ckptbench.engine.planning.pilot import piloted
from ckptbench.engine.planning.rehearsal import rehearsed, replay_caveat
from ckptbench.engine.planning.sources import find_scenarios
from ckptbench.engine.planning.unloaded import Unloaded
from ckptbench.engine.planning.workloads import (
    given_profile,
    outline_of,
    shapes_of,
    with_parameters,
    workloads_of,
)
from ckptbench.engine.typed_command import manifest_of
from ckptbench.model.case import AXES, Case, Workload
from ckptbench.model.digest import digest
from ckptbench.model.jobs import Interpreter, Outline, ServerFacts, Shape
from ckptbench.model.option import flag
from ckptbench.model.profile import Profile
from ckptbench.model.reducer import AS_IS, PLAIN, Reducer
from ckptbench.results.manifest import Manifest
from ckptbench.support.errors import InputError
from ckptbench.support.masking import remember_variables
from ckptbench.support.progress import announce

MAX_CASES = 10_000


@dataclass(frozen=True)
class Defaults:
    """Defaults are the turn counts and reducers that a command measures unless told otherwise."""

    turns: tuple[int, ...] = (25, 50, 100, 200)
    deltas: tuple[Reducer, ...] = (Reducer("delta", 100), Reducer("delta", 1000))
    """Beside `plain`, or `as-is` for a user's graph."""


@dataclass(frozen=True)
class Grid:
    """A grid is the cases that a command will measure, with what planning learnt of them."""

    cases: list[Case]
    interpreters: dict[str, Interpreter]
    scenarios: dict[str, str]
    """The digest of each one's code."""
    servers: dict[str, ServerFacts]
    substitutions: list[str]
    """Sentences on what differs from production's."""
    profile: Profile
    """The user's, with the pilot's choices."""
    found_choices: list[str]
    """The fields of those."""


def plan(
    scenarios: Sequence[str],
    options: GridOptions,
    context: RunContext,
    defaults: Defaults = Defaults(),
    pair: Sequence[str] = (),
    copy: AppCopy | None = None,
) -> Grid:
    """With a `copy` of the app, its code and its environment stand in for the user's."""
    remember_variables(os.environ)  # A parameter's default, or an exception, may quote one.
    for remark in options.remarks():
        announce(remark, quiet=False)
    scenarios = list(map(copy.scenario, scenarios)) if copy else scenarios
    sources = [copy.source(s) if copy else s for s in find_scenarios(scenarios or ["chat"])]
    if unknown := options.turns.keys() - {"", *(source.name for source in sources)}:
        raise InputError(f"--turns names {min(unknown)!r}, which is not a scenario of this run")
    lists = [*options.set.values(), *map(options.values_of, AXES)]
    _limit(math.prod(max(len(values), 1) for values in lists))
    conversation = read_conversation(options.conversation) if options.conversation else None
    bases = [
        replace(workload, channels=options.channel, stream=options.stream)
        for workload in workloads_of(sources, options)
    ]
    sources = [base.source for base in bases]
    backends = context.backends()
    _require_applied(options, backends)

    if copy:
        interpreters = start_environment(copy.environment, context, options.values_of("serde"))
    else:
        interpreters = start_environments(context, pair, sources, options.values_of("serde"))
    for label, factory in itertools.product(interpreters, filter(None, options.backend.values())):
        context.ask(label, remote.probe.factory, factory)
    unloaded, outlines = Unloaded(scenarios, sources), dict.fromkeys(bases, Outline({}))
    for base in bases:
        with unloaded.noting(base.source):
            outlines[base] = outline_of(base, interpreters, context)
        if copy:
            copy.require_own(outlines[base].files)
    workloads = list(with_parameters(outlines, options.set, conversation))
    workloads, chosen = piloted(workloads, interpreters, context)
    shapes = shapes_of(workloads, interpreters, context, unloaded)
    servers = context.servers(backends)
    pairs = itertools.product(shapes, interpreters)
    ready = {(workload, label): rehearsed(workload, label, context) for workload, label in pairs}
    cases = [
        replace(
            context.stores(case.backend).settled(case),
            workload=ready[workload, label],
            environment=label,
        )
        for workload, shape in shapes.items()
        for case in itertools.islice(
            _cases(workload, shape, options, backends, defaults),
            1 if workload.source in unloaded.causes else None,  # One is enough to show the error.
        )
        for label in interpreters
    ]
    _limit(len(cases))
    substitutions = [text for shape in shapes.values() for text in shape.substitutions]
    substitutions += [replay_caveat(w.recording) for w in ready.values() if w.recording]
    if chosen:
        fields = ", ".join(f"`{choice.field}`" for choice in chosen)
        substitutions.append(
            f"A search found values for {fields}. How often each comes is assumed: see [choices] "
            "in profile.toml."
        )
    return Grid(
        list({case.id: case for case in cases}.values()),
        interpreters,
        {
            base.source.name: digest((found.digest, base.profile))
            if options.profile
            else found.digest
            for base, found in outlines.items()
        },
        servers,
        list(dict.fromkeys([*unloaded.sentences(), *substitutions])),
        given_profile(options).with_choices(chosen),
        [choice.field for choice in chosen],
    )


def _limit(cases: int) -> None:
    if cases > MAX_CASES:
        raise InputError(f"the grid has {cases:,} cases or more; the limit is {MAX_CASES:,}")


def _require_applied(options: GridOptions, names: Sequence[str]) -> None:
    """A value that no backend of the run applies would only be recorded."""
    backends = [backend_named(name) for name in names]
    for name, axis in AXES.items():
        for value in filter(None, options.values_of(name)):
            if any(backend.applies(name, value) for backend in backends):
                continue
            option = flag(axis.option_name or name)
            if name == "compression" and (known := [c for b in backends for c in b.compressions]):
                raise InputError(f"{option}: {value!r} is not one of {', '.join(known)}")
            raise InputError(f"{option} applies to a database server, and this run has none")


def _is_measured(values: dict[str, Any], options: GridOptions) -> bool:
    """A backend takes the asked values of an axis that it applies, or any one if it has none."""
    backend = backend_named(values["backend"])
    return all(
        backend.applies(name, value)
        or not any(backend.applies(name, asked) for asked in options.values_of(name))
        for name, value in values.items()
    )


def _cases(
    workload: Workload,
    shape: Shape,
    options: GridOptions,
    backends: Sequence[str],
    defaults: Defaults,
) -> Iterator[Case]:
    turns = options.turns.get(workload.source.name) or options.turns.get("") or defaults.turns
    usual: dict[str, Sequence[Any]] = {
        "reducer": [PLAIN if workload.source.builtin else AS_IS, *defaults.deltas],
        "backend": backends,
        "serde": [shape.serde],
        "api": [workload.api],
    }
    lists = [options.values_of(name) or usual.get(name, [AXES[name].default]) for name in AXES]
    for picked in itertools.product(*lists):
        values = dict(zip(AXES, picked, strict=True))
        if _is_measured(values, options):
            backend = backend_named(values["backend"])
            values = {name: v for name, v in values.items() if backend.applies(name, v)}
            yield Case(workload, turns, factory=options.backend.get(values["backend"]), **values)


def grid_manifest(
    verb: str, arguments: Sequence[object], grid: Grid, context: RunContext
) -> Manifest:
    """Its run.json."""
    recording = grid.cases[0].workload.recording
    return manifest_of(
        verb,
        arguments,
        context.options,
        seed=grid.cases[0].seed,
        servers=grid.servers,
        environments=grid.interpreters,
        scenarios=grid.scenarios,
        cases=[case.id for case in grid.cases],
        notes=context.notes,
        substitutions=grid.substitutions,
        found_choices=grid.found_choices,
        recording=recording and recording.facts,
    )
