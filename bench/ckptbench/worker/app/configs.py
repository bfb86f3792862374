"""The config and the context that a thread's runs are given."""

import functools
import importlib.metadata
import json
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from ckptbench.model.source import Deployment
from ckptbench.support.errors import Failure
from ckptbench.worker import explain
from ckptbench.worker.app.fields import Field, given_fields, is_model, made_up_notes
from ckptbench.worker.stand_ins import StandIns
from ckptbench.worker.stand_ins.messages import seeded_id
from ckptbench.worker.stand_ins.values.choices import keys_given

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

    def __init__(self, schema: Any, stand_ins: StandIns) -> None:
        self._schema, self._stand_ins = schema, stand_ins
        self._values: dict[tuple[int, object], dict[str, Any]] = {}
        self.notes = made_up_notes("context", self._fields(), "context(seed)")

    def _fields(self) -> list[Field]:
        return given_fields(self._schema, keys_given(self._stand_ins.profile, "context"))

    def values(self, seed: int) -> dict[str, Any]:
        if (key := (seed, self._stand_ins.profile.choices)) not in self._values:
            self._values[key] = {field.name: self._value(field, seed) for field in self._fields()}
        return dict(self._values[key])

    def __call__(self, seed: int) -> Any:
        values = self.values(seed)
        if not is_model(self._schema):
            return _Mapping(values)
        if None in values.values() and hasattr(self._schema, "model_construct"):
            return self._schema.model_construct(**values)
        return self._schema(**values)

    def _value(self, field: Field, seed: int) -> Any:
        try:
            return field.make_up("context", f"context {seed}", self._stand_ins.profile)
        except Failure:  # Such as a connection. The graph may well run without it.
            return None


@dataclass(frozen=True)
class ThreadConfig:
    """A thread config is the scenario's own, over what a server and its client would put there."""

    deployment: Deployment | None
    stand_ins: StandIns
    own: Callable[[int], Any] | None
    context: DefaultContext | None = None

    def __call__(self, seed: int) -> dict[str, Any]:
        config = dict(self.own(seed) if self.own else {})
        profile = self.stand_ins.profile
        made_up = {f.name: f.make_up("config", f"context {seed}", profile) for f in self._missing}
        configurable = made_up | self._given(seed) | config.get("configurable", {})
        config["configurable"] = configurable | {"thread_id": str(configurable["thread_id"])}
        return config

    @property
    def notes(self) -> list[str]:
        return made_up_notes("config", self._missing, "config(seed)")

    def _given(self, seed: int) -> dict[str, Any]:
        thread = {"thread_id": uuid.UUID(int=Random(f"thread {seed}").getrandbits(128), version=4)}
        if not self.deployment:
            return thread
        # A server copies the context here, where apps that predate contexts look for it.
        context = self.context.values(seed) if self.context else {}
        return thread | _server_keys(self.deployment, seed) | context

    @property
    def _missing(self) -> list[Field]:
        """The keys that the profile's choices name, and nobody gives."""
        keys = [] if self.own else keys_given(self.stand_ins.profile, "config")
        given = self._given(0).keys() if keys else ()
        return [Field(key, Any) for key in keys if key not in given]


@functools.cache
def _names_user_id() -> bool:
    """Whether any of the app's imported files does."""
    return any(b"user_id" in Path(file).read_bytes() for file in explain.users_modules())


def _server_keys(deployment: Deployment, seed: int) -> dict[str, Any]:
    user = seeded_id(f"user {seed}")
    keys: dict[str, Any] = {
        "graph_id": deployment.graph_id,
        "assistant_id": seeded_id(f"assistant {deployment.graph_id}"),
        # A server leaves it empty, unless it authenticates or a client gives one.
        "user_id": user if deployment.authenticates or _names_user_id() else "",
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
