"""Forecasts from a learnt profile, against the store that it was learnt from.

An agent with the real ChatOpenAI talks to a loopback provider whose sizes have long tails.
"""

import contextlib
import itertools
import json
import os
import runpy
import tempfile
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random
from unittest import mock

from stores import new_database, open_saver, totals
from timing import chosen

import ckptbench
from ckptbench.backends.postgres.cluster import find_binaries, private_cluster
from ckptbench.model.text import Text
from ckptbench.support.units import format_bytes

THREADS = 150
# The median in bytes, and the standard deviation of the logarithm.
SIZES = {
    "user": (120, 1.0),
    "reply": (700, 0.9),
    "query": (40, 0.6),
    "search": (2500, 1.0),
    "lookup": (300, 0.7),
}
APP = '''
import os

import httpx
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

URL = os.environ.get("PROVIDER_URL", "http://127.0.0.1:9")
client = httpx.Client(base_url=URL, trust_env=False)

def search(query: str) -> str:
    """Search the web."""
    return client.post("/search").json()

def lookup(query: str) -> str:
    """Look a customer up."""
    return client.post("/lookup").json()

graph = create_agent(ChatOpenAI(model="gpt-4o-mini", base_url=URL), [search, lookup])
'''
random, numbers = Random(0), itertools.count()


def text(kind):
    median, spread = SIZES[kind]
    return Text("text")(next(numbers), 1 + int(median * random.lognormvariate(0, spread)))


def completion():
    """Four replies in ten call tools, so the rounds of a turn have a long tail too."""
    message = {"role": "assistant", "content": text("reply")}
    if calling := random.random() < 0.4:
        names = random.choices(["search", "lookup"], [1, 2], k=random.choice([1, 1, 1, 2, 3]))
        message["content"], message["tool_calls"] = None, list(map(call, names))
    return {
        "id": f"chatcmpl-{uuid.uuid4().hex[:29]}",
        "object": "chat.completion",
        "model": "gpt-4o-mini-2024-07-18",
        "system_fingerprint": "fp_560af6e559",
        "service_tier": "default",
        "choices": [
            {"index": 0, "message": message, "finish_reason": "tool_calls" if calling else "stop"}
        ],
        "usage": {
            "prompt_tokens": 1800,
            "completion_tokens": 200,
            "total_tokens": 2000,
            "prompt_tokens_details": {"audio_tokens": 0, "cached_tokens": 0},
            "completion_tokens_details": dict.fromkeys(
                (
                    "accepted_prediction_tokens",
                    "audio_tokens",
                    "reasoning_tokens",
                    "rejected_prediction_tokens",
                ),
                0,
            ),
        },
    }


def call(name):
    function = {"name": name, "arguments": json.dumps({"query": text("query")})}
    return {"id": f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}


class Provider(BaseHTTPRequestHandler):
    """The provider answers for the model and for both tools."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        with DRAWING:
            answer = completion() if self.path == "/chat/completions" else text(self.path[1:])
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass


DRAWING = threading.Lock()


def produce(app, store):
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as provider, open_saver(store) as saver:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        settings = {
            "PROVIDER_URL": f"http://127.0.0.1:{provider.server_port}",
            "OPENAI_API_KEY": "unused",
        }
        with mock.patch.dict(os.environ, settings):
            graph = runpy.run_path(app)["graph"]
        graph.checkpointer = saver
        for _ in range(THREADS):
            config = {"configurable": {"thread_id": str(uuid.uuid4())}}
            for _ in range(min(1 + int(random.lognormvariate(1.4, 0.7)), 20)):
                graph.invoke({"messages": [{"role": "user", "content": text("user")}]}, config)
        provider.shutdown()


def forecast(backend):
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        app, store = folder / "agent.py", folder / "store.db"
        if backend == "postgres":
            store = new_database(stack.enter_context(private_cluster(find_binaries())))
        app.write_text(APP)
        produce(app, store)
        *_, logical, disk = totals(store)
        audit = ckptbench.inspect(store, out=folder / "audit", quiet=True).folder
        print(f"{backend}: {format_bytes(logical)} logical, {format_bytes(disk)} on disk")
        for label, profile in (("learnt", audit / "profile.toml"), ("assumed", None)):
            row = ckptbench.size(
                f"{app}:graph",
                profile=profile,
                lengths=audit / "lengths.csv",
                threads_per_day=THREADS,
                retention="1d",
                backend=backend,
                reducer="as-is",
                measure_for="45s",
                out=folder / label,
                quiet=True,
            ).table.iloc[0]
            print(
                f"  {label} sizes: {row.status}, logical {row.logical_bytes / logical - 1:+.1%}, "
                f"disk {row.disk_bytes / disk - 1:+.1%}"
            )


if __name__ == "__main__":
    chosen(sqlite=lambda: forecast("sqlite"), postgres=lambda: forecast("postgres"))
