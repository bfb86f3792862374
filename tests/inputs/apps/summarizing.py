"""Print the turns at which agents summarize: with a loopback provider, and then with stand-ins.

The system prompt is most of a request. Only the provider's count includes it, so that decides.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI

from ckptbench.model.profile import Profile
from ckptbench.model.text import Text
from ckptbench.worker import stand_ins

TURNS = 20
REPLY = Text()("reply", 600)


class Provider(BaseHTTPRequestHandler):
    """The provider counts a token for four characters. One body serves both clients."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        texts = [request.get("system", ""), *(each["content"] for each in request["messages"])]
        read, written = sum(4 + len(text) // 4 for text in texts), len(REPLY) // 4
        usage = {"prompt_tokens": read, "completion_tokens": written}
        usage |= {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
        message = {"role": "assistant", "content": REPLY}
        reply = {"id": "reply", "model": request["model"], "usage": usage, "role": "assistant"}
        reply["choices"] = [{"index": 0, "message": message, "finish_reason": "stop"}]
        reply |= {"type": "message", "content": [{"type": "text", "text": REPLY}]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


def summarized_at(model):
    summarizing = SummarizationMiddleware(model, trigger=("tokens", 7000), keep=("messages", 2))
    agent = create_agent(model, system_prompt=Text()("system", 20_000), middleware=[summarizing])
    messages, turns = [], []
    for turn in range(TURNS):
        if installed:
            installed.begin_turn(0, turn)
        sent = [*messages, Text()(turn, 200)]
        messages = agent.invoke({"messages": sent})["messages"]
        if len(messages) <= len(sent):
            turns.append(turn)
    return turns


def both(url):
    return {
        "openai": summarized_at(ChatOpenAI(model="gpt-4o", base_url=url, api_key="unused")),
        "anthropic": summarized_at(
            ChatAnthropic(model="claude-sonnet-4-5", base_url=url, api_key="unused")
        ),
    }


installed = None
with HTTPServer(("127.0.0.1", 0), Provider) as server:
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    results = {"loopback": both(url)}
    server.shutdown()
installed = stand_ins.install(Profile())
print(json.dumps(results | {"stand-ins": both(url)}))
