"""OpenAI's Responses API."""

import json
import re
from collections.abc import Iterator

from ckptbench.model.profile import Distribution
from ckptbench.worker.stand_ins.installation import StandIns
from ckptbench.worker.stand_ins.providers import reasoning, wire
from ckptbench.worker.stand_ins.providers.openai_chat import SYSTEM_ROLES, snapshot
from ckptbench.worker.stand_ins.providers.wire import Body, Json
from ckptbench.worker.stand_ins.replies.decision import decide
from ckptbench.worker.stand_ins.replies.exchange import HistoryItem, Reply
from ckptbench.worker.stand_ins.replies.requests import from_options, text_of

_ENCRYPTED = Distribution((1200, 2296, 9240), (3, 5, 2))
"""It has the median and the mean of recorded replies."""
_SEARCH_BYTES, _SEARCH_CALL_BYTES, _CITATION_BYTES = 1300, 190, 175
_STREAMED = ("content", "arguments", "summary")
_REASONS_UNASKED = re.compile(r"o\d|gpt-[5-9](?!.*chat)(?!\.[1-4](?!.*(codex|pro)))")
"""For gpt-5.1 to 5.4, the effort is `none` by default."""


def respond(stand_ins: StandIns, body: Json, path: str) -> Body:
    items = body.get("input") or ""
    items = [{"role": "user", "content": items}] if isinstance(items, str) else items
    system = text_of(items[0].get("content")) if items[0].get("role") in SYSTEM_ROLES else ""
    history = map(_message, reversed(items))
    reply = decide(stand_ins, from_options(history, body.get("instructions") or system, body))
    input_tokens = wire.tokens(body)
    response = {
        "id": _id(reply, "resp_"),
        "object": "response",
        "created_at": wire.CREATED,
        "status": "completed",
        "error": None,
        "incomplete_details": None,
        "model": snapshot(body.get("model")),
        "output": list(_output(stand_ins, body, reply)),
        "parallel_tool_calls": True,
        "service_tier": "default",
        "text": body.get("text") or {"format": {"type": "text"}},
        "tool_choice": body.get("tool_choice", "auto"),
        "tools": [],
        "metadata": {},
        "usage": {
            "input_tokens": input_tokens,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens": reply.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": input_tokens + reply.output_tokens,
        },
    }
    if not body.get("stream"):
        return wire.whole(response)
    return wire.stream(e | {"sequence_number": n} for n, e in enumerate(_events(response)))


def count(body: Json, path: str) -> Body:
    return wire.whole({"object": "response.input_tokens", "input_tokens": wire.tokens(body)})


def _id(reply: Reply, prefix: str, part: object = "") -> str:
    return reply.id(prefix, 50, part, wire.HEX)


def _message(item: Json) -> HistoryItem:
    if item.get("role") == "user":
        return HistoryItem("user", text_of(item.get("content")))
    if item.get("type") == "function_call":
        return HistoryItem.of_reply([item["name"]])
    # An assistant's text may be the preamble of the calls after it, so it ends no round.
    return HistoryItem("result")


def _output(stand_ins: StandIns, body: Json, reply: Reply) -> Iterator[Json]:
    searches = any("web_search" in tool["type"] for tool in body.get("tools") or ())
    size = reasoning.search_size(stand_ins, _SEARCH_BYTES) if searches and not reply.calls else 0
    yield from _reasoning(stand_ins, body, reply, "first")
    done, citations = {"status": "completed"}, []
    if size:
        count = (size - _SEARCH_CALL_BYTES) / _CITATION_BYTES
        found = reasoning.sources(reply.key, reply.text, count)
        action = {"type": "search", "query": found[0].title}
        yield done | {"type": "web_search_call", "id": _id(reply, "ws_"), "action": action}
        # It reasons again over the results. A profile's size is that of the whole reply.
        if stand_ins.agent_profile().reasoning_bytes is None:
            yield from _reasoning(stand_ins, body, reply, "second")
        citations = [
            {"type": "url_citation", "url": url, "title": title}
            | {"start_index": start, "end_index": end}
            for url, title, start, end in found
        ]
    if reply.text or not reply.calls:
        part = {"type": "output_text", "text": reply.text, "annotations": citations, "logprobs": []}
        message = {"type": "message", "id": _id(reply, "msg_"), "role": "assistant"}
        yield done | message | {"content": [part]}
    for n, call in enumerate(reply.calls):
        yield done | {
            "type": "function_call",
            "id": _id(reply, "fc_", n),
            "call_id": reply.id("call_", 24, n),
            "name": call.name,
            "arguments": json.dumps(call.arguments),
        }


def _reasoning(stand_ins: StandIns, body: Json, reply: Reply, part: str) -> Iterator[Json]:
    asked = body.get("reasoning") or {}
    if effort := asked.get("effort"):
        reasons = effort != "none"
    else:
        reasons = bool(_REASONS_UNASKED.match(str(body.get("model"))))
    shown = reasoning.THINKING if reasons and asked.get("summary") else reasoning.NOTHING
    hidden = _ENCRYPTED if reasons else reasoning.NOTHING
    text, encrypted = reasoning.thought(stand_ins, f"{reply.key} {part}", shown, hidden)
    if reasons or text or encrypted:
        item: Json = {"type": "reasoning", "id": _id(reply, "rs_", part)}
        item["summary"] = [{"type": "summary_text", "text": text}] if text else []
        yield item | ({"encrypted_content": encrypted} if encrypted else {})


def _events(response: Json) -> Iterator[Json]:
    begun: Json = response | {"status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": begun}
    for index, item in enumerate(response["output"]):
        at: Json = {"output_index": index, "item_id": item["id"]}
        empty = {key: type(item[key])() for key in _STREAMED if key in item}
        yield at | {"type": "response.output_item.added", "item": item | empty}
        if arguments := item.get("arguments"):
            yield at | {"type": "response.function_call_arguments.delta", "delta": arguments}
            yield at | {"type": "response.function_call_arguments.done", "arguments": arguments}
        for part in item.get("summary", ()):
            own = at | {"summary_index": 0}
            added = {"type": "response.reasoning_summary_part.added", "part": part | {"text": ""}}
            yield own | added
            yield own | {"type": "response.reasoning_summary_text.delta", "delta": part["text"]}
        for part in item.get("content", ()):
            yield from _text_events(at | {"content_index": 0, "logprobs": []}, part)
        yield at | {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": response}


def _text_events(at: Json, part: Json) -> Iterator[Json]:
    empty = part | {"text": "", "annotations": []}
    yield at | {"type": "response.content_part.added", "part": empty}
    for piece in wire.pieces(part["text"]):
        yield at | {"type": "response.output_text.delta", "delta": piece}
    for n, annotation in enumerate(part["annotations"]):
        added = {"type": "response.output_text.annotation.added", "annotation_index": n}
        yield at | added | {"annotation": annotation}
    yield at | {"type": "response.output_text.done", "text": part["text"]}
    yield at | {"type": "response.content_part.done", "part": part}
