"""Ollama's chat and embeddings."""

import json

from ckptbench.worker.stand_ins.installation import StandIns
from ckptbench.worker.stand_ins.providers import reasoning, wire
from ckptbench.worker.stand_ins.providers.openai_chat import request_in
from ckptbench.worker.stand_ins.providers.wire import Body, Json
from ckptbench.worker.stand_ins.replies.decision import decide

_DIMENSIONS = 768  # Those of nomic-embed-text.
_NANOSECONDS_PER_TOKEN = 20_000_000


def chat(stand_ins: StandIns, body: Json, path: str) -> Body:
    reply = decide(stand_ins, request_in(body))
    head = {"model": body.get("model"), "created_at": "2026-01-01T00:00:00.000000Z"}
    message: Json = {"role": "assistant", "content": reply.text}
    if body.get("think"):
        message["thinking"] = reasoning.thought(stand_ins, reply.key, reasoning.THINKING).text
    if reply.calls:
        message["tool_calls"] = [{"function": call._asdict()} for call in reply.calls]
    durations = ("total_duration", "load_duration", "prompt_eval_duration", "eval_duration")
    ending = {
        "done": True,
        "done_reason": "stop",
        "prompt_eval_count": wire.tokens(body),
        "eval_count": reply.output_tokens,
    } | dict.fromkeys(durations, reply.output_tokens * _NANOSECONDS_PER_TOKEN)
    if body.get("stream") is False:
        return wire.whole(head | {"message": message} | ending)
    empty = {"role": "assistant", "content": ""}
    lines = [head | {"message": message, "done": False}, head | {"message": empty} | ending]
    return Body("application/x-ndjson", "".join(f"{json.dumps(x)}\n" for x in lines).encode())


def embed(body: Json, path: str) -> Body:
    texts = [body["input"]] if isinstance(body["input"], str) else body["input"]
    vectors = [wire.vector(text, body.get("dimensions") or _DIMENSIONS) for text in texts]
    return wire.whole({"model": body.get("model"), "embeddings": vectors})
