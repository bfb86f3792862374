"""Describe a call in the same way when it is recorded and when it is replayed.

A replayed request differs from the recorded one in its history, its ids and often its host. So a
call is known by where it is made and what form of answer it wants, and not by what it says.
"""

import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any
from urllib.parse import urlsplit

from langchain_core.runnables.config import var_child_runnable_config

from ckptbench.model.digest import digest
from ckptbench.model.recording import Call
from ckptbench.support import threads
from ckptbench.support.masking import mask
from ckptbench.worker.stand_ins.providers import wire
from ckptbench.worker.stand_ins.providers.clients import reply_route
from ckptbench.worker.stand_ins.providers.transports import Request
from ckptbench.worker.stand_ins.turns import current_task

STREAMED = "streamed"
_MARK_LETTERS = 4  # Too few to give away what was digested.
_LONGEST_MARKED = 200
_FORMATS = ("response_format", "text", "output_format", "output_config", "format", "tool_choice")

_starters_task = ContextVar[tuple[str, Any]]("task of the thread's starter", default=("", ()))


class Questions:
    """Questions are the calls of one turn, each without its answer."""

    def __init__(self) -> None:
        self._siblings: dict[str, str] = {}
        """For each task, its place among those of its step. Its id differs from run to run."""

    def note_task(self) -> None:
        """Call it as a graph starts, since the tasks within see only this one's id."""
        task, path = _task()
        if path:
            self._siblings[task.rpartition("|")[2]] = ".".join(map(str, _numbers(path)))

    def of_request(self, request: Request) -> Call:
        url, body = urlsplit(mask(request.url)), json_in(request.body)
        name = f"{request.method} {url.hostname}"
        if route := reply_route(request):
            is_streamed = body.get("stream") or ":stream" in url.path
            wanted = sorted(_names([body.get(key) for key in _FORMATS]))
            tools = list(_names(body.get("tools")))
            form = [route, STREAMED if is_streamed else "whole", "tools" * bool(tools), *wanted]
            marks = _marks([body.get("model"), *tools])
            return self._call("model", name, " ".join(filter(None, form)), marks, wire.tokens(body))
        segments = url.path.strip("/").split("/")
        marks = _marks([url.hostname, *enumerate(segments), *url.query.split("&"), *_parts(body)])
        return self._call("http", name, f"{request.method} {'/*' * len(segments)}", marks)

    def of_mcp(self, method: str, parameters: Mapping[str, Any], server: str) -> Call:
        form = " ".join(filter(None, (method, parameters.get("name"))))
        marks = _marks([server, *_parts(parameters.get("arguments") or parameters)])
        return self._call("mcp", form, form, marks)

    def of_tool(self, name: str, arguments: Any) -> Call:
        named = arguments if isinstance(arguments, dict) else {"input": arguments}
        return self._call("tool", name, name, _marks(_parts(named)))

    def _call(
        self, kind: str, name: str, form: str, marks: tuple[str, ...], tokens: int = 0
    ) -> Call:
        self.note_task()
        # A bare number counts the graphs that one task has called.
        parts = _task()[0].split("|")
        lane = "/".join(part if part.isdigit() else self._siblings.get(part, "") for part in parts)
        return Call(kind, name, asking_node(), form, lane, marks, tokens=tokens)


def follow_threads() -> None:
    """A node's own threads and pools lose LangGraph's config, but their calls are the node's."""

    @contextlib.contextmanager
    def holding(task: tuple[str, Any]) -> Iterator[None]:
        _starters_task.set(task)
        yield

    threads.hand_over(lambda _: holding(_task()))


def asking_node() -> str:
    """With the nodes above it."""
    return "/".join(part.partition(":")[0] for part in _task()[0].split("|") if ":" in part)


def _task() -> tuple[str, Any]:
    """The caller's namespace, and its path among the tasks of its step."""
    config: Any = var_child_runnable_config.get() or {}
    path = config.get("metadata", {}).get("langgraph_path", ())
    return (task, path) if (task := current_task()) else _starters_task.get()


def json_in(body: bytes) -> dict[str, Any]:
    try:
        value = json.loads(body)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _numbers(path: Iterable[Any]) -> Iterator[int]:
    for part in path:
        if type(part) is int:
            yield part
        elif isinstance(part, tuple | list):
            yield from _numbers(part)


def _names(value: Any) -> Iterator[str]:
    """Those of the tools or schemas in a part of a request."""
    if isinstance(value, dict) and isinstance(name := value.get("name"), str):
        yield name
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _names(each)


def _parts(arguments: Mapping[str, Any]) -> Iterator[object]:
    """A text's length is among them, since rewording keeps that."""
    for name, value in arguments.items():
        yield name, len(value) if isinstance(value, str) else None
        if isinstance(value, str | int | float) and len(str(value)) <= _LONGEST_MARKED:
            yield mask(f"{name}={value}")


def _marks(parts: Iterable[object]) -> tuple[str, ...]:
    return tuple(sorted({digest(part)[:_MARK_LETTERS] for part in parts}))
