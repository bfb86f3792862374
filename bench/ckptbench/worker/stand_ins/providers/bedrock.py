"""A reply as langchain-aws makes it from Bedrock's Converse API. boto3 itself is not answered."""

from typing import Any

from langchain_core.messages import AIMessage

from ckptbench.worker.stand_ins.installation import StandIns
from ckptbench.worker.stand_ins.messages import seeded_id
from ckptbench.worker.stand_ins.providers import reasoning

PROVIDER = "amazon_bedrock"
_LATENCY_MS = 2000


def reshape(stand_ins: StandIns, model: Any, message: AIMessage, key: str) -> None:
    """Give a generic reply Bedrock's metadata, and its reasoning if the model would reason."""
    name, request = str(getattr(model, "model_id", "")), seeded_id(f"request {key}")
    headers = {
        "date": "Thu, 01 Jan 2026 00:00:00 GMT",
        "content-type": "application/json",
        "content-length": str(len(message.text)),
        "connection": "keep-alive",
        "x-amzn-requestid": request,
    }
    http = {"RequestId": request, "HTTPStatusCode": 200, "HTTPHeaders": headers, "RetryAttempts": 0}
    message.response_metadata = {
        "ResponseMetadata": http,
        "stopReason": "tool_use" if message.tool_calls else "end_turn",
        "metrics": {"latencyMs": [_LATENCY_MS]},
        "model_name": name,
    }
    fields = getattr(model, "additional_model_request_fields", None)
    fields = fields or getattr(model, "model_kwargs", None) or {}
    if not reasoning.claude_thinks(name, fields.get("thinking") or fields.get("reasoningConfig")):
        message.additional_kwargs = reasoning.as_extras(stand_ins, key)
        return
    text, signature = reasoning.thought(stand_ins, key, reasoning.THINKING, reasoning.SIGNATURE)
    message.additional_kwargs = {}
    message.content = [
        {"type": "reasoning_content", "reasoning_content": {"text": text, "signature": signature}},
        *([{"type": "text", "text": message.content}] if message.content else []),
    ]
