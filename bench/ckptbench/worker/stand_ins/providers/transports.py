"""Put handlers between an app and the network, in each common HTTP client.

They sit at the lowest level that still has a whole request: the transports of httpx, the pools of
urllib3 (for requests and botocore), http.client (for urllib), and the sessions of aiohttp.
"""

import asyncio
import contextlib
import functools
import gzip
import http.client
import io
import json
import types
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

from ckptbench.support.threads import holding
from ckptbench.worker.imports import when_imported
from ckptbench.worker.sandbox import scopes
from ckptbench.worker.stand_ins import model_time

Headers = tuple[tuple[str, str], ...]
_FRAMING = ("content-length", "content-encoding", "transfer-encoding")
_LARGEST_BYTES = 50_000_000  # A download past this, such as a model's weights, is not kept.


class Request(NamedTuple):
    """A request is an HTTP request in any client. A body that is a file or a form is left out."""

    method: str
    url: str
    headers: Headers
    body: bytes


class Response(NamedTuple):
    """A response is whole and uncompressed, even if it came as a stream."""

    status: int
    headers: Headers
    content: bytes
    is_reply: bool = False
    """Whether it is a model's, and so takes a model's time."""
    failure: str = ""
    """`timeout` or `connection`, where `content` is the message of the client's exception."""


Keep = Callable[[Response], None]
Handler = Callable[[Request], Response | Keep | None]
"""Gives the response, or a function that is to be given the real one, or else None."""

_handlers: list[Handler] = []
_sending = ContextVar("sending", default=False)
"""One client may be built on another, or call itself to retry."""


def intercept(handler: Handler) -> None:
    """It is asked before the handlers that are there already."""
    if not _handlers:
        when_imported("httpx", _patch_httpx)
        when_imported("httpx2", _patch_httpx)
        when_imported("urllib3", _patch_urllib3)
        when_imported("aiohttp", _patch_aiohttp)
        _patch_http_client()
    _handlers.insert(0, handler)


@contextlib.contextmanager
def _handled(request: Request) -> Iterator[Response | Keep | None]:
    is_apps = not _sending.get() and scopes.current() is not scopes.SAVER
    outcome = next(filter(None, (ask(request) for ask in _handlers)), None) if is_apps else None
    try:
        with holding(_sending, True):
            yield outcome
    except Exception as error:
        if callable(outcome):
            failure = "timeout" if "timeout" in repr(error).lower() else "connection"
            outcome(Response(0, (), str(error).encode(errors="replace"), failure=failure))
        raise


def _exchange(
    request: Request,
    send: Callable[[], Any],
    read: Callable[[Any], Response],
    build: Callable[[Response], Any],
) -> Any:
    """`send` gives the client's own kind of response, which the other two convert."""
    with _handled(request) as outcome:
        if isinstance(outcome, Response):
            response = outcome
        else:
            real = send()
            if outcome is None or _is_too_large(real):
                return real
            outcome(response := read(real))
    if response.is_reply:
        model_time.block()
    return build(response)


async def _exchange_async(
    request: Request,
    send: Callable[[], Awaitable[Any]],
    read: Callable[[Any], Awaitable[Response]],
    build: Callable[[Response], Awaitable[Any]],
) -> Any:
    with _handled(request) as outcome:
        if isinstance(outcome, Response):
            response = outcome
        else:
            real = await send()
            if outcome is None or _is_too_large(real):
                return real
            outcome(response := await read(real))
    if response.is_reply:
        await model_time.wait_async()
    return await build(response)


def _is_too_large(real: Any) -> bool:
    length = real.headers.get("content-length", "")
    return bool(length.isdigit() and int(length) > _LARGEST_BYTES)


def _pairs(pairs: Iterable[tuple[Any, Any]]) -> Headers:
    def text(value: Any) -> str:
        return value.decode("latin-1") if isinstance(value, bytes) else str(value)

    return tuple((text(name).lower(), text(value)) for name, value in pairs)


