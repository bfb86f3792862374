"""Where a call stands in its thread, told without ids, clocks or the order of parallel tasks."""

import json
import threading
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config

from ckptbench.worker.stand_ins import draws
from ckptbench.worker.stand_ins.earlier_calls import EarlierCalls

# Calls from one task may be a batch in any order, or a loop. Past this many they count as a loop.
_BATCH = 8


@dataclass(frozen=True)
class CallPlace:
    """A call place identifies one call of a model or tool, alike in every run of a thread."""

    seed: int
    site: str
    """The nodes that lead to the call, and what it asks for."""
    visit: int
    """How many earlier turns reached the site. Choices cycle over this."""
    repeats: tuple[int, ...]
    """How often each enclosing graph, from the root inwards, came back to the site this turn."""
    sibling: int
    """Which of one step's parallel tasks makes the call."""
    key: str
    """Seeds the call's text and ids."""
    ordinal: int
    """Which of its task's calls at the site it is, from 1."""


@dataclass
class TurnState:
    """A turn state holds what the calls in one turn of one thread have reached so far."""

    seed: int
    number: int
    first: int = 0
    """The thread's first turn in this process."""
    visits: Counter[str] = field(default_factory=Counter)
    """For each site, how many of the turns from `first` on, before this one, reached it."""
    ordinals: dict[str, int] = field(default_factory=dict)
    """For each invented call that has not run, how many calls of its tool came before it."""
    earlier: dict[str, EarlierCalls] = field(default_factory=dict)
    """By the namespace of the agent that made them. Only the root's outlast the turn."""
    _sites: set[str] = field(default_factory=set)
    _steps: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    _calls: Counter[object] = field(default_factory=Counter)

    def following(self, number: int) -> "TurnState":
        visits, earlier = self.visits + Counter(self._sites), self.earlier.get("", EarlierCalls())
        return TurnState(self.seed, number, self.first, visits, earlier={"": earlier})

    def earlier_calls(self) -> EarlierCalls:
        """Those of the agent that is making a call now."""
        return self.earlier.setdefault(current_task().rpartition("|")[0], EarlierCalls())

    def place(self, subject: str, prompt: str) -> CallPlace:
        """The place of the call that is being made now."""
        config: Any = var_child_runnable_config.get() or {}
        metadata = config.get("metadata", {})
        task = current_task()
        site = "/".join([*current_nodes(), subject])
        sibling = sum(part for part in metadata.get("langgraph_path", ()) if type(part) is int)
        checkpoints = sorted(config.get("configurable", {}).get("checkpoint_map", {}).items())
        # Parallel subgraphs differ only in what they are asked. Dates, times and ids have
        # capitals or digits, so they are left out.
        words = sorted(word for word in set(prompt.split()) if word.isalpha() and word.islower())
        with _lock:
            self._sites.add(site)
            repeats = [self._step(site, graph, step) for graph, step in checkpoints] or [0]
            repeats[-1] += (before := self._count((site, task))) // _BATCH
            identity = (self.seed, self.number, site, repeats, sibling, draws.number(words))
            key = f"{draws.number(identity):x}"
            key += f"/{self._count(key)}"
        visit = self.first + self.visits[site]
        return CallPlace(self.seed, site, visit, tuple(repeats), sibling, key, before + 1)

    def _step(self, site: str, graph: str, checkpoint: str) -> int:
        steps = self._steps.setdefault((site, graph), [])
        if checkpoint not in steps:
            steps.append(checkpoint)
        return steps.index(checkpoint)

    def _count(self, key: object) -> int:
        self._calls[key] += 1
        return self._calls[key] - 1


_lock = threading.Lock()


def current_task() -> str:
    """The namespace of the task that the caller is in, which has the ids of the tasks above it."""
    config: Any = var_child_runnable_config.get() or {}
    # A runnable that is called with metadata of its own loses LangGraph's.
    task = config.get("metadata", {}).get("langgraph_checkpoint_ns")
    return str(task or config.get("configurable", {}).get("checkpoint_ns", ""))


def current_nodes() -> list[str]:
    """The node that the caller is in, after those that lead to it."""
    return [part.partition(":")[0] for part in current_task().split("|") if ":" in part]


def current_agent() -> tuple[str, list[str]]:
    """The graph that the caller is in, and its names there: its agent's, and then its node's."""
    config: Any = var_child_runnable_config.get() or {}
    nodes, name = current_nodes(), config.get("metadata", {}).get("lc_agent_name")
    return "|".join(nodes[:-1]), [name, *nodes[-1:]] if name else nodes[-1:]


def call_key(name: str, arguments: dict[str, Any]) -> str:
    return f"{name} {json.dumps(arguments, sort_keys=True, default=str)}"
