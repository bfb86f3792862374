"""The config and the context that a thread's runs are given."""

import functools
import importlib.metadata
import json
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from random import Random
from typing import Any

from ckptbench.model.profile import Profile
from ckptbench.model.source import Deployment
from ckptbench.support.errors import Failure
from ckptbench.worker.app.expectations import expectation_of_key
from ckptbench.worker.app.fields import Field, is_model, listed, required_fields
from ckptbench.worker.app.syntax import files_with
from ckptbench.worker.stand_ins.messages import seeded_id

_LANGGRAPH_KEYS = ("checkpoint", "run_id", "__")
"""How the keys begin that steer LangGraph itself."""
_SERVER_METADATA = {
    "created_by": "system",
    "run_attempt": 1,
    "langgraph_version": importlib.metadata.version("langgraph"),
    "langgraph_api_version": "0.16.7",
    "langgraph_plan": "enterprise",
    "langgraph_host": "self-hosted",
    "langgraph_api_url": "http://127.0.0.1:2024",
}
"""What `langgraph dev` of that version gives each run, beside the ids."""
_SERVER_IDS = ("graph_id", "assistant_id", "user_id", "thread_id", "run_id")


class User(dict[str, Any]):
    """A user is the caller whom a server has authenticated, read by key or by attribute."""

    def __init__(self, identity: str) -> None:
        super().__init__(
            identity=identity, display_name=identity, is_authenticated=True, permissions=[]
        )
        vars(self).update(self)


class _Mapping(dict[str, Any]):
    """This mapping is true even when empty, or LangGraph would hand nodes None in its place."""

    def __bool__(self) -> bool:
        return True


class DefaultContext:
    """A default context has its schema's defaults, and made-up values where there are none."""

    def __init__(self, schema: Any, profile: Profile) -> None:
        self._schema, self._profile = schema, profile
        self._required = required_fields(schema)
        self._values: dict[int, dict[str, Any]] = {}
        note = (
            f"Values for the context's {listed(self._required)} were made up. To give real ones, "
            "define `context(seed)`."
        )
        self.notes = [note] if self._required else []

    def values(self, seed: int) -> dict[str, Any]:
        if seed not in self._values:
            self._values[seed] = {field.name: self._value(field, seed) for field in self._required}
        return dict(self._values[seed])

    def __call__(self, seed: int) -> Any:
        values = self.values(seed)
        if not is_model(self._schema):
            return _Mapping(values)
        if None in values.values() and hasattr(self._schema, "model_construct"):
            return self._schema.model_construct(**values)
        return self._schema(**values)

    def _value(self, field: Field, seed: int) -> Any:
        try:
            return field.make_up(f"context {seed}", self._profile)
        except Failure:  # Such as a connection. The graph may well run without it.
            return None


@dataclass(frozen=True)
class ThreadConfig:
    """A thread config is the scenario's own, over what a server and its client would put there."""

    deployment: Deployment | None
    profile: Profile
    own: Callable[[int], Any] | None
    context: DefaultContext | None = None
    preset: frozenset[str] = frozenset()
    """The keys that the graph brings, from `with_config`."""

    def __call__(self, seed: int) -> dict[str, Any]:
        config = dict(self.own(seed) if self.own else {})
        made_up = {f.name: f.make_up(f"context {seed}", self.profile) for f in self._missing}
        configurable = made_up | self._given(seed) | config.get("configurable", {})
        config["configurable"] = configurable | {"thread_id": str(configurable["thread_id"])}
        return config

    @property
    def notes(self) -> list[str]:
        note = (
            f"Values for the config's {listed(self._missing)} were made up. To give real ones, "
            "define `config(seed)`."
        )
        return [note] if self._missing else []

    def _given(self, seed: int) -> dict[str, Any]:
        thread = {"thread_id": uuid.UUID(int=Random(f"thread {seed}").getrandbits(128), version=4)}
        if not self.deployment:
            return thread
        # A server copies the context here, where apps that predate contexts look for it.
        context = self.context.values(seed) if self.context else {}
        return thread | _server_keys(self.deployment, seed) | context

    @functools.cached_property
    def _missing(self) -> list[Field]:
        """The keys that the app reads as `config["configurable"][key]`, and nobody gives."""
        if self.own:
            return []
        given = self._given(0).keys() | self.preset
        return [
            Field(name, str)
            for name, use in expectation_of_key("configurable").named_keys.items()
            if not (use.is_optional or name in given or name.startswith(_LANGGRAPH_KEYS))
        ]


def _server_keys(deployment: Deployment, seed: int) -> dict[str, Any]:
    user = seeded_id(f"user {seed}")
    keys: dict[str, Any] = {
        "graph_id": deployment.graph_id,
        "assistant_id": seeded_id(f"assistant {deployment.graph_id}"),
        # A server leaves it empty, unless it authenticates or a client gives one.
        "user_id": user if deployment.authenticates or files_with("user_id") else "",
    }
    if deployment.authenticates:
        keys |= {"langgraph_auth_user": User(user), "langgraph_auth_user_id": user}
    return keys


def run_config(thread: dict[str, Any], number: int, on_server: bool) -> dict[str, Any]:
    """A thread's config for one of its runs, with a new `run_id` wherever there is one.

    LangGraph takes a run that has the id of the one before for its resumption, and drops the input.
    """
    config, configurable = dict(thread), thread["configurable"]
    if on_server:
        configurable = config["configurable"] = configurable | {"run_id": ""}
        ids = {name: configurable[name] for name in _SERVER_IDS}
        config["metadata"] = _SERVER_METADATA | ids | thread.get("metadata", {})
        config["run_id"] = None
    parts = [part for part in ("configurable", "metadata") if "run_id" in config.get(part, ())]
    if parts or "run_id" in config:
        run_id = seeded_id(f"run {configurable['thread_id']}/{number}")
        config |= {part: {**config[part], "run_id": run_id} for part in parts}
        if "run_id" in config:
            config["run_id"] = uuid.UUID(run_id)
    return config


def stored_by_server(config: Mapping[str, Any]) -> dict[str, Any]:
    """What a server copies from a config into a checkpoint's metadata. A saver copies less."""
    configurable = {
        key: value
        for key, value in config["configurable"].items()
        if key not in ("checkpoint_ns", "checkpoint_id") and not key.startswith("__")
    }
    return {
        key: value
        for key, value in {**configurable, **config.get("metadata", {})}.items()
        if not key.startswith("langgraph_auth_") and _is_json(value)
    }


def _is_json(value: Any) -> bool:
    try:
        return isinstance(value, str) or bool(json.dumps(value))
    except (TypeError, ValueError):  # An object of `config(seed)`, which no client could send.
        return False
