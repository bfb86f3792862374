"""Keep each answer that an app gets from outside, while it really runs."""

import base64
import contextlib
import functools
import itertools
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from langgraph.errors import GraphBubbleUp

from ckptbench.model.recording import Call
from ckptbench.support import masking, threads
from ckptbench.support.threads import holding
from ckptbench.worker.imports import when_imported
from ckptbench.worker.replay import hooks, plain_data
from ckptbench.worker.replay.questions import Questions, follow_threads
from ckptbench.worker.replay.secrets import Secrets
from ckptbench.worker.stand_ins.providers import transports
from ckptbench.worker.stand_ins.providers.transports import Keep, Request, Response

_RETRIED = (0, 408, 409, 429, *range(500, 600))
"""The statuses after which a provider's client tries again. 0 is no response."""

_tools = ContextVar[tuple["_ToolCall", ...]]("recorded tools", default=())
"""Those that the caller is inside, outermost first."""
_unrecorded = ContextVar("unrecorded", default=False)


class CallRecorder:
    """A call recorder gathers calls from every thread, in the order in which they began."""

    def __init__(self, secrets: Secrets) -> None:
        """Make it before the app is imported."""
        self._secrets, self._lock = secrets, threading.Lock()
        self._begin()
        threads.carry(_tools)
        follow_threads()
        transports.intercept(self._http)
        hooks.around_tools(self._tool)
        hooks.around_mcp(self)
        when_imported("tiktoken.load", _leave_out_tables)

    def _begin(self) -> None:
        self._questions, self._numbers = Questions(), itertools.count(1)
        self._calls: list[Call | None] = []
        self._failed: dict[tuple[str, str, bytes], int] = {}

    def drain(self) -> tuple[Call, ...]:
        """Those that were answered since the last time."""
        with self._lock:
            calls = self._calls
            self._begin()
        return tuple(filter(None, calls))

    def graph_started(self) -> None:
        self._questions.note_task()
        for tool in _tools.get():
            tool.ran_graph = True

    def _reserve(self, question: Call) -> tuple[int, Callable[..., None]]:
        """Its place in the turn, and a function that takes the fields of its answer."""
        within = _tools.get()[-1].number if _tools.get() else 0
        with self._lock:
            calls, place = self._calls, len(self._calls)
            calls.append(None)

        def answer(**fields: Any) -> None:
            calls[place] = replace(question, within=within, **fields)

        return place, answer

    def _http(self, request: Request) -> Keep | None:
        self._secrets.learn_request(request)
        if _unrecorded.get():
            return None
        question = self._questions.of_request(request)
        place, answer = self._reserve(question)
        attempt, failed = (question.node, question.lane, request.body), self._failed
        if attempt in failed:  # Its replay would only make the client wait again, on every lap.
            self._calls[failed.pop(attempt)] = None

        def keep(response: Response) -> None:
            self._secrets.learn_response(response)
            try:
                content, is_base64 = response.content.decode(), False
            except UnicodeError:
                content, is_base64 = base64.b64encode(response.content).decode(), True
            fields = {"status": response.status, "headers": response.headers}
            answer(**fields, failure=response.failure, content=content, is_base64=is_base64)
            if question.kind == "model" and response.status in _RETRIED:
                failed[attempt] = place

        return keep

    def _tool(self, name: str, given: Any, call_id: str | None) -> "_ToolCall":
        _, answer = self._reserve(self._questions.of_tool(name, given))
        return _ToolCall(next(self._numbers), call_id, answer)

    @contextlib.asynccontextmanager
    async def connect(self, real: Callable[[], Any], settings: Any) -> AsyncIterator[Any]:
        masking.remember_variables(getattr(settings, "env", None) or {})
        masking.remember_within(" ".join(getattr(settings, "args", [str(settings)])))
        stack = contextlib.AsyncExitStack()
        # A transport's tasks inherit this. Its streams never end, and `request` sees it all.
        with holding(_unrecorded, True):
            streams = await stack.enter_async_context(real())
        try:
            yield streams
        finally:
            with holding(_unrecorded, True):
                await stack.aclose()

    async def request(
        self, real: Callable[[], Awaitable[Any]], sent: dict[str, Any], server: str, result: Any
    ) -> Any:
        question = self._questions.of_mcp(sent["method"], sent.get("params", {}), server)
        _, answer = self._reserve(question)
        try:
            given = await real()
        except Exception as error:
            answer(failure="error", content=str(error))
            raise
        answer(content=given.model_dump_json(by_alias=True, exclude_unset=True))
        return given


class _ToolCall:
    """A tool call keeps its result, for a replay in which the tool cannot give it."""

    def __init__(self, number: int, call_id: str | None, answer: Callable[..., None]) -> None:
        self.number, self._id = number, call_id
        self._answer = functools.partial(answer, number=number)
        self.ran_graph = False

    def run(self, real: Callable[[], Any]) -> Any:
        with self._running():
            return self._kept(real())

    async def run_async(self, real: Callable[[], Awaitable[Any]]) -> Any:
        with self._running():
            return self._kept(await real())

    @contextlib.contextmanager
    def _running(self) -> Iterator[None]:
        self._answer()
        try:
            with holding(_tools, (*_tools.get(), self)):
                yield
        except Exception as error:
            if not (self.ran_graph or isinstance(error, GraphBubbleUp)):
                self._answer(failure="error", content=str(error))
            raise

    def _kept(self, result: Any) -> Any:
        if not self.ran_graph:  # Its result alone would leave out what the graph stores.
            with contextlib.suppress(plain_data.NotPlain):
                self._answer(content=plain_data.dumps(result, self._id))
        return result


def _leave_out_tables(module: Any) -> None:
    """They take megabytes, and a replay has a tokenizer of its own."""
    module.read_file = holding(_unrecorded, True)(module.read_file)
