"""Call a graph factory as a server does, in any form that a langgraph.json may name."""

import contextlib
import functools
import inspect
import typing
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from ckptbench.support.errors import Failure
from ckptbench.worker.app.configs import DefaultContext, User
from ckptbench.worker.call_runner import CallRunner
from ckptbench.worker.stand_ins import StandIns

# What a server wants a graph for, in the words of langgraph-sdk.
RUN, UPDATE, READ = "threads.create_run", "threads.update", "threads.read"


@dataclass(frozen=True, eq=False)
class ServerRuntime:
    """A server runtime is what langgraph-sdk documents that a factory is given."""

    access_context: str
    store: Any
    user: User | None
    context: Any

    @property
    def execution_runtime(self) -> "ServerRuntime | None":
        return self if self.access_context == RUN else None

    def ensure_user(self) -> User:
        if self.user is None:
            raise PermissionError('no user is authenticated, as langgraph.json has no "auth"')
        return self.user


class _Config(dict[str, Any]):
    """This config can be a key of `functools.cache`, which a plain dict cannot."""

    __hash__ = object.__hash__  # type: ignore[assignment]


class Factory:
    """A factory is an app's function that makes its graph, which it does anew for each run."""

    def __init__(
        self, function: Any, label: str, store: Any, on_server: bool, stand_ins: StandIns
    ) -> None:
        self._function, self._label, self._store = function, label, store
        self._on_server = on_server
        self._signature = inspect.signature(function)
        self._takes_config, self._takes_runtime = _parameters(function, self._signature)
        self.context = _annotated_context(function, self._takes_runtime, stand_ins)
        """Gives the runtime's context, from the seed."""

    def build(
        self,
        purpose: str,
        config: dict[str, Any],
        seed: int,
        runner: CallRunner,
        until: contextlib.ExitStack,
    ) -> Any:
        """A compiled graph. What the factory opened for it stays open until that stack closes."""
        bound = self._signature.bind_partial()
        bound.apply_defaults()
        if self._takes_config:
            bound.arguments[self._takes_config] = _whole(config, purpose)
        if self._takes_runtime:
            user = config["configurable"].get("langgraph_auth_user")
            context = self.context(seed) if self.context else None
            runtime = ServerRuntime(purpose, self._store, user, context)
            bound.arguments[self._takes_runtime] = runtime
        call = functools.partial(self._function, *bound.args, **bound.kwargs)
        # A server's factory may need the running loop, and a script's may start one of its own.
        made = _on_the_loop(call) if self._on_server else call()
        return compiled(runner.enter(made, until), self._label)


def compiled(graph: Any, label: str) -> Any:
    if not isinstance(graph, Pregel | StateGraph):
        kind = type(graph).__name__
        raise Failure("error", f"{label} is a {kind}, not a StateGraph or compiled graph")
    return graph.compile() if isinstance(graph, StateGraph) else graph


async def _on_the_loop(call: Callable[[], Any]) -> Any:
    return call()


def _whole(config: dict[str, Any], purpose: str) -> _Config:
    """A copy that the factory may change, with the keys that a server fills in."""
    return _Config(
        {"callbacks": None, **config},
        tags=list(config.get("tags", ())),
        metadata=dict(config.get("metadata", {})),
        configurable=config["configurable"] | {"__is_for_execution__": purpose == RUN},
    )


def _parameters(function: Any, signature: inspect.Signature) -> tuple[str | None, str | None]:
    """The names of those that take the config and the runtime."""
    given = function.keywords if isinstance(function, functools.partial) else {}
    config = runtime = None
    for name, parameter in signature.parameters.items():
        if name in given or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        annotation = str(parameter.annotation)
        required = parameter.default is parameter.empty
        if "Runtime" in annotation or name == "runtime":
            runtime = name
        elif not config and (required or "RunnableConfig" in annotation or name == "config"):
            config = name
        elif required:
            raise Failure(
                "error",
                f"the graph's factory needs `{name}`, but a factory is given only a config and a "
                "runtime",
            )
    return config, runtime


def _annotated_context(
    function: Any, parameter: str | None, stand_ins: StandIns
) -> Callable[[int], Any] | None:
    """The default of the schema that `ServerRuntime[Schema]` names."""
    with contextlib.suppress(NameError, KeyError, IndexError, TypeError):
        hint = typing.get_type_hints(getattr(function, "func", function))[str(parameter)]
        return DefaultContext(typing.get_args(hint)[0], stand_ins)
    return None
