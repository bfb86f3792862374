"""What is known of an app's tools, and which of them left their work undone."""

import functools
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from ckptbench.model.finding import Finding
from ckptbench.worker.stand_ins.effects import Effect, effects_of

_ARGUMENTS = (
    "Replay real turns: see `ckptbench record`. Or give real values for its arguments under "
    "[choices] in a `--profile`."
)
_NETWORK = "Replay real turns: see `ckptbench record`. Or pass --allow-network to run it for real."


@dataclass
class ToolTrials:
    """Tool trials are the calls of one tool for which a stand-in was ready."""

    name: str
    possible: Callable[[], set[Effect]]
    """What it can do, which is found out when first asked."""
    seen: set[Effect] = field(default_factory=set)
    """What its calls were seen to do."""
    stood_in: str = ""
    """Why a result was first made up, if one was."""
    was_refused: bool = False
    had_made_up_arguments: bool = False
    gave_long_result: bool = False
    """Whether a call gave more than a tool says when it turns its arguments down."""
    said: str = ""
    """Its description, and the start of its last reply."""
    complaint: str = ""
    """How that reply began, without the arguments that it quoted."""

    def skipped(self) -> Iterator[tuple[Effect, Finding]]:
        if not (self.stood_in or self.had_made_up_arguments):
            return
        if not (effects := self.possible() | self.seen):
            return
        effect = next(each for each in Effect if each in effects)
        tool = f"The tool `{self.name}` can {effect}"
        if self.stood_in:
            evidence = f"{tool}, but it {self.stood_in}, so made-up text took its place."
            remedy = _NETWORK if self.was_refused else _ARGUMENTS
            yield effect, Finding("tool", self.name, evidence, remedy)
        elif effect not in self.seen and (
            effect is Effect.GRAPH or (effect is Effect.COMMAND and not self.gave_long_result)
        ):
            # It may have turned the arguments down in words of its own, which passed for a result.
            evidence = f"{tool}, but never did with the arguments that were made up for it."
            yield effect, Finding("tool", self.name, evidence, _ARGUMENTS)


running = ContextVar[tuple[ToolTrials | None, ...]]("running tools", default=())
"""The tools that the caller is inside, outermost first. None is one that gets no stand-in."""


class ToolLog:
    """A tool log is what stand-in models and tools tell one another, and the host."""

    def __init__(self) -> None:
        self.held: set[str] = set()
        """The tools that a ToolNode runs."""
        self.invented: dict[str, set[str]] = {}
        """The tools that a stand-in has called, with the arguments that a model may give."""
        self.scripted: set[str] = set()
        """The tools that a script, or the app's own offline model, has called."""
        self.stuck: set[str] = set()
        """The tools that ran out of time, and are not tried again."""
        self.needs_async = False
        """Whether the sync API has met a tool that only the async one can run."""
        self._trials: dict[tuple[str, object], ToolTrials] = {}
        self._possible: dict[tuple[str, object], Callable[[], set[Effect]]] = {}

    def trials_of(self, tool: Any, given: list[Any]) -> ToolTrials:
        """A factory makes its tools anew for each run, and two agents may share a tool's name."""
        function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
        key = (tool.name, getattr(function, "__code__", type(tool)))
        find = functools.cache(functools.partial(effects_of, [tool, *given]))
        possible = self._possible.setdefault(key, find)
        return self._trials.setdefault(key, ToolTrials(tool.name, possible))

    def writes_state(self, name: str) -> bool:
        """Whether a tool that has been called can do so."""
        found = (find() for (tool, _), find in list(self._possible.items()) if tool == name)
        return any(Effect.STATE in effects for effects in found)

    def drain(self) -> list[ToolTrials]:
        """Those since the last call, which are then forgotten."""
        trials, self._trials = self._trials, {}
        return list(trials.values())

    def graph_started(self) -> None:
        """Call it in the context in which any graph's run begins."""
        for trials in filter(None, running.get()):
            trials.seen.add(Effect.GRAPH)

    def skipped(self) -> list[Finding]:
        """The tools so far that would have stored more than their text, the weightiest first."""
        found = sorted({pair for each in list(self._trials.values()) for pair in each.skipped()})
        return [finding for effect in Effect for its, finding in found if its is effect]
