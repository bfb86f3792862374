"""Count an app's tool calls, and stand in for those that are refused or fail."""

import contextlib
import functools
import json
import re
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp

from ckptbench.worker import sandbox
from ckptbench.worker.imports import when_imported
from ckptbench.worker.stand_ins import turns
from ckptbench.worker.stand_ins.record import RECORD
from ckptbench.worker.stand_ins.replies.decision import call_key
from ckptbench.worker.stand_ins.tools import waiting
from ckptbench.worker.stand_ins.tools.results import ToolResult

_FAILURE_LETTERS = 300
_FAILURE = re.compile(
    r"^\W*(error|failed|could not|couldn't|unable to|invalid|unknown)\b|^\s*\[\]\s*$"
    r"|\b(not found|no (\w+ ){0,3}found|does not exist|no such|no (results|matches))\b",
    re.IGNORECASE,
)
_inside = ContextVar("inside a tool", default=False)
_stuck: set[str] = set()


def intercept(stand_in: bool) -> None:
    base: Any = BaseTool
    run, arun = base.run, base.arun

    @functools.wraps(run)
    def running(tool: Any, tool_input: Any, *args: Any, **options: Any) -> Any:
        real = functools.partial(run, tool, tool_input, *args, **options)
        call = _ToolRun(tool, tool_input, options.get("tool_call_id"), stand_in)
        with call.entered():
            if not call.guarded:
                return real()
            if call.may_run:
                with call.attempt():
                    call.outcome = [waiting.limited(real)]
        return call.result()

    @functools.wraps(arun)
    async def arunning(tool: Any, tool_input: Any, *args: Any, **options: Any) -> Any:
        real = functools.partial(arun, tool, tool_input, *args, **options)
        call = _ToolRun(tool, tool_input, options.get("tool_call_id"), stand_in)
        with call.entered():
            if not call.guarded:
                return await real()
            if call.may_run:
                with call.attempt():
                    call.outcome = [await waiting.limited_async(real)]
        return call.result()

    base.run, base.arun = running, arunning
    when_imported("langgraph.prebuilt.tool_node", _patch_tool_node)
    if stand_in and not sandbox.holds():
        _call_only_tool_objects()


def _call_only_tool_objects() -> None:
    """A node may pass a call to a plain function, where nothing could keep it from running."""
    base: Any = BaseTool
    construct, names = base.__init__, set()

    @functools.wraps(construct)
    def constructing(tool: Any, /, *args: Any, **fields: Any) -> None:
        construct(tool, *args, **fields)
        names.add(tool.name)

    base.__init__ = constructing
    # A tool that is named as a class is only a schema, with no code.
    RECORD.may_call = lambda name: name in names or name[0].isupper()


class _ToolRun:
    """A tool run is one call of a tool, with the rules for what becomes of its outcome."""

    def __init__(self, tool: Any, tool_input: Any, call_id: str | None, stand_in: bool) -> None:
        self._tool, self._input, self._id = tool, tool_input, call_id
        name = tool.name
        by_model = name in RECORD.invented
        # A tool that another tool uses is a part of that one.
        is_part = _inside.get() and call_id is None and not by_model
        is_users = not by_model and (call_id is not None or name in RECORD.scripted)
        if not is_part:
            RECORD.add_call(name)
        self.guarded = stand_in and not is_part and not is_users
        # Once a stand-in has replied, its words may be in any call that a node makes by hand.
        self._invented = by_model or RECORD.answered
        self.may_run = name not in _stuck and (sandbox.holds() or not self._invented)
        self.outcome: list[Any] = []

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        token = _inside.set(True)
        try:
            yield
        finally:
            _inside.reset(token)

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        failure = None
        with sandbox.watching() as refused:
            try:
                yield
            except GraphBubbleUp:
                raise
            except waiting.Stuck:
                _stuck.add(self._tool.name)
            except (Exception, SystemExit) as error:
                failure = error
        if refused:
            self.outcome = []
        elif failure and not self._invented:
            raise failure

    def result(self) -> Any:
        arguments = self._arguments()
        turn = turns.current()
        ordinal = turn.ordinals.pop(call_key(self._tool.name, arguments), None) if turn else None
        # Its quotes and brackets would hide the words of a short argument.
        words = json.dumps(arguments, default=str).replace('"', " ")
        result = ToolResult(self._tool, self._id, ordinal, words)
        match self.outcome:
            case [ToolMessage(status="error")] if self._invented:
                return result.invented()
            case [ToolMessage(content=str(text))] if self._invented and _is_failure(text):
                return result.invented()
            case [real]:
                return result.resized(real)
        return result.invented()

    def _arguments(self) -> dict[str, Any]:
        """Those that a model gives, without the state and runtime that LangGraph adds."""
        if not isinstance(self._input, dict):
            return {"input": self._input}
        offered = RECORD.parameters.get(self._tool.name, self._input)
        return {name: value for name, value in self._input.items() if name in offered}


def _is_failure(result: str) -> bool:
    """Many tools put into words that an invented id, path or query led nowhere."""
    return len(result) <= _FAILURE_LETTERS and _FAILURE.search(result) is not None


def _patch_tool_node(module: Any) -> None:
    """A node's tools are noted when it runs, since a package may build other graphs on import."""
    node = module.ToolNode
    construct = node.__init__

    @functools.wraps(construct)
    def constructing(self: Any, *args: Any, **options: Any) -> None:
        construct(self, *args, **options)
        RECORD.held.update(self.tools_by_name)

    def noting(invoke: Any) -> Any:
        @functools.wraps(invoke)
        def call(self: Any, *args: Any, **options: Any) -> Any:
            RECORD.add_tools(list(self.tools_by_name))
            return invoke(self, *args, **options)

        return call

    node.__init__ = constructing
    node.invoke, node.ainvoke = noting(node.invoke), noting(node.ainvoke)
