"""The config of a thread."""

import functools
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

from ckptbench.model.profile import Profile
from ckptbench.model.source import Deployment
from ckptbench.worker.app.contexts import DefaultContext
from ckptbench.worker.app.expectations import expectation_of_key
from ckptbench.worker.app.fields import Field, listed
from ckptbench.worker.app.syntax import files_with
from ckptbench.worker.stand_ins.messages import seeded_id

_LANGGRAPH_KEYS = ("checkpoint", "run_id", "__")
"""How the keys begin that steer LangGraph itself."""


class User(dict[str, Any]):
    """A user is the caller whom a server has authenticated, read by key or by attribute."""

    def __init__(self, identity: str) -> None:
        super().__init__(
            identity=identity, display_name=identity, is_authenticated=True, permissions=[]
        )
        vars(self).update(self)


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
        "user_id": user,
    }
    # Each checkpoint stores the config's keys, so one that the app never names would add bytes.
    keys = {name: keys[name] for name in keys if files_with(name)}
    if deployment.authenticates:
        keys |= {"langgraph_auth_user": User(user), "langgraph_auth_user_id": user}
    return keys
