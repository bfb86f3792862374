"""Google's Gemini API."""

import re
from typing import Any

from ckptbench.model.profile import Distribution
from ckptbench.model.text import Text
from ckptbench.worker.stand_ins.installation import StandIns
from ckptbench.worker.stand_ins.providers import reasoning, wire
from ckptbench.worker.stand_ins.providers.wire import Body, Json
from ckptbench.worker.stand_ins.replies.decision import decide
from ckptbench.worker.stand_ins.replies.exchange import HistoryItem, ModelRequest, Reply
from ckptbench.worker.stand_ins.replies.requests import functions, text_of

_DIMENSIONS, _OLD_DIMENSIONS = 3072, 768
_SIGNATURE = Distribution.fixed(480)
_SEARCH_BYTES = 7300
"""With these two, replies are the medians of recorded ones."""
_SUGGESTIONS_BYTES = 4800  # The markup of the search suggestions, which every search brings.
_SOURCE_BYTES = 440
_REDIRECT = "https://vertexaisearch.cloud.google.com/grounding-api-redirect/"
_REDIRECT_LETTERS = 180


def generate(stand_ins: StandIns, body: Json, path: str) -> Body:
    model = path.rpartition("/")[2].partition(":")[0]
    reply = decide(stand_ins, _request(body))
    calls: list[Json] = [{"functionCall": {"name": n, "args": args}} for n, args in reply.calls]
    thoughts, signed = _reasoning(stand_ins, body, model, reply)
    if calls:
        calls[0] |= signed
    ending: Json = {"finishReason": "STOP"}
    searches = any("search" in key.lower() for tool in body.get("tools") or () for key in tool)
    if searches and not calls and (size := reasoning.search_size(stand_ins, _SEARCH_BYTES)):
        ending["groundingMetadata"] = _grounding(reply, size)
    input_tokens = wire.tokens(body)
    usage = {
        "promptTokenCount": input_tokens,
        "candidatesTokenCount": reply.output_tokens,
        "totalTokenCount": input_tokens + reply.output_tokens,
        "promptTokensDetails": [{"modality": "TEXT", "tokenCount": input_tokens}],
    }

    def response(parts: list[Json], rest: Json) -> Json:
        candidate = {"content": {"parts": parts, "role": "model"}, "index": 0} | rest
        named = {"modelVersion": model, "responseId": reply.id("", 23)}
        return {"candidates": [candidate], "usageMetadata": usage} | named

    if ":stream" not in path:
        text = [{"text": reply.text}] if reply.text else []
        parts = [*text, *calls] if calls else [{"text": reply.text} | signed]
        return wire.whole(response([*thoughts, *parts], ending))
    first = [*thoughts, *({"text": piece} for piece in wire.pieces(reply.text))]
    last = response(calls or [{"text": ""} | signed], ending)
    return wire.stream([*(response([part], {}) for part in first), last])


def embed(body: Json, path: str) -> Body:
    usual = _DIMENSIONS if "gemini-embedding" in path else _OLD_DIMENSIONS
    embeddings = [
        {"values": wire.vector(one["content"], _get(one, "outputDimensionality") or usual)}
        for one in body.get("requests", [body])
    ]
    if "requests" in body:
        return wire.whole({"embeddings": embeddings})
    return wire.whole({"embedding": embeddings[0]})


def count(body: Json, path: str) -> Body:
    return wire.whole({"totalTokens": wire.tokens(body)})


def _get(fields: Json | None, name: str) -> Any:
    """The API takes each name in camel case or snake case, and its client sends both."""
    fields = fields or {}
    return fields.get(name, fields.get(re.sub("([A-Z])", r"_\1", name).lower()))


def _request(body: Json) -> ModelRequest:
    config = _get(body, "generationConfig")
    # LangChain sends Gemini no formats, limits or unions for a tool, yet checks them in the reply.
    original = dict(functions(wire.original_call.get().tools))
    request = ModelRequest(
        map(_message, reversed(body["contents"])),
        text_of(_get(_get(body, "systemInstruction"), "parts")),
        {name: original.get(name, sent) for name, sent in functions(body.get("tools") or ())},
        max_tokens=_get(config, "maxOutputTokens"),
    )
    if _get(config, "responseMimeType") == "application/json":
        request.schema = _get(config, "responseJsonSchema") or _get(config, "responseSchema") or {}
    calling = _get(_get(body, "toolConfig"), "functionCallingConfig")
    request.choose(_get(calling, "mode"), _get(calling, "allowedFunctionNames") or ())
    return request


def _message(content: Json) -> HistoryItem:
    parts = content.get("parts") or []
    if content.get("role") == "model":
        calls = (_get(part, "functionCall") for part in parts)
        return HistoryItem.of_reply(call["name"] for call in calls if call)
    if any(_get(part, "functionResponse") for part in parts):
        return HistoryItem("result")
    return HistoryItem("user", text_of(parts))


def _reasoning(
    stand_ins: StandIns, body: Json, model: str, reply: Reply
) -> tuple[list[Json], Json]:
    """The parts that show its thoughts, and the signature of its first call or else of its text.

    Thinking models, from 2.5 on, sign calls. From 3 on they sign text too.
    """
    if re.search(r"-(1\.|2\.0)", model):
        return [], {}
    is_shown = _get(_get(_get(body, "generationConfig"), "thinkingConfig"), "includeThoughts")
    is_signed = reply.calls or "-2.5" not in model
    if not (is_shown or is_signed):
        return [], {}
    shown = reasoning.THINKING if is_shown else reasoning.NOTHING
    text, signature = reasoning.thought(stand_ins, reply.key, shown, _SIGNATURE)
    return (
        [{"text": text, "thought": True}] if text and is_shown else [],
        {"thoughtSignature": signature} if signature and is_signed else {},
    )


def _grounding(reply: Reply, size: int) -> Json:
    spare = size - len(reply.text)  # Its supports quote the text.
    suggestions = max(0, min(_SUGGESTIONS_BYTES, spare - _SOURCE_BYTES))
    found = reasoning.sources(reply.key, reply.text, (spare - suggestions) / _SOURCE_BYTES)
    return {
        "searchEntryPoint": {"renderedContent": Text()("suggestions", suggestions)},
        "webSearchQueries": [found[0].title],
        "groundingChunks": [
            {"web": {"uri": reply.id(_REDIRECT, _REDIRECT_LETTERS, n), "title": "example.com"}}
            for n in range(len(found))
        ],
        "groundingSupports": [
            {
                "segment": {"startIndex": start, "endIndex": end, "text": reply.text[start:end]},
                "groundingChunkIndices": [n],
            }
            for n, (_, _, start, end) in enumerate(found)
        ],
    }
