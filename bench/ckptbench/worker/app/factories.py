"""Call a graph factory, in any form that a langgraph.json may name."""

import contextlib
import functools
import inspect
import typing
from dataclasses import dataclass
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from ckptbench.model.profile import Profile
from ckptbench.support.errors import Failure
from ckptbench.worker.app.configs import User
from ckptbench.worker.app.contexts import DefaultContext
from ckptbench.worker.call_runner import CallRunner


@dataclass(frozen=True, eq=False)
class ServerRuntime:
    """A server runtime is what langgraph-sdk documents that a factory is given for a run."""

    store: Any
    user: User | None
    context: Any
    access_context: str = "threads.create_run"

    @property
    def execution_runtime(self) -> "ServerRuntime":
        return self

    def ensure_user(self) -> User:
        if self.user is None:
            raise PermissionError('no user is authenticated, as langgraph.json has no "auth"')
        return self.user


class _Config(dict[str, Any]):
    """This config can be a key of `functools.cache`, which a plain dict cannot."""

    __hash__ = object.__hash__  # type: ignore[assignment]


def build(
    found: Any, config: dict[str, Any], store: Any, profile: Profile, runner: CallRunner
) -> Any:
    """The compiled graph that `found` is or makes. Anything else comes back as it is."""
    if callable(found) and not isinstance(found, Pregel | StateGraph):
        # A server fills in every key of a config.
        whole = _Config({"tags": [], "metadata": {}, "callbacks": None} | config)
        arguments = _arguments(found, whole, store, profile)
        found = runner.enter(found(*arguments.args, **arguments.kwargs))
    return found.compile() if isinstance(found, StateGraph) else found


def _arguments(factory: Any, config: Any, store: Any, profile: Profile) -> inspect.BoundArguments:
    signature = inspect.signature(factory)
    bound = signature.bind_partial()
    bound.apply_defaults()
    given = factory.keywords if isinstance(factory, functools.partial) else {}
    open_parameters = [
        p
        for p in signature.parameters.values()
        if p.name not in given and p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    ]
    values = dict(bound.arguments)
    has_config = False
    for parameter in open_parameters:
        annotation = str(parameter.annotation)
        required = parameter.default is parameter.empty
        if "Runtime" in annotation or parameter.name == "runtime":
            user = config["configurable"].get("langgraph_auth_user")
            context = _context(factory, parameter.name, profile)
            values[parameter.name] = ServerRuntime(store, user, context)
        elif not has_config and (
            required or "RunnableConfig" in annotation or parameter.name == "config"
        ):
            values[parameter.name], has_config = config, True
        elif required:
            raise Failure(
                "error",
                f"the graph's factory needs `{parameter.name}`, but a factory is given only a "
                "config and a runtime",
            )
    bound.arguments.update(values)
    return bound


def _context(factory: Any, parameter: str, profile: Profile) -> Any:
    """The default of the schema that `ServerRuntime[Schema]` names."""
    with contextlib.suppress(NameError, KeyError, IndexError, TypeError):
        hint = typing.get_type_hints(getattr(factory, "func", factory))[parameter]
        return DefaultContext(typing.get_args(hint)[0], profile)(0)
    return None
