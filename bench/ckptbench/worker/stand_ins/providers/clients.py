"""Answer model calls inside the HTTP clients, at any base URL. Other requests go on as usual."""

import functools
import json
import re
import ssl
import sys
import types
import zlib
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import urlsplit

from ckptbench.worker.imports import when_imported
from ckptbench.worker.stand_ins.installation import StandIns
from ckptbench.worker.stand_ins.providers import (
    anthropic_messages,
    gemini,
    lookups,
    ollama,
    openai_chat,
    openai_responses,
    transports,
)
from ckptbench.worker.stand_ins.providers.transports import Request, Response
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
_TOKEN = re.compile(r" ?[A-Za-z]{1,12}|\d{1,3}| ?[!-/:-@\[-`{-~]{1,3}|\s+|.", re.DOTALL)


def intercept(stand_ins: StandIns) -> None:
    transports.intercept(functools.partial(_answer, stand_ins))
    when_imported("httpx", _share_certificates)
    when_imported("httpx2", _share_certificates)
    when_imported("google.genai._api_client", _patch_genai)
    when_imported("langchain_ollama._utils", _patch_ollama)
    when_imported("tiktoken.registry", _patch_tiktoken)


def reply_route(request: Request) -> str:
    """The pattern for its path, if it asks a model for a reply. Recordings hold these."""
    path = urlsplit(request.url).path if request.method == "POST" else ""
    return next((ending for ending, _, _ in _REPLIES if re.search(f"{ending}$", path)), "")


def _answer(stand_ins: StandIns, request: Request) -> Response | None:
    if not (body := _body(stand_ins, request)):
        return None
    if is_reply := bool(reply_route(request)):
        stand_ins.note_reply()
    return Response(200, (("content-type", body.media_type),), body.content, is_reply)


def _body(stand_ins: StandIns, request: Request) -> Body | None:
    if request.method == "GET":
        return lookups.page(stand_ins, request.url.replace(":443/", "/", 1))
    path = urlsplit(request.url).path
    replies: list[_Route] = [
        (end, field, functools.partial(reply, stand_ins)) for end, field, reply in _REPLIES
    ]
    for ending, field, respond in (*replies, *_OTHERS):
        if request.method == "POST" and re.search(f"{ending}$", path):
            try:
                body = json.loads(request.body)
            except ValueError:
                return None
            return respond(body, path) if isinstance(body, dict) and field in body else None
    return None


def _share_certificates(httpx: Any) -> None:
    """Some apps make a client for each call, and loading certificates would be most of a turn."""
    default: Any = sys.modules[f"{httpx.__name__}._transports.default"]
    default.create_ssl_context = _once(default.create_ssl_context)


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
    """tiktoken downloads its tables. Here a word is a token, as most are in those, in any text."""
    pieces: dict[int, str] = {}

    def encode(text: str, **_: Any) -> list[int]:
        found = [(zlib.crc32(p.encode(errors="replace")), p) for p in _TOKEN.findall(text)]
        pieces.update(found)
        return [token for token, _ in found]

    def decode(tokens: Iterable[int], *_: Any, **__: Any) -> str:
        return "".join(pieces.get(token, "") for token in tokens)

    @functools.cache
    def encoding(name: str) -> Any:
        ranks = {bytes([byte]): byte for byte in range(256)}
        special = {"<|endoftext|>": len(ranks)}
        made = registry.Encoding(name, pat_str=".", mergeable_ranks=ranks, special_tokens=special)
        made.encode = made.encode_ordinary = encode
        made.decode, made.decode_bytes = decode, lambda tokens: decode(tokens).encode()
        return made

    class Encodings:
        """These are all there already, however early a library took hold of `get_encoding`."""

        __getitem__ = staticmethod(encoding)

        def __contains__(self, name: str) -> bool:
            return True

    registry.ENCODINGS = Encodings()
