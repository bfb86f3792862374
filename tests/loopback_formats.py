"""The formats that the loopback provider speaks. Each gives a whole response and its events."""

import base64
import json
import re
from random import Random

from loopback_replies import Asked, prose

_REASONING_MODEL = re.compile(r"o\d|gpt-5")
_PIECE = 23  # Characters in each event of a stream, so that words and keys are split.


def _text(content):
    if isinstance(content, list):
        return " ".join(_text(part) for part in content)
    if isinstance(content, dict):
        return _text(content.get("text") or content.get("content") or content.get("output"))
    return content or ""


def _forced(choice, tools):
    if isinstance(choice, dict):
        name = choice.get("name") or choice.get("function", {}).get("name")
        return [name] if name else _forced(choice.get("type"), tools)
    return list(tools) if choice in ("required", "any") else []


def _schema(wanted):
    wanted = (wanted or {}).get("json_schema", wanted or {})
    is_any_json = wanted.get("type") == "json_object"
    return wanted.get("schema") or ({"properties": {"answer": {}}} if is_any_json else None)


def _id(prefix, random, size=12):
    return prefix + random.randbytes(size).hex()


def _opaque(random):
    """Encrypted reasoning, whose real median is about 2,300 bytes."""
    return base64.b64encode(random.randbytes(round(random.lognormvariate(0, 0.8) * 1700))).decode()


def _pieces(text):
    return [text[start : start + _PIECE] for start in range(0, len(text), _PIECE)]


def answer_chat(body, answer, read):
    tools = {
        t["function"]["name"]: t["function"].get("parameters", {}) for t in body.get("tools", ())
    }
    said = [(m["role"], _text(m)) for m in body["messages"]]
    forced, schema = _forced(body.get("tool_choice"), tools), _schema(body.get("response_format"))
    reply = answer(asked := Asked(said, tools, forced, schema, False))
    calls = [
        {"id": _id("call_", asked.random), "type": "function",
         "function": {"name": name, "arguments": json.dumps(arguments)}}
        for name, arguments in reply.calls
    ]  # fmt: skip
    wrote, finish = len(str(reply)) // 4, "tool_calls" if calls else "stop"
    usage = {"prompt_tokens": read, "completion_tokens": wrote, "total_tokens": read + wrote}
    head = {"id": _id("chatcmpl-", asked.random), "created": 1_770_000_000, "model": body["model"]}
    message = {"role": "assistant", "content": reply.text or None, "tool_calls": calls or None}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    deltas = [{"role": "assistant", "content": ""}, *({"content": p} for p in _pieces(reply.text))]
    for index, call in enumerate(calls):
        opening = call | {"function": call["function"] | {"arguments": ""}}
        parts = ({"function": {"arguments": p}} for p in _pieces(call["function"]["arguments"]))
        deltas += [{"tool_calls": [{"index": index} | part]} for part in (opening, *parts)]
    choices = [[{"index": 0, "delta": delta, "finish_reason": None}] for delta in deltas]
    choices.append([{"index": 0, "delta": {}, "finish_reason": finish}])
    chunk = head | {"object": "chat.completion.chunk"}
    events = [*(chunk | {"choices": c} for c in choices), chunk | {"choices": [], "usage": usage}]
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, events


