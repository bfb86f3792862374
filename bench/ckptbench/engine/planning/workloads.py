"""From scenarios and --set, to workloads that are known to load."""

import contextlib
import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from ckptbench.engine import remote
from ckptbench.engine.context import RunContext
from ckptbench.engine.options import ContextOptions
from ckptbench.engine.planning.parameters import read_value
from ckptbench.engine.planning.unloaded import Unloaded
from ckptbench.model.case import AXES, Value, Workload
from ckptbench.model.conversation import SavedConversation
from ckptbench.model.jobs import Outline, Shape
from ckptbench.model.profile import Profile
from ckptbench.model.source import Source
from ckptbench.model.text import MAX_SIZE
from ckptbench.results.profile_file import read_profile
from ckptbench.results.recording_folder import read_recording
from ckptbench.support.errors import Failure, InputError


def given_profile(options: ContextOptions) -> Profile:
    return read_profile(options.profile) if options.profile else Profile()


def workloads_of(sources: Sequence[Source], options: ContextOptions) -> list[Workload]:
    """With no parameter set. A recording picks its own graph from those of a langgraph.json."""
    workloads = [_workload_of(source, options) for source in sources]
    if not options.recording:
        return workloads
    if options.allow_network:
        raise InputError("--recording replays offline; leave out --allow-network")
    recording = read_recording(options.recording)
    name = recording.app.name
    if len(workloads) > 1:
        workloads = [w for w in workloads if w.source.deployment and w.source.name == name]
    if len(workloads) != 1:
        raise InputError(f"--recording replays one app; name {name} alone")
    profile = workloads[0].profile.with_choices(recording.app.choices)
    return [replace(workloads[0], profile=profile, recording=recording)]


def _workload_of(source: Source, options: ContextOptions) -> Workload:
    """A choice that is written `APP:FIELD` is for that app alone."""
    profile, own = given_profile(options), f"{source.name}:"
    named = [c for c in profile.choices if c.field.startswith(own)]
    first = tuple(replace(choice, field=choice.field.removeprefix(own)) for choice in named)
    profile = replace(profile, choices=first).with_choices(profile.choices)
    return Workload(source, profile=profile, allow_network=options.allow_network)


def outline_of(workload: Workload, labels: Collection[str], context: RunContext) -> Outline:
    found = Outline({})
    for label in labels:
        try:
            found = context.ask(label, remote.probe.parameters, workload)
        except Failure:
            continue  # Unsupported on this release, as its cases will say.
        context.launchers[label].preload(found.imports)
    return found


def with_parameters(
    outlines: Mapping[Workload, Outline],
    settings: Mapping[str, list[str]],
    conversation: SavedConversation | None,
) -> Iterator[Workload]:
    known = dict.fromkeys(name for outline in outlines.values() for name in outline.defaults)
    if conversation and "conversation" not in known:
        raise InputError("--conversation replays messages through `chat`, which is not in this run")
    known.pop("conversation", None)
    if unknown := settings.keys() - known:
        there = f"there are {', '.join(known)}" if known else "the scenario has none"
        raise InputError(f"--set: there is no parameter {min(unknown)!r}; {there}")
    for workload, outline in outlines.items():
        values: dict[str, Sequence[Value | SavedConversation]] = {
            name: [read_value(name, text, default) for text in settings.get(name, ())] or [default]
            for name, default in outline.defaults.items()
        }
        for name, chosen in values.items() if workload.source.builtin else ():
            if any(isinstance(v, int | float) and not 0 <= v <= MAX_SIZE for v in chosen):
                raise InputError(f"--set {name} is from 0 to {MAX_SIZE:,}")
        if conversation and "conversation" in values:
            values["conversation"] = [conversation]
        for picked in itertools.product(*values.values()):
            yield replace(workload, params=tuple(zip(values, picked, strict=True)))


def shapes_of(
    workloads: Sequence[Workload], labels: Collection[str], context: RunContext, unloaded: Unloaded
) -> dict[Workload, Shape]:
    """Build each workload once, so that a fault stops the run before it starts."""
    swappable: set[str] = set()
    shapes = dict.fromkeys(workloads, Shape(set(), AXES["serde"].default))
    for workload, label in itertools.product(workloads, labels):
        # A Failure here is `unsupported` on this release, as its cases will say.
        with unloaded.noting(workload.source), contextlib.suppress(Failure):
            shapes[workload] = context.ask(label, remote.probe.shape, workload)
            swappable |= shapes[workload].channels
    if unknown := set(workloads[0].channels) - swappable:
        there = ", ".join(sorted(swappable)) or "none"
        raise InputError(f"--channel {min(unknown)}: the channels that have a reducer are: {there}")
    if not swappable:
        context.notes.append("No channel has a reducer, so --reducer changes nothing.")
    return shapes
