"""Questions that the host asks before any work."""

import ast
import inspect
import sys
from pathlib import Path

from ckptbench.model.case import Workload
from ckptbench.model.digest import digest
from ckptbench.model.jobs import Outline, Shape
from ckptbench.model.source import Source
from ckptbench.model.text import Text
from ckptbench.support.errors import Failure
from ckptbench.worker import explain, loader, sandbox, savers, serializers
from ckptbench.worker.app.importing import load_module
from ckptbench.worker.call_runner import CallRunner
from ckptbench.worker.graphs import Graphs
from ckptbench.worker.isolation import isolate
from ckptbench.worker.swap import kind_of

# These start no thread and reach nothing outside as they are imported, and the stand-ins can patch
# them afterwards. So the modules that an app uses of them are imported once, and workers fork from
# that. The app's own code is imported by each worker, inside a sandbox that is that worker's alone.
_SLOW_LIBRARIES = (
    "anthropic", "anyio", "ckptbench.kit", "deepagents", "google.genai", "httpcore", "httpcore2",
    "langchain.agents", "langchain_anthropic", "langchain_core", "langchain_openai",
    "langgraph.prebuilt", "openai",
)  # fmt: skip


def parameters(workload: Workload) -> Outline:
    isolate(workload)
    source = workload.source
    before = set(sys.modules)
    module = load_module(source)
    build = loader.builder(module, source)
    declared = inspect.signature(build).parameters.values() if build else ()
    loaded = (name for name in sorted(sys.modules.keys() - before) if not name.startswith("lang"))
    files = (getattr(sys.modules[name], "__file__", None) or "" for name in loaded)
    own = [Path(file) for file in files if file.endswith(".py") and explain.is_users(file)]
    code = [ast.unparse(ast.parse(file.read_bytes())) for file in own]  # Without comments.
    simple = str | int | float | None
    return Outline(
        defaults={p.name: p.default for p in declared if isinstance(p.default, simple)},
        digest=digest((code, Text()("sample", 500))),
        imports=tuple(name for name in list(sys.modules) if name not in before and _is_slow(name)),
        files=tuple(map(str, own)),
    )


def _is_slow(module: str) -> bool:
    """An app may bring its own copy of a library, which the installed one must not replace."""
    is_listed = any(f"{module}.".startswith(f"{library}.") for library in _SLOW_LIBRARIES)
    return is_listed and not explain.is_users(getattr(sys.modules[module], "__file__", None) or "")


def shape(workload: Workload) -> Shape:
    """Build the scenario as a case would."""
    stand_ins = isolate(workload)
    try:
        scenario = loader.load(workload, CallRunner(), stand_ins)
        scenario.turn_input(0, 0)
        scenario.thread_config(0)
    finally:
        sandbox.explain_failure()
    channels = [
        item for graph in Graphs(scenario.graph).values() for item in graph.channels.items()
    ]
    swappable = {name for name, channel in channels if kind_of(channel) != "value"}
    return Shape(swappable, serializers.serde_of(scenario.serde), scenario.substitutions)


def factory(source: Source) -> None:
    with sandbox.exempt():
        if not callable(savers.find_factory(source)):
            raise Failure("error", f"{source.name} is not a function that makes a saver")
