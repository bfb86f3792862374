"""Messages with the ids and metadata that a hosted model's have, since those cost bytes."""

import uuid
from collections.abc import Sequence
from random import Random
from typing import Any

from langchain_core.messages import AIMessage, HumanMessage


def seeded_id(key: object) -> str:
    return str(uuid.UUID(int=Random(f"id {key}").getrandbits(128), version=4))


def user_message(key: object, content: str) -> HumanMessage:
    return HumanMessage(content, id=seeded_id(key))


def model_message(
    key: object,
    content: str,
    tool_calls: Sequence[tuple[str, dict[str, Any]]] = (),
    input_tokens: int | None = None,
) -> AIMessage:
    """Without `input_tokens`, it reports a seeded number of them."""
    random = Random(f"reply {key}")
    seeded = 400 + random.getrandbits(12)
    prompt, completion = input_tokens or seeded, 10 + len(content) // 4
    return AIMessage(
        content,
        id=f"lc_run--{seeded_id(f'reply {key}')}-0",
        tool_calls=[
            {"name": name, "args": args, "id": f"call_{random.randbytes(12).hex()}"}
            for name, args in tool_calls
        ],
        additional_kwargs={"refusal": None},
        usage_metadata={
            "input_tokens": prompt,
            "output_tokens": completion,
            "total_tokens": prompt + completion,
            "input_token_details": {"audio": 0, "cache_read": prompt // 2},
            "output_token_details": {"audio": 0, "reasoning": 0},
        },
        response_metadata={
            "id": f"chatcmpl-{random.randbytes(14).hex()}",
            "model_name": "scripted-2026-01-01",
            "model_provider": "scripted",
            "finish_reason": "tool_calls" if tool_calls else "stop",
            "system_fingerprint": "fp_0c5e1d7a42",
            "service_tier": "default",
            "logprobs": None,
        },
    )
