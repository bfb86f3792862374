"""Count an app's tool calls, and stand in for those that are refused or fail."""

import contextlib
import functools
import json
import re
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.runtime import get_runtime
from langgraph.types import Command

from ckptbench.support import threads
from ckptbench.worker import explain, sandbox
from ckptbench.worker.imports import when_imported
from ckptbench.worker.stand_ins.effects import Effect
from ckptbench.worker.stand_ins.installation import StandIns
from ckptbench.worker.stand_ins.tool_log import ToolTrials, running
from ckptbench.worker.stand_ins.tools import waiting
from ckptbench.worker.stand_ins.tools.results import ToolResult
from ckptbench.worker.stand_ins.turns import call_key

_FAILURE_LETTERS = 300
_FAILURE = re.compile(
    r"^\W*(error|failed|could not|couldn't|unable to|invalid|unknown)\b|^\s*\[\]\s*$"
    r"|\b(not found|no (\w+ ){0,3}found|does not exist|no such|no (results|matches))\b",
    re.IGNORECASE,
)


def intercept(stand_ins: StandIns, may_stand_in: bool) -> None:
    base: Any = BaseTool
    run, arun = base.run, base.arun

    @functools.wraps(run)
    def call(tool: Any, tool_input: Any, *args: Any, **options: Any) -> Any:
        real = functools.partial(run, tool, tool_input, *args, **options)
        this = _ToolRun(stand_ins, tool, tool_input, options, may_stand_in)
        with this.entered():
            if not this.trials:
                return real()
            if tool.name not in stand_ins.tools.stuck:
                with this.attempt():
                    this.outcome = [waiting.limited(real)]
        return this.result(this.trials)

    @functools.wraps(arun)
    async def await_call(tool: Any, tool_input: Any, *args: Any, **options: Any) -> Any:
        real = functools.partial(arun, tool, tool_input, *args, **options)
        this = _ToolRun(stand_ins, tool, tool_input, options, may_stand_in)
        with this.entered():
            if not this.trials:
                return await real()
            if tool.name not in stand_ins.tools.stuck:
                with this.attempt():
                    this.outcome = [await waiting.limited_async(real)]
        return this.result(this.trials)

    base.run, base.arun = call, await_call
    threads.carry(running)
    when_imported("langgraph.prebuilt.tool_node", functools.partial(_patch_tool_node, stand_ins))


