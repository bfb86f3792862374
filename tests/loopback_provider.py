"""A model provider on a loopback port, for running real apps for real. It shares no code with
ckptbench's stand-ins, so it can be the truth that they are held against.

It speaks OpenAI's chat completions, responses and embeddings, and Anthropic's messages, whole or
streamed, calls any tool, and fills any JSON schema. Any GET gives a page. An answer depends on the
seed and on what was last said, never on the order of requests.

    with Provider(seed=1) as provider:
        subprocess.run(..., env=os.environ | provider.variables)

`python tests/loopback_provider.py` prints those variables as shell commands, and serves until it is
ended.
"""

import argparse
import base64
import gzip
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pydoc_data.topics import topics
from random import Random

KEY = "sk-loopback-Zq7Lm2Xw9Rt4Vb6Nc1Hd8Kp3"
_PROSE = " ".join(" ".join(dict.fromkeys(topics.values())).split())
_REASONING_MODEL = re.compile(r"o\d|gpt-5")
_PIECE = 23  # Characters in each event of a stream, so that words and keys are split.


def prose(random, median, spread=0.6):
    """Real English, of a log-normal length."""
    size = min(max(round(random.lognormvariate(0, spread) * median), 3), 100_000)
    start = random.randrange(len(_PROSE) - size)
    return _PROSE[start : start + size].strip() or "yes"


@dataclass
class Asked:
    """A request, in no provider's format."""

    said: list
    """Pairs of a role (`user`, `assistant` or `tool`) and its text."""
    tools: dict
    """The schema of each one's arguments, by name."""
    must_call: list
    schema: dict | None
    reasons: bool
    random: Random = None

    @property
    def rounds(self):
        """How often the model has had results since the user last spoke."""
        roles = "".join(role[0] for role, _ in self.said)
        return len(re.findall("t+", roles.rpartition("u")[2]))


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a tool's name and its arguments."""


def fill(schema, random, root=None, name="", depth=0):
    """A value of a JSON schema."""
    root = root or schema
    if "$ref" in schema:
        found = root
        for part in schema["$ref"].split("/")[1:]:
            found = found[part]
        return fill(found, random, root, name, depth)
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        real = [each for each in options if each.get("type") != "null"] or options
        return fill(random.choice(real if depth < 5 else options), random, root, name, depth + 1)
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else None):
        return random.choice(values)
    kind = schema.get("type", "object" if "properties" in schema else "string")
    kind = (kind[0] if isinstance(kind, list) else kind).lower()
    if kind == "object":
        return {
            key: fill(inner, random, root, key, depth + 1)
            for key, inner in schema.get("properties", {}).items()
            if key in schema.get("required", [key] if depth < 5 else [])
        }
    if kind == "array":
        count = max(random.randint(1, 3) if depth < 5 else 0, schema.get("minItems", 0))
        items = range(min(count, schema.get("maxItems", count)))
        return [fill(schema.get("items", {}), random, root, name, depth + 1) for _ in items]
    if kind in ("integer", "number"):
        low = schema.get("minimum", schema.get("exclusiveMinimum", 0) + 1)
        return min(low + random.randint(0, 4), schema.get("maximum", low + 4))
    if kind in ("boolean", "null"):
        return random.random() < 0.5 if kind == "boolean" else None
    if schema.get("format") in ("date", "date-time"):
        return "2026-03-14" + "T09:30:00Z" * (schema["format"] != "date")
    if re.search("path|file", name):
        return f"/{random.randbytes(4).hex()}.md"
    text = prose(random, 900 if re.search("content|text|report|summary", name) else 60)
    return text.ljust(schema.get("minLength", 0), ".")[: schema.get("maxLength")]


def usual_reply(asked):
    """Mostly a call or two of random tools, less often after each result, and then text."""
    random = asked.random
    calls = random.random() < (0.7, 0.3, 0.1, 0)[min(asked.rounds, 3)]
    if names := asked.must_call or (calls and list(asked.tools)):
        count = 1 if asked.must_call else random.choice([1, 1, 1, 2])
        chosen = random.choices(names, k=count)
        return Reply(calls=[(name, fill(asked.tools[name], random)) for name in chosen])
    return Reply(json.dumps(fill(asked.schema, random)) if asked.schema else prose(random, 600))


class Provider(ThreadingHTTPServer):
    """`reply` takes an Asked and gives a Reply, for an app that needs particular answers."""

    daemon_threads = True

    def __init__(self, seed=0, reply=usual_reply, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.seed, self.reply = seed, reply
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        """The path of each so far."""

    @property
    def variables(self):
        """They point the providers' clients here, and every proxy too."""
        urls = {"OPENAI_BASE_URL": f"{self.url}/v1", "OPENAI_API_BASE": f"{self.url}/v1"}
        urls |= dict.fromkeys(("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "MINE"), self.url)
        proxies = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), self.url)
        proxies["no_proxy"] = "127.0.0.1"
        proxies |= {name.upper(): value for name, value in proxies.items()}
        return urls | proxies | {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": KEY}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def page(self, handler):
        """The status, the headers and the content for a GET. Override it for other pages."""
        text = prose(Random(f"{self.seed} {handler.path}"), 3000, 0.8)
        return 200, {"Content-Type": "text/plain; charset=utf-8"}, text.encode()

    def answer(self, asked):
        asked.random = Random(f"{self.seed} {asked.said[-3:]} {len(asked.said)}")
        return self.reply(asked)


class _Handler(BaseHTTPRequestHandler):
    protocol_version, wbufsize = "HTTP/1.1", -1

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send(*self.server.page(self))

    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        speak = _FORMATS.get(self.path.partition("?")[0].rpartition("/")[2])
        if not speak:
            return self._send(404, {}, b"")
        body = json.loads(sent)
        whole, events = speak(body, self.server.answer, len(sent) // 4)
        if not body.get("stream"):
            return self._send(200, {"Content-Type": "application/json"}, json.dumps(whole).encode())
        names = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
        lines = (f"{name}data: {json.dumps(e)}\n\n" for name, e in zip(names, events, strict=True))
        text = "".join(lines) + "data: [DONE]\n\n" * (speak is _chat)
        return self._send(200, {"Content-Type": "text/event-stream"}, text.encode())

    def _send(self, status, headers, content):
        self.server.requests.append(self.path)
        if "gzip" in self.headers.get("Accept-Encoding", ""):
            headers, content = headers | {"Content-Encoding": "gzip"}, gzip.compress(content, 1)
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(content)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)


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


def _chat(body, answer, read):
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


def _responses(body, answer, read):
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


def _messages(body, answer, read):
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


def _embeddings(body, _, read):
    texts = body["input"] if isinstance(body["input"], list) else [body["input"]]
    randoms = [Random(str(text)) for text in texts]
    vectors = [[r.gauss(0, 0.03) for _ in range(body.get("dimensions", 1536))] for r in randoms]
    data = [{"object": "embedding", "index": n, "embedding": v} for n, v in enumerate(vectors)]
    usage = {"prompt_tokens": read, "total_tokens": read}
    return {"object": "list", "model": body["model"], "data": data, "usage": usage}, []


_FORMATS = {
    "completions": _chat, "responses": _responses, "messages": _messages, "embeddings": _embeddings
}  # fmt: skip

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n\n")[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--port", type=int, default=0)
    served = Provider(**vars(parser.parse_args()))
    print(
        *(f"export {name}={value}" for name, value in served.variables.items()),
        sep="\n",
        flush=True,
    )
    served.serve_forever()
