"""OpenAI's chat completions and embeddings, which many other providers also speak."""

import array
import base64
import json
import re
from collections.abc import Iterator

from ckptbench.worker.stand_ins.installation import StandIns
from ckptbench.worker.stand_ins.providers import reasoning, wire
from ckptbench.worker.stand_ins.providers.wire import Body, Json
from ckptbench.worker.stand_ins.replies.decision import decide
from ckptbench.worker.stand_ins.replies.exchange import HistoryItem, ModelRequest, Reply
from ckptbench.worker.stand_ins.replies.requests import from_options, text_of

_DIMENSIONS, _LARGE_DIMENSIONS = 1536, 3072
SYSTEM_ROLES = ("system", "developer")


def complete(stand_ins: StandIns, body: Json, path: str) -> Body:
    reply = decide(stand_ins, request_in(body))
    calls = [
        {
            "id": reply.id("call_", 24, n),
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments)},
        }
        for n, call in enumerate(reply.calls)
    ]
    message: Json = {"role": "assistant", "content": reply.text or None, "refusal": None}
    message |= _reasoning(stand_ins, reply)
    finish = "stop"
    if calls and "functions" in body:
        message["function_call"], finish = calls[0]["function"], "function_call"
    elif calls:
        message["tool_calls"], finish = calls, "tool_calls"
    head = {
        "id": reply.id("chatcmpl-", 29),
        "created": wire.CREATED,
        "model": snapshot(body.get("model")),
        "service_tier": "default",
        "system_fingerprint": reply.id("fp_", 10, alphabet=wire.HEX),
    }
    if body.get("stream"):
        return wire.stream(_chunks(body, head, message, finish, reply), "data: [DONE]\n\n")
    choice: Json = {
        "message": message | {"annotations": []},
        "logprobs": None,
        "finish_reason": finish,
    }
    choices = [{"index": n, **choice} for n in range(body.get("n") or 1)]
    return wire.whole(
        head | {"object": "chat.completion", "choices": choices, "usage": _usage(body, reply)}
    )


def embed(body: Json, path: str) -> Body:
    texts = body["input"]
    if isinstance(texts, str) or (texts and isinstance(texts[0], int)):
        texts = [texts]
    model = str(body.get("model"))
    dimensions = body.get("dimensions") or (_LARGE_DIMENSIONS if "large" in model else _DIMENSIONS)
    data = []
    for index, text in enumerate(texts):
        vector = wire.vector(text, dimensions)
        packed = base64.b64encode(array.array("f", vector)).decode()
        embedding = packed if body.get("encoding_format") == "base64" else vector
        data.append({"object": "embedding", "index": index, "embedding": embedding})
    usage = dict.fromkeys(("prompt_tokens", "total_tokens"), wire.tokens(body))
    return wire.whole({"object": "list", "data": data, "model": model, "usage": usage})


def moderate(body: Json, path: str) -> Body:
    result = {"flagged": False, "categories": {}, "category_scores": {}}
    count = len(body["input"]) if isinstance(body["input"], list) else 1
    return wire.whole({"id": "modr-0", "model": body.get("model"), "results": [result] * count})


def snapshot(model: str | None) -> str:
    """OpenAI answers for an alias of its own models with the name of a dated snapshot."""
    model = model or "gpt-4o"  # Azure names a deployment in the path instead.
    is_alias = re.match(r"gpt-\d|o\d", model) and not re.search(r"\d{4}", model)
    return f"{model}-2026-01-01" if is_alias else model


def request_in(body: Json) -> ModelRequest:
    messages = body["messages"]
    system = text_of(messages[0].get("content")) if messages[0]["role"] in SYSTEM_ROLES else ""
    return from_options(map(_message, reversed(messages)), system, body)


def _message(message: Json) -> HistoryItem:
    if message["role"] == "user":
        return HistoryItem("user", text_of(message.get("content")))
    if message["role"] == "assistant":
        calls = [
            call.get("function") or call.get("custom") for call in message.get("tool_calls") or ()
        ]
        calls.append(message.get("function_call"))
        return HistoryItem.of_reply(call["name"] for call in calls if call)
    return HistoryItem("system" if message["role"] in SYSTEM_ROLES else "result")


def _reasoning(stand_ins: StandIns, reply: Reply) -> Json:
    """OpenAI sends none, so only a profile brings it. Each client reads its own provider's key."""
    text, encrypted = reasoning.thought(stand_ins, reply.key)
    details = [{"type": "reasoning.encrypted", "data": encrypted}] if encrypted else []
    fields = {"reasoning_content": text, "reasoning": text, "reasoning_details": details}
    return {name: value for name, value in fields.items() if value}


def _chunks(body: Json, head: Json, message: Json, finish: str, reply: Reply) -> Iterator[Json]:
    head = head | {"object": "chat.completion.chunk"}
    deltas: list[Json] = [{"role": "assistant", "content": "", "refusal": None}]
    deltas[0] |= {name: value for name, value in message.items() if name.startswith("reasoning")}
    deltas += [{"content": piece} for piece in wire.pieces(reply.text)]
    for index, call in enumerate(message.get("tool_calls", ())):
        opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        rest = {"index": index, "function": {"arguments": call["function"]["arguments"]}}
        deltas += [{"tool_calls": [opening]}, {"tool_calls": [rest]}]
    if "function_call" in message:
        deltas.append({"function_call": message["function_call"]})
    for delta in [*deltas, {}]:
        reason = None if delta else finish
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": reason}
        yield head | {"choices": [choice]}
    if (body.get("stream_options") or {}).get("include_usage"):
        yield head | {"choices": [], "usage": _usage(body, reply)}


def _usage(body: Json, reply: Reply) -> Json:
    input_tokens = wire.tokens(body)
    details = ("reasoning", "audio", "accepted_prediction", "rejected_prediction")
    return {
        "prompt_tokens": input_tokens,
        "completion_tokens": reply.output_tokens,
        "total_tokens": input_tokens + reply.output_tokens,
        "prompt_tokens_details": {"cached_tokens": 0, "audio_tokens": 0},
        "completion_tokens_details": {f"{detail}_tokens": 0 for detail in details},
    }
