"""Find the recorded answer to a call, and decide between it and a tool's own result."""

import contextlib
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from langchain_core.tools import ToolException
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from ckptbench.model.recording import Call
from ckptbench.support.threads import holding
from ckptbench.worker import sandbox
from ckptbench.worker.replay import plain_data
from ckptbench.worker.stand_ins.tools import waiting

_SAME_SIZE = 0.99


def place_of(call: Call) -> tuple[object, ...]:
    return call.kind, call.node, call.form, call.within


@dataclass
class Answers:
    """Answers are those calls of one recorded turn that have not been asked for yet."""

    calls: list[Call]
    is_reworded: bool = False

    def take(self, question: Call) -> Call | None:
        """The first of those that are most like it."""

        def likeness(call: Call) -> tuple[bool, int]:
            return call.lane == question.lane, len(set(call.marks) & set(question.marks))

        fitting = (call for call in self.calls if place_of(call) == place_of(question))
        if best := max(fitting, key=likeness, default=None):
            self.calls.remove(best)
        return best


enclosing_tool = ContextVar[tuple[Answers, int] | None]("replayed tool", default=None)
"""The recorded tool call that the caller is inside: where it is from, and its number."""


class ReplayedTool:
    """A tool call runs its tool, and gives the recorded result where the tool's own will not do."""

    def __init__(
        self,
        call: Call,
        answers: Answers,
        call_id: str | None,
        unavailable: set[tuple[object, ...]],
    ) -> None:
        self._call, self._answers, self._id = call, answers, call_id
        self._unavailable, self._key = unavailable, (call.form, call.marks)
        self._own: list[Any] = []

    def run(self, real: Callable[[], Any]) -> Any:
        with self._inside():
            if self._call.content is None:
                return real()
            if self._key not in self._unavailable:
                with self._attempt():
                    self._own.append(waiting.limited(real))
        return self._result()

    async def run_async(self, real: Callable[[], Awaitable[Any]]) -> Any:
        with self._inside():
            if self._call.content is None:
                return await real()
            if self._key not in self._unavailable:
                with self._attempt():
                    self._own.append(await waiting.limited_async(real))
        return self._result()

    def _inside(self) -> AbstractContextManager[None]:
        return holding(enclosing_tool, (self._answers, self._call.number))

    @contextlib.contextmanager
    def _attempt(self) -> Iterator[None]:
        error = None
        with sandbox.watching() as refused:
            try:
                yield
            except GraphBubbleUp:
                raise
            except waiting.Stuck:
                refused.append("its time")
            except Exception as raised:
                error = raised
        if refused:
            self._own.clear()
            self._unavailable.add(self._key)
        elif error and self._call.failure:
            raise error

    def _result(self) -> Any:
        if self._own and not self._is_cut_short(self._own[0]):
            return self._own[0]
        if self._call.failure:
            raise ToolException(self._call.content)
        return plain_data.loads(self._call.content or "", self._id)

    def _is_cut_short(self, own: Any) -> bool:
        """Reworded arguments may name nothing in the tool's own data."""
        if not self._answers.is_reworded or self._call.failure or isinstance(own, Command):
            return False
        with contextlib.suppress(plain_data.NotPlain):
            return len(plain_data.dumps(own, self._id)) < _SAME_SIZE * len(self._call.content or "")
        return False
