"""Answer model calls inside the HTTP clients, at any base URL. Other requests go on as usual."""

import functools
import io
import json
import re
import ssl
import sys
import types
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from ckptbench.model.text import vocabulary
from ckptbench.worker.imports import when_imported
from ckptbench.worker.stand_ins import model_time
from ckptbench.worker.stand_ins.installation import StandIns
from ckptbench.worker.stand_ins.providers import (
    anthropic_messages,
    gemini,
    lookups,
    ollama,
    openai_chat,
    openai_responses,
)
from ckptbench.worker.stand_ins.providers.wire import Body, Json

# How a path ends, a field that its body must have, and what answers it.
_Route = tuple[str, str, Callable[[Json, str], Body]]
_REPLIES: tuple[tuple[str, str, Callable[[StandIns, Json, str], Body]], ...] = (
    ("/chat/completions", "messages", openai_chat.complete),
    ("/responses", "input", openai_responses.respond),
    ("/v1/messages", "max_tokens", anthropic_messages.respond),
    ("/api/chat", "messages", ollama.chat),
    (":(streamG|g)enerateContent", "contents", gemini.generate),
)
_OTHERS: tuple[_Route, ...] = (
    ("/embeddings", "input", openai_chat.embed),
    ("/moderations", "input", openai_chat.moderate),
    ("/responses/input_tokens", "input", openai_responses.count),
    ("/v1/messages/count_tokens", "messages", anthropic_messages.count),
    ("/api/embed", "input", ollama.embed),
    (":embedContent", "content", gemini.embed),
    (":batchEmbedContents", "requests", gemini.embed),
    (":countTokens", "contents", gemini.count),
)


def intercept(stand_ins: StandIns) -> None:
    when_imported("httpx", functools.partial(_patch_httpx, stand_ins))
    when_imported("httpx2", functools.partial(_patch_httpx, stand_ins))
    when_imported("requests", functools.partial(_patch_requests, stand_ins))
    when_imported("google.genai._api_client", _patch_genai)
    when_imported("langchain_ollama._utils", _patch_ollama)
    when_imported("tiktoken.registry", _patch_tiktoken)


def _is_reply(path: str) -> bool:
    return any(re.search(f"{ending}$", path) for ending, _, _ in _REPLIES)


def _answer(stand_ins: StandIns, method: str, url: str, read: Callable[[], Any]) -> Body | None:
    if method == "GET":
        return lookups.page(stand_ins, url)
    path = urlsplit(url).path
    replies: list[_Route] = [
        (end, field, functools.partial(reply, stand_ins)) for end, field, reply in _REPLIES
    ]
    for ending, field, respond in (*replies, *_OTHERS):
        if method == "POST" and re.search(f"{ending}$", path):
            try:
                body = json.loads(read())
            except (TypeError, ValueError):
                return None
            return respond(body, path) if isinstance(body, dict) and field in body else None
    return None


def _patch_httpx(stand_ins: StandIns, httpx: Any) -> None:
    send = httpx.HTTPTransport.handle_request
    send_async = httpx.AsyncHTTPTransport.handle_async_request

    def answer(request: Any) -> Any:
        if not (body := _answer(stand_ins, request.method, str(request.url), request.read)):
            return None
        headers = {"content-type": body.media_type}
        return httpx.Response(200, headers=headers, stream=httpx.ByteStream(body.content))

    async def handle_async(transport: Any, request: Any) -> Any:
        await request.aread()
        if not (response := answer(request)):
            return await send_async(transport, request)
        if _is_reply(request.url.path):
            await model_time.wait_async()
        return response

    def handle(transport: Any, request: Any) -> Any:
        if not (response := answer(request)):
            return send(transport, request)
        if _is_reply(request.url.path):
            model_time.block()
        return response

    httpx.HTTPTransport.handle_request = handle
    httpx.AsyncHTTPTransport.handle_async_request = handle_async
    # Some apps make a client for each call, and loading certificates would be most of a turn.
    transports: Any = sys.modules[f"{httpx.__name__}._transports.default"]
    transports.create_ssl_context = _once(transports.create_ssl_context)


def _patch_requests(stand_ins: StandIns, requests: Any) -> None:
    send = requests.adapters.HTTPAdapter.send

    def answer(adapter: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        path = request.path_url.partition("?")[0]
        if not (body := _answer(stand_ins, request.method, request.url, lambda: request.body)):
            return send(adapter, request, *args, **kwargs)
        if _is_reply(path):
            model_time.block()
        response = requests.Response()
        response.status_code, response.raw = 200, io.BytesIO(body.content)
        response.request, response.url, response.encoding = request, request.url, "utf-8"
        response.headers["content-type"] = body.media_type
        return response

    requests.adapters.HTTPAdapter.send = answer


def _patch_genai(client: Any) -> None:
    client.has_aiohttp = False  # It then uses httpx for async calls too.
    shared = {"create_default_context": _once(ssl.create_default_context)}
    client.ssl = types.SimpleNamespace(**vars(ssl) | shared)


def _patch_ollama(module: Any) -> None:
    """Its request for the installed models does not say which one it hopes to find."""
    module.validate_model = lambda *args, **kwargs: None


def _once(create: Callable[..., Any]) -> Callable[..., Any]:
    made: dict[str, Any] = {}

    def cached(*args: Any, **kwargs: Any) -> Any:
        if isinstance(kwargs.get("verify"), ssl.SSLContext):
            return create(*args, **kwargs)
        key = repr((args, kwargs))
        if key not in made:
            made[key] = create(*args, **kwargs)
        return made[key]

    return cached


def _patch_tiktoken(registry: Any) -> None:
    """tiktoken downloads its tables. In this one each word of our text is a token, as in those."""

    @functools.cache
    def encoding(name: str) -> Any:
        words = [f"{space}{w}".encode() for w in sorted(set(vocabulary())) for space in ("", " ")]
        tokens = dict.fromkeys([*(bytes([byte]) for byte in range(256)), *words])
        return registry.Encoding(
            name,
            pat_str=r" ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+",
            mergeable_ranks={token: rank for rank, token in enumerate(tokens)},
            special_tokens={"<|endoftext|>": len(tokens)},
        )

    registry.get_encoding = encoding
