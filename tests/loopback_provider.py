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
import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random

from loopback_formats import FORMATS, answer_chat
from loopback_replies import prose, usual_reply

KEY = "sk-loopback-Zq7Lm2Xw9Rt4Vb6Nc1Hd8Kp3"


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
        speak = FORMATS.get(self.path.partition("?")[0].rpartition("/")[2])
        if not speak:
            return self._send(404, {}, b"")
        body = json.loads(sent)
        whole, events = speak(body, self.server.answer, len(sent) // 4)
        if not body.get("stream"):
            return self._send(200, {"Content-Type": "application/json"}, json.dumps(whole).encode())
        names = (f"event: {event['type']}\n" if "type" in event else "" for event in events)
        lines = (f"{name}data: {json.dumps(e)}\n\n" for name, e in zip(names, events, strict=True))
        text = "".join(lines) + "data: [DONE]\n\n" * (speak is answer_chat)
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