def answer_responses(body, answer, read):
    tools = {t["name"]: t.get("parameters", {}) for t in body.get("tools", ()) if "name" in t}
    items = body["input"]
    items = [{"role": "user", "content": items}] if isinstance(items, str) else items
    said = [("tool" if "output" in i else i.get("role", "assistant"), _text(i)) for i in items]
    forced, schema = _forced(body.get("tool_choice"), tools), body.get("text", {}).get("format")
    reasons = "reasoning" in body or bool(_REASONING_MODEL.match(body["model"]))
    reply = answer(asked := Asked(said, tools, forced, _schema(schema), reasons))
    random, output = asked.random, []
    if reasons:
        output.append({"type": "reasoning", "id": _id("rs_", random, 24), "summary": []})
        output[0]["encrypted_content"] = _opaque(random)
    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        output.append({"type": "message", "id": _id("msg_", random, 24), "role": "assistant",
                       "status": "completed", "content": [part]})  # fmt: skip
    output += [
        {"type": "function_call", "id": _id("fc_", random, 24), "call_id": _id("call_", random),
         "name": name, "arguments": json.dumps(arguments), "status": "completed"}
        for name, arguments in reply.calls
    ]  # fmt: skip
    wrote = len(str(output)) // 4
    whole = {
        "id": _id("resp_", random, 24), "object": "response", "created_at": 1_770_000_000,
        "model": body["model"], "status": "completed", "output": output, "tools": [],
        "tool_choice": "auto", "parallel_tool_calls": True,
        "usage": {"input_tokens": read, "output_tokens": wrote, "total_tokens": read + wrote,
                  "input_tokens_details": {"cached_tokens": 0},
                  "output_tokens_details": {"reasoning_tokens": 0}},
    }  # fmt: skip
    begun = whole | {"status": "in_progress", "output": [], "usage": None}
    events = [{"type": "response.created", "response": begun}]
    for index, item in enumerate(output):
        at = {"output_index": index, "item_id": item["id"]}
        empty = {"message": {"content": []}, "function_call": {"arguments": ""}}.get(
            item["type"], {}
        )
        events.append({"type": "response.output_item.added", "item": item | empty} | at)
        if item["type"] == "message":
            at["content_index"] = 0
            events.append({"type": "response.content_part.added", "part": part | {"text": ""}} | at)
            kind = "response.output_text"
            events += [{"type": f"{kind}.delta", "delta": p} | at for p in _pieces(reply.text)]
            events.append({"type": f"{kind}.done", "text": reply.text} | at)
        kind = "response.function_call_arguments.delta"
        events += [{"type": kind, "delta": p} | at for p in _pieces(item.get("arguments", ""))]
        events.append({"type": "response.output_item.done", "item": item} | at)
    events.append({"type": "response.completed", "response": whole})
    return whole, [event | {"sequence_number": n} for n, event in enumerate(events)]


def answer_messages(body, answer, read):
    tools = {t["name"]: t["input_schema"] for t in body.get("tools", ()) if "input_schema" in t}
    said = [
        ("tool" if "'tool_result'" in str(m["content"]) else m["role"], _text(m))
        for m in body["messages"]
    ]
    schema = _schema(body.get("output_config", {}).get("format") or body.get("output_format"))
    reasons = body.get("thinking", {}).get("type", "disabled") != "disabled"
    asked = Asked(said, tools, _forced(body.get("tool_choice"), tools), schema, reasons)
    reply, blocks = answer(asked), []
    if reasons:
        thought = prose(asked.random, 700)
        blocks.append({"type": "thinking", "thinking": thought, "signature": _opaque(asked.random)})
    blocks += [{"type": "text", "text": reply.text}] * bool(reply.text)
    blocks += [
        {"type": "tool_use", "id": _id("toolu_", asked.random), "name": name, "input": arguments}
        for name, arguments in reply.calls
    ]
    ending = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": read, "output_tokens": len(str(blocks)) // 4}
    head = {"id": _id("msg_", asked.random), "type": "message", "role": "assistant"}
    head |= {"model": body["model"], "usage": usage}
    events = [{"type": "message_start", "message": head | {"content": [], "stop_reason": None}}]
    for index, block in enumerate(blocks):
        streamed = [key for key in ("thinking", "signature", "text", "input") if key in block]
        empty = {key: {} if key == "input" else "" for key in streamed}
        events.append(
            {"type": "content_block_start", "index": index, "content_block": block | empty}
        )
        for key in streamed:
            kind, name = ("input_json", "partial_json") if key == "input" else (key, key)
            text = json.dumps(block[key]) if key == "input" else block[key]
            events += [
                {"type": "content_block_delta", "index": index,
                 "delta": {"type": f"{kind}_delta", name: piece}}
                for piece in ([text] if key == "signature" else _pieces(text))
            ]  # fmt: skip
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": ending, "usage": usage}, {"type": "message_stop"}]
    return head | ending | {"content": blocks}, events


def answer_embeddings(body, _, read):
    texts = body["input"] if isinstance(body["input"], list) else [body["input"]]
    randoms = [Random(str(text)) for text in texts]
    vectors = [[r.gauss(0, 0.03) for _ in range(body.get("dimensions", 1536))] for r in randoms]
    data = [{"object": "embedding", "index": n, "embedding": v} for n, v in enumerate(vectors)]
    usage = {"prompt_tokens": read, "total_tokens": read}
    return {"object": "list", "model": body["model"], "data": data, "usage": usage}, []


FORMATS = {
    "completions": answer_chat,
    "responses": answer_responses,
    "messages": answer_messages,
    "embeddings": answer_embeddings,
}
