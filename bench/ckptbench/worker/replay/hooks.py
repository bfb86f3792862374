"""Come between an app and its tools, and between it and its MCP servers."""

import contextlib
import functools
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, Protocol

from langchain_core.tools import BaseTool

from ckptbench.worker.imports import when_imported

_MCP_TRANSPORTS = {
    "stdio": ("stdio_client",),
    "sse": ("sse_client",),
    "streamable_http": ("streamable_http_client", "streamablehttp_client"),
    "websocket": ("websocket_client",),
}


class ToolCall(Protocol):
    """A tool call decides whether its tool is run, and what comes of it."""

    def run(self, real: Callable[[], Any]) -> Any: ...

    async def run_async(self, real: Callable[[], Awaitable[Any]]) -> Any: ...


def around_tools(begin: Callable[[str, Any, str | None], ToolCall]) -> None:
    """`begin` takes the tool's name, its input, and the id of the model's call."""
    base: Any = BaseTool
    run, arun = base.run, base.arun

    @functools.wraps(run)
    def call(tool: Any, given: Any, *args: Any, **options: Any) -> Any:
        real = functools.partial(run, tool, given, *args, **options)
        return begin(tool.name, given, options.get("tool_call_id")).run(real)

    @functools.wraps(arun)
    async def await_call(tool: Any, given: Any, *args: Any, **options: Any) -> Any:
        real = functools.partial(arun, tool, given, *args, **options)
        return await begin(tool.name, given, options.get("tool_call_id")).run_async(real)

    base.run, base.arun = call, await_call


class McpHandler(Protocol):
    """An MCP handler takes the place of a client's transports and of its requests."""

    def connect(
        self, real: Callable[[], Any], settings: Any
    ) -> contextlib.AbstractAsyncContextManager[Any]:
        """Gives a pair of streams. `settings` are the server's parameters, or its URL."""

    async def request(
        self, real: Callable[[], Awaitable[Any]], sent: dict[str, Any], server: str, result: Any
    ) -> Any:
        """`result` is the class of the answer."""


def around_mcp(handler: McpHandler) -> None:
    servers: dict[int, str] = {}  # By the stream that a session writes to.

    def patch_session(module: Any) -> None:
        send = module.ClientSession.send_request

        async def send_request(session: Any, request: Any, *args: Any, **options: Any) -> Any:
            real = functools.partial(send, session, request, *args, **options)
            sent = request.model_dump(by_alias=True, mode="json", exclude_none=True)
            server = servers.get(id(getattr(session, "_write_stream", None)), "")
            result = args[0] if args else options["result_type"]
            return await handler.request(real, sent, server, result)

        module.ClientSession.send_request = send_request

    def replaced(transport: Any) -> Any:
        @contextlib.asynccontextmanager
        async def connect(*args: Any, **options: Any) -> AsyncIterator[Any]:
            settings = args[0] if args else options.get("server") or options.get("url")
            async with handler.connect(lambda: transport(*args, **options), settings) as streams:
                # The last part of a path or an address is the same on another machine.
                words = getattr(settings, "args", None) or [getattr(settings, "command", settings)]
                names = (str(word).partition("?")[0].rpartition("/")[2] for word in words)
                servers[id(streams[1])] = " ".join(names)
                has_session_id = len(streams) == 2 and transport.__name__.startswith("streamable")
                yield (*streams, lambda: None) if has_session_id else streams

        return connect

    def patch_transports(names: tuple[str, ...], module: Any) -> None:
        for name in (name for name in names if hasattr(module, name)):
            old = getattr(module, name)
            new = replaced(old)
            # A library that was loaded beforehand has it under its own name.
            for other in list(sys.modules.values()):
                if getattr(other, "__dict__", {}).get(name) is old:
                    setattr(other, name, new)

    when_imported("mcp.client.session", patch_session)
    for module, names in _MCP_TRANSPORTS.items():
        when_imported(f"mcp.client.{module}", functools.partial(patch_transports, names))
