"""Anthropic's Messages API."""

import json
import re
from collections.abc import Iterator

from ckptbench.worker.stand_ins.installation import StandIns
from ckptbench.worker.stand_ins.providers import reasoning, wire
from ckptbench.worker.stand_ins.providers.wire import Body, Json
from ckptbench.worker.stand_ins.replies.decision import decide
from ckptbench.worker.stand_ins.replies.exchange import HistoryItem, Reply
from ckptbench.worker.stand_ins.replies.requests import from_options, text_of

_SEARCH_BYTES = 23_600
"""With these, an answer is the median of recorded ones that have ten results."""
_RESULT_BYTES, _ENCRYPTED_RESULT_BYTES = 2340, 2000  # The first is with its share of citations.
_RESULTS_A_CITATION = 4
_CITED_BYTES = 150  # Of a citation's text, which the API cuts there, and also of its index.
_STREAMED = ("citations", "text", "thinking", "signature", "input")
_HIDES_THINKING = re.compile(r"claude-[a-z]+-(4-[7-9]|[5-9])")
"""Unless asked for a summary, these send only the signature."""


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
    model, asked = str(body.get("model")), body.get("thinking")
    if reasoning.claude_thinks(model, asked):
        usual = "omitted" if _HIDES_THINKING.search(model) else "summarized"
        is_shown = (asked or {}).get("display", usual) != "omitted"
        shown = reasoning.THINKING if is_shown else reasoning.NOTHING
        text, signature = reasoning.thought(stand_ins, reply.key, shown, reasoning.SIGNATURE)
        if text or signature:
            yield {"type": "thinking", "thinking": text, "signature": signature}
    searches = any("web_search" in str(tool.get("type")) for tool in body.get("tools") or ())
    if searches and not reply.calls and (size := reasoning.search_size(stand_ins, _SEARCH_BYTES)):
        yield from _searched(reply, size)
    elif reply.text or not reply.calls:
        yield {"type": "text", "text": reply.text}
    for n, (name, arguments) in enumerate(reply.calls):
        yield {"type": "tool_use", "id": reply.id("toolu_01", 22, n), "name": name} | {
            "input": arguments
        }


def _searched(reply: Reply, size: int) -> Iterator[Json]:
    found = reasoning.sources(reply.key, reply.text, size / _RESULT_BYTES)
    use = reply.id("srvtoolu_01", 22)
    query = {"query": found[0].title}
    yield {"type": "server_tool_use", "id": use, "name": "web_search", "input": query}
    results = [
        {
            "type": "web_search_result",
            "url": source.url,
            "title": source.title,
            "encrypted_content": reasoning.ciphertext(source.url, _ENCRYPTED_RESULT_BYTES),
            "page_age": None,
        }
        for source in found
    ]
    yield {"type": "web_search_tool_result", "tool_use_id": use, "content": results}
    citations = [
        {
            "type": "web_search_result_location",
            "url": url,
            "title": title,
            "cited_text": reply.text[start : start + _CITED_BYTES],
            "encrypted_index": reasoning.ciphertext(f"{url} index", _CITED_BYTES),
        }
        for url, title, start, _ in found[::_RESULTS_A_CITATION]
    ]
    yield {"type": "text", "text": reply.text, "citations": citations}


def _events(message: Json) -> Iterator[Json]:
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        streamed = [key for key in _STREAMED if key in block]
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
    if key == "citations":
        return [{"type": "citations_delta", "citation": each} for each in block[key]]
    pieces = [block[key]] if key == "signature" else wire.pieces(block[key])
    return [{"type": f"{key}_delta", key: piece} for piece in pieces]
