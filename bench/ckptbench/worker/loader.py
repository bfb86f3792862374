"""Load a scenario. A user's file and a built-in one take the same way."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from ckptbench.model.case import Workload
from ckptbench.model.source import Deployment, Source
from ckptbench.support.errors import Failure
from ckptbench.worker.app import factories, persistence
from ckptbench.worker.app.configs import ThreadConfig
from ckptbench.worker.app.contexts import DefaultContext
from ckptbench.worker.app.importing import load_module
from ckptbench.worker.app.inputs import DefaultInput
from ckptbench.worker.app.source_code import ImportedCode
from ckptbench.worker.call_runner import CallRunner
from ckptbench.worker.stand_ins import StandIns

__all__ = ["Scenario", "builder", "load", "load_module"]

_PARTS = ("graph", "turn_input", "config", "context")


@dataclass(frozen=True)
class Scenario:
    """A scenario is a compiled graph with all that it takes to run its turns."""

    graph: Any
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


def builder(module: ModuleType, source: Source) -> Callable[..., Any] | None:
    """The function that takes the scenario's parameters, if it has one."""
    found = getattr(module, "scenario", None)
    if source.attribute in (None, "scenario") and _is_part(found, getattr(module, "graph", None)):
        return found
    return None


def load(workload: Workload, runner: CallRunner, stand_ins: StandIns) -> Scenario:
    source, deployment = workload.source, workload.source.deployment
    module = load_module(source)
    stand_ins.code = ImportedCode()
    file = Path(str(module.__file__)).name
    parts = dict(vars(module))
    if build := builder(module, source):
        parts |= _named(build(**dict(workload.params)), file)
    name = "graph" if build else source.attribute or _default_name(parts, deployment)
    found = _find(parts, name, file)

    store, store_notes = persistence.server_store(deployment)
    # Until the graph exists, only its parameter tells `config(seed)` from a node of that name.
    early = parts["config"] if _takes_seed(parts.get("config")) else None
    graph = factories.build(
        found, ThreadConfig(deployment, workload.profile, early)(0), store, workload.profile, runner
    )
    if not isinstance(graph, Pregel):
        kind = type(graph).__name__
        raise Failure("error", f"{file}: `{name}` is a {kind}, not a StateGraph or compiled graph")
    store_notes = persistence.attach_store(graph, store, store_notes, workload.allow_network)
    serde, saver_notes = persistence.production_serde(graph, deployment)
    notes = [*saver_notes, *store_notes]

    config, context = (
        parts[n] if _is_part(parts.get(n), graph) else None for n in ("config", "context")
    )
    default_context = None
    if context is None and graph.context_schema is not None:
        context = default_context = DefaultContext(graph.context_schema, workload.profile)
        notes += default_context.notes
    turn_input = own_input = parts.get("turn_input")
    if turn_input is None:
        turn_input = DefaultInput(graph, stand_ins, file)
        notes += turn_input.notes
    preset = frozenset((graph.config or {}).get("configurable", ()))
    configure = ThreadConfig(deployment, workload.profile, config, default_context, preset)
    notes += configure.notes
    return Scenario(graph, own_input, turn_input, configure, context, serde, tuple(notes))


def _default_name(parts: dict[str, Any], deployment: Deployment | None) -> str:
    """Given no name, a server takes the first compiled graph, or else the first builder."""
    for kind in (Pregel, StateGraph) if deployment and "graph" not in parts else ():
        if names := [name for name, value in parts.items() if isinstance(value, kind)]:
            return min(names)
    return "graph"


def _find(parts: dict[str, Any], name: str, file: str) -> Any:
    if name not in parts:
        graphs = [key for key, value in parts.items() if isinstance(value, Pregel | StateGraph)]
        hint = f"; to measure `{graphs[-1]}`, run {file}:{graphs[-1]}" if graphs else ""
        raise Failure("error", f"{file} defines no `{name}`{hint}")
    # After `app = graph.compile(interrupt_before=...)`, `app` is what production runs.
    compiled = [
        value
        for value in parts.values()
        if isinstance(value, Pregel) and getattr(value, "builder", None) is parts[name]
    ]
    return compiled[0] if len(compiled) == 1 else parts[name]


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
