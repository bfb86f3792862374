"""A provider on a loopback port, whose sizes have long tails. It shares no code with the stand-ins.

It speaks OpenAI's Responses and Anthropic's Messages, with reasoning, and serves pages to tools.
"""

import base64
import contextlib
import json
import os
import runpy
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random
from unittest import mock

from stores import open_saver

from ckptbench.model.text import Text

# The median in bytes, and the standard deviation of the logarithm.
SIZES = {
    "user": (120, 0.8),
    "query": (60, 0.5),
    "lookup": (300, 0.7),
    "page": (4000, 0.7),
    "lead reply": (400, 0.7),
    "helper reply": (2500, 0.5),
    "lead reasoning": (3000, 0.6),
    "helper reasoning": (1000, 0.6),
    "thinking": (500, 0.6),
}
# By agent: the chance that a reply calls a tool, and the tools.
CALLS = {"lead": (0.45, ["task", "lookup"]), "helper": (0.6, ["page"])}


class Provider(ThreadingHTTPServer):
    """`sent` has every size that it drew, by kind."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.random, self.lock = Random(0), threading.Lock()
        self.sent = {kind: [] for kind in SIZES}

    def size(self, kind):
        median, spread = SIZES[kind]
        self.sent[kind].append(4 * (1 + int(median * self.random.lognormvariate(0, spread) / 4)))
        return self.sent[kind][-1]

    def text(self, kind):
        return Text()(self.random.random(), self.size(kind))

    def decide(self, body):
        """The encrypted reasoning, and then an answer or else a tool with its arguments."""
        agent = "lead" if any(tool["name"] == "task" for tool in body["tools"]) else "helper"
        secret = self.random.randbytes(self.size(f"{agent} reasoning") * 3 // 4)
        encrypted, (chance, tools) = base64.b64encode(secret).decode(), CALLS[agent]
        if self.random.random() >= chance:
            return encrypted, self.text(f"{agent} reply"), None, None
        tool, query = self.random.choice(tools), self.text("query")
        task = {"description": query, "subagent_type": "helper"}
        return encrypted, None, tool, task if tool == "task" else {"query": query}

    def responses(self, body):
        encrypted, answer, tool, arguments = self.decide(body)
        thought = {"type": "reasoning", "id": self.id("rs", 50), "summary": []}
        if tool:
            item = {"type": "function_call", "id": self.id("fc", 50), "name": tool}
            item |= {"call_id": self.id("call", 24), "arguments": json.dumps(arguments)}
        else:
            part = {"type": "output_text", "text": answer, "annotations": []}
            item = {"type": "message", "id": self.id("msg", 50), "role": "assistant"}
            item |= {"content": [part]}
        usage = {"input_tokens": 1800, "output_tokens": 200, "total_tokens": 2000}
        usage["input_tokens_details"] = {"cached_tokens": 0}
        usage["output_tokens_details"] = {"reasoning_tokens": 128}
        return {
            "id": self.id("resp", 50),
            "object": "response",
            "created_at": 1757719194,
            "status": "completed",
            "model": "gpt-5-2025-08-07",
            "metadata": {},
            "service_tier": "default",
            "output": [thought | {"encrypted_content": encrypted}, item | {"status": "completed"}],
            "usage": usage,
        }

    def messages(self, body):
        encrypted, answer, tool, arguments = self.decide(body)
        thought = {"type": "thinking", "thinking": self.text("thinking"), "signature": encrypted}
        call = {"type": "tool_use", "id": self.id("toolu", 24), "name": tool, "input": arguments}
        usage = {"input_tokens": 1800, "output_tokens": 200, "service_tier": "standard"}
        usage |= {"cache_creation_input_tokens": 0, "cache_read_input_tokens": 0}
        usage["cache_creation"] = {"ephemeral_5m_input_tokens": 0, "ephemeral_1h_input_tokens": 0}
        return {
            "id": self.id("msg", 24),
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [thought, call if tool else {"type": "text", "text": answer}],
            "stop_reason": "tool_use" if tool else "end_turn",
            "usage": usage,
        }

    def id(self, prefix, letters):
        return f"{prefix}_{self.random.randbytes(letters // 2).hex()}"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, provider = self.rfile.read(int(self.headers["Content-Length"])), self.server
        name = self.path.partition("?")[0].rpartition("/")[2]
        with provider.lock:
            is_tool = name in SIZES
            answer = provider.text(name) if is_tool else getattr(provider, name)(json.loads(body))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


def produce(app, graph, store, lengths):
    """Run an app's graph for real, in threads of these lengths. Gives the sizes that were sent."""
    with Provider() as provider, open_saver(store) as saver, contextlib.ExitStack() as stack:
        threading.Thread(target=provider.serve_forever, args=[0.01], daemon=True).start()
        stack.callback(provider.shutdown)
        with mock.patch.dict(os.environ, PROVIDER_URL=f"http://127.0.0.1:{provider.server_port}"):
            compiled = runpy.run_path(str(app))[graph]()
        compiled.checkpointer = saver
        for length in lengths:
            config = {"configurable": {"thread_id": str(uuid.uuid4())}}
            for _ in range(length):
                message = {"role": "user", "content": provider.text("user")}
                compiled.invoke({"messages": [message]}, config)
    return provider.sent
