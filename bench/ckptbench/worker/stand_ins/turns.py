"""Where a call stands in its thread, told without ids, clocks or the order of parallel tasks."""

import functools
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from langchain_core.runnables.config import var_child_runnable_config

from ckptbench.worker.stand_ins import draws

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
    _sites: set[str] = field(default_factory=set)
    _steps: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    _calls: Counter[object] = field(default_factory=Counter)

    def following(self, number: int) -> "TurnState":
        return TurnState(self.seed, number, self.first, self.visits + Counter(self._sites))

    def place(self, subject: str, prompt: str) -> CallPlace:
        """The place of the call that is being made now."""
        config: Any = var_child_runnable_config.get() or {}
        metadata = config.get("metadata", {})
        task = metadata.get("langgraph_checkpoint_ns", "")
        nodes = [part.partition(":")[0] for part in task.split("|") if ":" in part]
        site = "/".join([*nodes, subject])
        sibling = sum(part for part in metadata.get("langgraph_path", ()) if type(part) is int)
        checkpoints = sorted(config.get("configurable", {}).get("checkpoint_map", {}).items())
        # Parallel subgraphs differ only in what they are asked. Dates, times and ids have
        # capitals or digits, so they are left out.
        words = sorted(word for word in set(prompt.split()) if word.isalpha() and word.islower())
        with _lock:
            self._sites.add(site)
            repeats = [self._step(site, graph, step) for graph, step in checkpoints] or [0]
            repeats[-1] += self._count((site, task)) // _BATCH
            identity = (self.seed, self.number, site, repeats, sibling, draws.number(words))
            key = f"{draws.number(identity):x}"
            key += f"/{self._count(key)}"
        return CallPlace(
            self.seed, site, self.first + self.visits[site], tuple(repeats), sibling, key
        )

    def _step(self, site: str, graph: str, checkpoint: str) -> int:
        steps = self._steps.setdefault((site, graph), [])
        if checkpoint not in steps:
            steps.append(checkpoint)
        return steps.index(checkpoint)

    def _count(self, key: object) -> int:
        self._calls[key] += 1
        return self._calls[key] - 1


_lock = threading.Lock()
_current = ContextVar[TurnState | None]("turn", default=None)
_threads: dict[int, TurnState] = {}  # By seed. The one that began a turn last comes last.


def begin_turn(seed: int, turn: int) -> None:
    """Call it before each turn, in the thread or task that will run it.

    Conversations that run at once need a seed each. Their turns may move between threads.
    """
    with _lock:
        last = _threads.pop(seed, None)
        goes_on = last is not None and last.number < turn
        _threads[seed] = last.following(turn) if last and goes_on else TurnState(seed, turn, turn)
        _current.set(_threads[seed])


def current() -> TurnState | None:
    """The turn of this context or, in a thread that has none or has outlived it, the latest."""
    with _lock:
        turn = _current.get()
        if turn and _threads.get(turn.seed) is turn:
            return turn
        return next(reversed(_threads.values()), None)


@functools.cache
def follow_into_threads() -> None:
    """LangGraph's executors copy the context. This gives the turn to an app's own threads too."""
    start, submit = threading.Thread.start, ThreadPoolExecutor.submit

    def start_in_turn(thread: Any) -> None:
        thread.run = functools.partial(_run_in, _current.get(), thread.run)
        start(thread)

    def submit_in_turn(pool: Any, work: Any, /, *args: Any, **kwargs: Any) -> Any:
        return submit(pool, _run_in, _current.get(), work, *args, **kwargs)

    threading.Thread.start = start_in_turn  # type: ignore[assignment]
    ThreadPoolExecutor.submit = submit_in_turn  # type: ignore[method-assign]


def _run_in(turn: TurnState | None, work: Any, /, *args: Any, **kwargs: Any) -> Any:
    _current.set(turn)
    return work(*args, **kwargs)