def _bytes(body: Any) -> bytes:
    body = body.encode(errors="replace") if isinstance(body, str) else body
    return bytes(body) if isinstance(body, bytes | bytearray) else b""


def _framed(response: Response) -> list[tuple[str, str]]:
    """Its headers, for the content as it now is."""
    kept = [(name, value) for name, value in response.headers if name not in _FRAMING]
    return [*kept, ("content-length", str(len(response.content)))]


def _on_the_wire(response: Response) -> bytes:
    headers, content = _framed(response), response.content
    if ("content-encoding", "gzip") in response.headers:  # urllib leaves that to the app.
        content = gzip.compress(content, 1)
        headers[-1:] = [("content-encoding", "gzip"), ("content-length", str(len(content)))]
    lines = [f"HTTP/1.1 {response.status} {http.client.responses.get(response.status, '')}"]
    lines += [f"{name}: {value}" for name, value in headers]
    return "\r\n".join([*lines, "", ""]).encode("latin-1", "replace") + content


def _parsed(response: Response, method: str) -> http.client.HTTPResponse:
    socket: Any = types.SimpleNamespace(makefile=lambda _: io.BytesIO(_on_the_wire(response)))
    parsed = http.client.HTTPResponse(socket, method=method)
    parsed.begin()
    return parsed


def _raise_failure(
    response: Response, timeout: Callable[[str], Exception], connection: Callable[[str], Exception]
) -> None:
    if response.failure:
        raise (timeout if response.failure == "timeout" else connection)(response.content.decode())


def _patch_httpx(httpx: Any) -> None:
    send = httpx.HTTPTransport.handle_request
    send_async = httpx.AsyncHTTPTransport.handle_async_request

    def asked(request: Any) -> Request:
        headers = _pairs(request.headers.multi_items())
        return Request(request.method, str(request.url), headers, request.read())

    def read(real: Any) -> Response:
        return Response(real.status_code, _pairs(real.headers.multi_items()), real.read())

    def build(response: Response) -> Any:
        _raise_failure(response, httpx.ReadTimeout, httpx.ConnectError)
        headers = [(name.encode(), value.encode()) for name, value in _framed(response)]
        stream = httpx.ByteStream(response.content)
        return httpx.Response(response.status, headers=headers, stream=stream)

    async def read_async(real: Any) -> Response:
        await real.aread()
        return read(real)

    async def build_async(response: Response) -> Any:
        return build(response)

    def handle(transport: Any, request: Any) -> Any:
        return _exchange(asked(request), lambda: send(transport, request), read, build)

    async def handle_async(transport: Any, request: Any) -> Any:
        await request.aread()
        real = functools.partial(send_async, transport, request)
        return await _exchange_async(asked(request), real, read_async, build_async)

    httpx.HTTPTransport.handle_request = handle
    httpx.AsyncHTTPTransport.handle_async_request = handle_async


def _patch_urllib3(urllib3: Any) -> None:
    send, errors = urllib3.HTTPConnectionPool.urlopen, urllib3.exceptions

    def urlopen(
        pool: Any, method: str, url: str, body: Any = None, headers: Any = None, **options: Any
    ) -> Any:
        def read(real: Any) -> Response:
            content = real.read(decode_content=True) or real.data or b""
            return Response(real.status, _pairs(real.headers.items()), content)

        def build(response: Response) -> Any:
            timeout = functools.partial(errors.ReadTimeoutError, pool, url)
            _raise_failure(response, timeout, errors.ProtocolError)
            return urllib3.HTTPResponse(
                io.BytesIO(response.content),
                _framed(response),
                response.status,
                reason=http.client.responses.get(response.status),
                preload_content=options.get("preload_content", True),
                # requests looks for cookies here.
                original_response=_parsed(response._replace(content=b""), method),
                request_method=method,
                request_url=url,
            )

        whole = f"{pool.scheme}://{pool.host}:{pool.port}{url}" if url.startswith("/") else url
        request = Request(method, whole, _pairs((headers or pool.headers).items()), _bytes(body))
        real = functools.partial(send, pool, method, url, body, headers, **options)
        return _exchange(request, real, read, build)

    urllib3.HTTPConnectionPool.urlopen = urlopen


