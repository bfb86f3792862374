"""Load a scenario. A user's file and a built-in one take the same way."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from ckptbench.model.case import Workload
from ckptbench.model.finding import Finding
from ckptbench.model.profile import Choice
from ckptbench.model.source import Deployment, Source
from ckptbench.support.errors import Failure
from ckptbench.worker.app.configs import DefaultContext, ThreadConfig, run_config
from ckptbench.worker.app.factories import RUN, Factory, compiled
from ckptbench.worker.app.importing import load_module
from ckptbench.worker.app.inputs import DefaultInput
from ckptbench.worker.app.store import attach_store, server_store
from ckptbench.worker.call_runner import CallRunner
from ckptbench.worker.serializers import production_serde
from ckptbench.worker.stand_ins import StandIns
from ckptbench.worker.stand_ins.values.choices import MADE_UP

_PARTS = ("graph", "turn_input", "config", "context")


@dataclass(frozen=True)
class Scenario:
    """A scenario is a compiled graph with all that it takes to run its turns."""

    graph: Any
    """Where there is a factory, its first graph. That one is looked at, and never run."""
    factory: Factory | None
    own_input: Callable[[int, int], Any] | None
    """The user's `turn_input`, if there is one."""
    turn_input: Callable[[int, int], Any]
    """The input of a turn, from the turn's number and the seed."""
    thread_config: Callable[[int], dict[str, Any]]
    context: Callable[[int], Any] | None
    serde: Any
    """The serializer that production would use, or None for the saver's default."""
    substitutions: tuple[str, ...]
    """A sentence on each thing that differs from production's."""
    skipped: list[Finding] = field(default_factory=list)
    """The first input that was not stored, once a turn has met one."""


def builder(module: ModuleType, source: Source) -> Callable[..., Any] | None:
    """The function that takes the scenario's parameters, if it has one."""
    found = getattr(module, "scenario", None)
    if source.attribute in (None, "scenario") and _is_part(found, getattr(module, "graph", None)):
        return found
    return None


def load(workload: Workload, runner: CallRunner, stand_ins: StandIns) -> Scenario:
    source, deployment = workload.source, workload.source.deployment
    module = load_module(source)
    file = Path(str(module.__file__)).name
    parts = dict(vars(module))
    if build := builder(module, source):
        parts |= _named(build(**dict(workload.params)), file)
    name = "graph" if build else source.attribute or _default_name(parts, deployment)
    found, label = _find(parts, name, file), f"{file}: `{name}`"

    store, store_notes = server_store(deployment)
    factory = None
    if callable(found) and not isinstance(found, Pregel | StateGraph):
        # Until the graph exists, only its parameter tells `config(seed)` from a node of that name.
        early = {n: parts[n] for n in ("config", "context") if _takes_seed(parts.get(n))}
        factory = Factory(found, label, store, deployment is not None, stand_ins)
        factory.context = early.get("context", factory.context)
        configure = ThreadConfig(deployment, stand_ins, early.get("config"))
        with contextlib.ExitStack() as opened:
            graph = _first_graph(factory, configure, runner, opened)
            if graph.store is not None and graph.store is not store:  # Every run will read it.
                runner.push(opened.pop_all())
    else:
        graph = compiled(found, label)
    store_notes = attach_store(graph, store, store_notes, workload.allow_network)
    serde, saver_notes = production_serde(graph, deployment)
    notes = [*saver_notes, *store_notes]

    config, context = (
        parts[n] if _is_part(parts.get(n), graph) else None for n in ("config", "context")
    )
    if factory and context:
        factory.context = context
    default_context = None
    if context is None and graph.context_schema is not None:
        context = default_context = DefaultContext(graph.context_schema, stand_ins)
        notes += default_context.notes
    tape = stand_ins.tape
    turn_input = own_input = tape.turn_input if tape else parts.get("turn_input")
    if turn_input is None:
        turn_input = DefaultInput(graph, stand_ins, file)
        notes += turn_input.notes
    configure = ThreadConfig(deployment, stand_ins, config, default_context)
    notes += configure.notes
    return Scenario(graph, factory, own_input, turn_input, configure, context, serde, tuple(notes))