class _ToolRun:
    """A tool run is one call of a tool, with the rules for what becomes of its outcome."""

    def __init__(
        self,
        stand_ins: StandIns,
        tool: Any,
        tool_input: Any,
        options: dict[str, Any],
        may_stand_in: bool,
    ) -> None:
        self._stand_ins, self._tool, self._input = stand_ins, tool, tool_input
        self._id, log = options.get("tool_call_id"), stand_ins.tools
        by_model = tool.name in log.invented
        # A tool that another tool uses is a part of that one.
        is_part = running.get() and self._id is None and not by_model
        is_users = not by_model and (self._id is not None or tool.name in log.scripted)
        if not is_part:
            stand_ins.tally.add_call(tool.name)
        # Once a stand-in has replied, its words may be in any call that a node makes by hand.
        self._invented = by_model or stand_ins.has_replied
        self.trials: ToolTrials | None = None
        """None where the tool's own outcome counts, whatever it is."""
        if may_stand_in and not is_part and not is_users:
            self.trials = log.trials_of(tool, [tool_input, options.get("config"), _runtime()])
            self.trials.had_made_up_arguments |= by_model
        self.outcome: list[Any] = []
        self._refused: list[str] = []
        self._failure: BaseException | None = None

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        try:
            with threads.holding(running, (*running.get(), self.trials)):
                yield
        except ParentCommand:
            if self.trials:
                self.trials.seen.add(Effect.COMMAND)
            raise
        except Exception as error:
            # The app may well catch this, so it is noted here.
            self._stand_ins.tools.needs_async |= self._needs_async(error)
            raise

    @contextlib.contextmanager
    def attempt(self) -> Iterator[None]:
        with sandbox.watching() as self._refused:
            try:
                yield
            except GraphBubbleUp:
                raise
            except waiting.Stuck:
                self._stand_ins.tools.stuck.add(self._tool.name)
            except (Exception, SystemExit) as error:
                self._failure = error
        error_counts = not self._invented or self._needs_async(self._failure)
        if self._failure and not self._refused and error_counts:
            raise self._failure

    def result(self, trials: ToolTrials) -> Any:
        arguments = self._arguments()
        turn = self._stand_ins.turn()
        ordinal = turn.ordinals.pop(call_key(self._tool.name, arguments), None) if turn else None
        # Its quotes and brackets would hide the words of a short argument.
        words = json.dumps(arguments, default=str).replace('"', " ")
        result = ToolResult(self._stand_ins, self._tool, self._id, ordinal, words)
        if any(map(_is_command, self.outcome)):
            trials.seen.add(Effect.COMMAND)
        self._note_reply(trials, arguments)
        if not (reason := self._reason_to_stand_in()):
            (real,) = self.outcome
            trials.gave_long_result |= len(str(getattr(real, "content", real))) > _FAILURE_LETTERS
            return result.resized(real)
        if not trials.stood_in:
            trials.stood_in, trials.was_refused = reason, bool(self._refused)
        return result.invented(reason)

    def _note_reply(self, trials: ToolTrials, arguments: dict[str, Any]) -> None:
        real = self._failure or next(iter(self.outcome), "")
        reply = "" if _is_command(real) else str(getattr(real, "content", real))[:_FAILURE_LETTERS]
        trials.said = f"{reply}\n{self._tool.description}"
        for value in arguments.values():
            reply = reply.replace(value, "") if isinstance(value, str) else reply
        trials.complaint = " ".join(reply.split()[:3])

    def _reason_to_stand_in(self) -> str:
        if self._refused:
            return f"was refused {self._refused[0]}"
        if self._failure:
            return f"raised {type(self._failure).__name__} on made-up arguments"
        match self.outcome:
            case []:
                return f"took over {waiting.LIMIT_SECONDS:g} seconds"
            case [ToolMessage() as message] if self._invented and _is_failure(message):
                return "answered made-up arguments with an error"
        return ""

    def _needs_async(self, error: BaseException | None) -> bool:
        # A subclass must define `_run`, so one that is only async makes it raise.
        is_stub = isinstance(error, NotImplementedError) and (
            getattr(self._tool, "coroutine", type(self._tool)._arun is not BaseTool._arun)
        )
        return bool(is_stub or (error and explain.needs_async(error)))

    def _arguments(self) -> dict[str, Any]:
        """Those that a model gives, without the state and runtime that LangGraph adds."""
        if not isinstance(self._input, dict):
            return {"input": self._input}
        offered = self._stand_ins.tools.invented.get(self._tool.name, self._input)
        return {name: value for name, value in self._input.items() if name in offered}


def _runtime() -> Any:
    with contextlib.suppress(RuntimeError, KeyError):  # No graph is running.
        return get_runtime()


def _is_command(result: Any) -> bool:
    parts = result if isinstance(result, list | tuple) else [result]
    return any(isinstance(part, Command) for part in parts)


def _is_failure(message: ToolMessage) -> bool:
    """Many tools put into words that an invented id, path or query led nowhere."""
    text = str(message.text)
    says_so = len(text) <= _FAILURE_LETTERS and _FAILURE.search(text) is not None
    return message.status == "error" or says_so


def _patch_tool_node(stand_ins: StandIns, module: Any) -> None:
    """A node's tools are noted when it runs, since a package may build other graphs on import."""
    node = module.ToolNode
    construct = node.__init__

    @functools.wraps(construct)
    def constructing(self: Any, *args: Any, **options: Any) -> None:
        construct(self, *args, **options)
        stand_ins.tools.held.update(self.tools_by_name)

    def noting(invoke: Any) -> Any:
        @functools.wraps(invoke)
        def call(self: Any, *args: Any, **options: Any) -> Any:
            stand_ins.tally.add_tools(self.tools_by_name)
            return invoke(self, *args, **options)

        return call

    node.__init__ = constructing
    node.invoke, node.ainvoke = noting(node.invoke), noting(node.ainvoke)