def _patch_http_client() -> None:
    kind: Any = http.client.HTTPConnection
    send, receive = kind.request, kind.getresponse

    def read(real: Any) -> Response:
        headers, content = _pairs(real.getheaders()), real.read()
        if content and ("content-encoding", "gzip") in headers:
            content = gzip.decompress(content)
        return Response(real.status, headers, content)

    def request(
        line: Any, method: str, url: str, body: Any = None, headers: Any = None, **options: Any
    ) -> None:
        def real() -> Any:
            send(line, method, url, body, headers or {}, **options)
            return receive(line)

        def build(response: Response) -> Any:
            _raise_failure(response, TimeoutError, ConnectionError)
            return _parsed(response, method)

        if _sending.get():
            send(line, method, url, body, headers or {}, **options)
            return
        scheme = "https" if line.default_port == http.client.HTTPS_PORT else "http"
        whole = f"{scheme}://{line.host}:{line.port}{url}" if url.startswith("/") else url
        asked = Request(method, whole, _pairs((headers or {}).items()), _bytes(body))
        line.answered = _exchange(asked, real, read, build)

    kind.request = request
    kind.getresponse = lambda line: line.__dict__.pop("answered", None) or receive(line)


class _Unconnected(asyncio.Transport):
    """A transport that leads nowhere, for a response that is already at hand."""

    def is_closing(self) -> bool:
        return False

    def _ignore(self, *_: Any, **__: Any) -> None:
        pass

    write = writelines = close = abort = pause_reading = resume_reading = _ignore


def _patch_aiohttp(aiohttp: Any) -> None:
    send = aiohttp.ClientSession._request

    async def read(real: Any) -> Response:
        return Response(real.status, _pairs(real.headers.items()), await real.read())

    async def request(session: Any, method: str, address: Any, **options: Any) -> Any:
        url = session._build_url(address).update_query(options.get("params") or {})
        raises = options.pop("raise_for_status", None)
        raises = session._raise_for_status if raises is None else raises

        async def build(response: Response) -> Any:
            """aiohttp itself parses it, so the app gets a response of the real class."""
            _raise_failure(response, aiohttp.ServerTimeoutError, aiohttp.ClientConnectionError)
            wire, connector = _on_the_wire(response), aiohttp.BaseConnector()
            size = 2 * len(wire) + len(response.content)

            async def connect(*_: Any, **__: Any) -> Any:
                protocol = connector._factory()
                protocol.connection_made(_Unconnected())
                protocol.data_received(wire)
                protocol.abort = protocol.close = lambda: protocol.connection_lost(None)
                return protocol

            connector._create_connection = connect
            async with aiohttp.ClientSession(connector=connector, read_bufsize=size) as own:
                return await send(own, method, url, allow_redirects=False, raise_for_status=raises)

        async def real() -> Any:
            return await send(session, method, address, raise_for_status=False, **options)

        headers = [*session.headers.items(), *dict(options.get("headers") or {}).items()]
        if login := options.get("auth") or session.auth:
            headers.append(("authorization", login.encode()))
        sent = options.get("json")
        body = _bytes(options.get("data") if sent is None else json.dumps(sent, default=str))
        asked = Request(method.upper(), str(url), _pairs(headers), body)
        if "upgrade" in dict(asked.headers):  # A WebSocket.
            return await real()
        response = await _exchange_async(asked, real, read, build)
        if raises is True:
            response.raise_for_status()
        return response

    aiohttp.ClientSession._request = request