def _first_graph(
    factory: Factory, configure: ThreadConfig, runner: CallRunner, opened: contextlib.ExitStack
) -> Any:
    """No pilot can run until there is a graph, so a key that the factory lacks is supplied here."""
    config, stand_ins = run_config(configure(0), 0, bool(configure.deployment)), configure.stand_ins
    try:
        return factory.build(RUN, config, 0, runner, opened)
    except KeyError as error:
        key = next(iter(error.args), None)
        if not isinstance(key, str) or stand_ins.profile.choice(f"config.{key}"):
            raise
    supplied = (Choice(f"{owner}.{key}", (MADE_UP,), (1,)) for owner in ("config", "context"))
    stand_ins.profile = stand_ins.profile.with_choices(supplied)
    return _first_graph(factory, configure, runner, opened)


def _default_name(parts: dict[str, Any], deployment: Deployment | None) -> str:
    """Given no name, a server takes the first compiled graph, or else the first builder."""
    for kind in (Pregel, StateGraph) if deployment and "graph" not in parts else ():
        if names := [name for name, value in parts.items() if isinstance(value, kind)]:
            return min(names)
    return "graph"


def _find(parts: dict[str, Any], name: str, file: str) -> Any:
    """`name` may lead through objects, as `desk.graph` does."""
    graphs = _graphs_in(parts)
    first, *attributes = name.split(".")
    try:
        found = functools.reduce(getattr, attributes, parts[first])
    except (KeyError, AttributeError):
        last = next(reversed(graphs), None)
        hint = f"; to measure `{last}`, run {file}:{last}" if last else ""
        raise Failure("error", f"{file} defines no `{name}`{hint}") from None
    if isinstance(found, StateGraph):
        # After `app = graph.compile(interrupt_before=...)`, `app` is what production runs.
        made = {id(g): g for g in graphs.values() if getattr(g, "builder", None) is found}
        if len(made) == 1:
            return made.popitem()[1]
    return found


def _graphs_in(parts: dict[str, Any]) -> dict[str, Any]:
    """Those that a module's objects hold, and then its own."""
    held = {
        f"{name}.{attribute}": value
        for name, owner in parts.items()
        if not isinstance(owner, Pregel | StateGraph | ModuleType)
        for attribute, value in _attributes(owner).items()
    }
    return {n: v for n, v in (held | parts).items() if issubclass(type(v), Pregel | StateGraph)}


def _attributes(owner: object) -> dict[str, Any]:
    try:
        return dict(object.__getattribute__(owner, "__dict__"))  # It wakes no lazy proxy.
    except AttributeError:
        return {}


def _takes_seed(value: Any) -> bool:
    return inspect.isfunction(value) and list(inspect.signature(value).parameters) == ["seed"]


def _is_part(value: Any, graph: Any) -> bool:
    """A module may use a part's name for something else: a node, or a dict for a demo call."""
    nodes = getattr(getattr(graph, "builder", graph), "nodes", {}).values()
    runnables = [getattr(node, "runnable", None) for node in nodes]
    is_node = any(getattr(r, kind, None) is value for r in runnables for kind in ("func", "afunc"))
    return (inspect.isroutine(value) or isinstance(value, functools.partial)) and not is_node


def _named(built: Any, file: str) -> dict[str, Any]:
    """The parts that `scenario()` returned: by name, in order, or the graph alone."""
    if isinstance(built, tuple):
        return dict(zip(getattr(built, "_fields", _PARTS), built, strict=False))
    if isinstance(built, Pregel | StateGraph):
        return {"graph": built}
    parts = dict(built if isinstance(built, dict) else vars(built))
    if unknown := parts.keys() - set(_PARTS):
        raise Failure(
            "error",
            f"{file}: `scenario` returns {min(unknown)!r}; the parts are {', '.join(_PARTS)}",
        )
    return parts
