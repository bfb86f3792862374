"""Anthropic's Messages API."""

import json
from collections.abc import Iterator

from ckptbench.model.text import Text
from ckptbench.worker.stand_ins.installation import StandIns
from ckptbench.worker.stand_ins.providers import wire
from ckptbench.worker.stand_ins.providers.wire import Body, Json
from ckptbench.worker.stand_ins.replies.decision import REPLY_BYTES, decide
from ckptbench.worker.stand_ins.replies.exchange import HistoryItem, Reply
from ckptbench.worker.stand_ins.replies.requests import from_options, text_of

_SIGNATURE_BYTES = 600
_SEARCH_RESULT_BYTES = 2000


def respond(stand_ins: StandIns, body: Json, path: str) -> Body:
    history = map(_message, reversed(body["messages"]))
    reply = decide(stand_ins, from_options(history, text_of(body.get("system")), body))
    content = list(_content(stand_ins, body, reply))
    usage: Json = {
        "input_tokens": wire.tokens(body),
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": 0,
        "cache_creation": {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 0},
        "output_tokens": reply.output_tokens,
        "service_tier": "standard",
    }
    if any(block["type"] == "server_tool_use" for block in content):
        usage["server_tool_use"] = {"web_search_requests": 1, "web_fetch_requests": 0}
    message = {
        "id": reply.id("msg_01", 22),
        "type": "message",
        "role": "assistant",
        "model": body.get("model", "claude"),
        "content": content,
        "stop_reason": "tool_use" if reply.calls else "end_turn",
        "stop_sequence": None,
        "usage": usage,
    }
    return wire.stream(_events(message)) if body.get("stream") else wire.whole(message)


def count(body: Json, path: str) -> Body:
    return wire.whole({"input_tokens": wire.tokens(body)})


def _message(message: Json) -> HistoryItem:
    content = message["content"]
    blocks = content if isinstance(content, list) else []
    kinds = {block.get("type") for block in blocks}
    if message["role"] == "assistant":
        return HistoryItem.of_reply(b["name"] for b in blocks if b.get("type") == "tool_use")
    return (
        HistoryItem("result") if "tool_result" in kinds else HistoryItem("user", text_of(content))
    )


def _content(stand_ins: StandIns, body: Json, reply: Reply) -> Iterator[Json]:
    if (body.get("thinking") or {}).get("type") in ("enabled", "adaptive"):
        stand_ins.tally.add_bytes("reasoning", REPLY_BYTES, profiled=False)
        yield {
            "type": "thinking",
            "thinking": Text()(f"{reply.key} thinking", REPLY_BYTES),
            "signature": wire.opaque(stand_ins, "reasoning", reply.key, _SIGNATURE_BYTES),
        }
    searches = any("web_search" in str(tool.get("type")) for tool in body.get("tools") or ())
    if searches and not reply.calls:
        yield from _search(stand_ins, reply)
    if reply.text or not reply.calls:
        yield {"type": "text", "text": reply.text}
    for n, (name, arguments) in enumerate(reply.calls):
        yield {"type": "tool_use", "id": reply.id("toolu_01", 22, n), "name": name} | {
            "input": arguments
        }


def _search(stand_ins: StandIns, reply: Reply) -> Iterator[Json]:
    found, use = wire.sources(reply.key, reply.text), reply.id("srvtoolu_01", 22)
    query = {"query": found[0].title}
    yield {"type": "server_tool_use", "id": use, "name": "web_search", "input": query}
    results = [
        {
            "type": "web_search_result",
            "url": source.url,
            "title": source.title,
            "encrypted_content": wire.opaque(stand_ins, "search", source.url, _SEARCH_RESULT_BYTES),
            "page_age": None,
        }
        for source in found
    ]
    yield {"type": "web_search_tool_result", "tool_use_id": use, "content": results}


def _events(message: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        streamed = [key for key in ("text", "thinking", "signature", "input") if key in block]
        empty = {key: type(block[key])() for key in streamed}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for key in streamed:
            for delta in _deltas(key, block):
                yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    usage = {
        key: value for key, value in message["usage"].items() if key.endswith(("tokens", "use"))
    }
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def _deltas(key: str, block: Json) -> list[Json]:
    if key == "input":
        return [{"type": "input_json_delta", "partial_json": json.dumps(block[key])}]
    pieces = [block[key]] if key == "signature" else wire.pieces(block[key])
    return [{"type": f"{key}_delta", key: piece} for piece in pieces]
