"""Read one saved message, in OpenAI's forms or LangChain's, into LangChain's fields."""

import functools
import json
from dataclasses import dataclass
from typing import Any

import msgspec

from ckptbench.support.errors import InputError

SHAPE = 'a message is an object such as {"role": "user", "content": "Hello"}'
ROLES = {
    "user": "user", "human": "user", "assistant": "assistant", "ai": "assistant",
    "system": "system", "developer": "system", "tool": "tool", "function": "tool",
}  # fmt: skip
_KEPT = ("name", "tool_call_id", "artifact", "status", "additional_kwargs", "usage_metadata")
# What LangChain's OpenAI clients put in additional_kwargs.
_ADDITIONAL = ("function_call", "audio", "refusal", "reasoning_content")
# The Responses API's items that are neither a message, nor a call, nor a call's output, each with
# the role of the message in whose content langchain-openai keeps it.
_ITEM_ROLES = {
    **dict.fromkeys(("additional_tools", "configuration_update", "compaction_trigger"), "system"),
    "mcp_approval_response": "user",
    **dict.fromkeys(
        (
            "reasoning", "reasoning_deadline", "current_time_reminder", "compaction", "program",
            "program_output", "mcp_list_tools", "mcp_approval_request", "tool_search_output",
        ),
        "assistant",
    ),
}  # fmt: skip
_FIELD_TYPES: dict[str, Any] = {
    "content": str | list[str | dict[str, Any]],
    "additional_kwargs": dict[str, Any],
    "response_metadata": dict[str, Any],
    "tool_calls": list[dict[str, Any]],
}


@dataclass(frozen=True, repr=False)
class SavedMessage:
    """A saved message is a role and LangChain's fields, whatever format it came in."""

    role: str
    fields: dict[str, Any]
    complete: bool = False
    """LangChain saved it, so no field is missing."""
    item: bool = False
    """It is one of the Responses API's items, several of which make up one reply."""

    @functools.cached_property
    def key(self) -> str:
        """What stays the same when a later record repeats this message."""
        if self.role == "system":  # Its text may change with each request, as a date does.
            return self.role
        calls = [call.get("id") for call in self.fields.get("tool_calls", ())]
        return json.dumps(
            [self.role, self.fields["content"], calls], ensure_ascii=False, sort_keys=True
        )


def read_message(record: dict[str, Any]) -> SavedMessage | None:
    """None if the record is no message, though it may hold some."""
    kind = str(record.get("type", "")).strip().lower()
    if "lc" in record and isinstance(record.get("kwargs"), dict) and record.get("id"):  # dumpd
        name = str(record["id"][-1]).lower()
        return _langchain(name, record["kwargs"]) if "message" in name else None
    if isinstance(record.get("data"), dict) and "content" in record["data"]:  # messages_to_dict
        return _langchain(kind, record["data"])
    if "response_metadata" in record or ("additional_kwargs" in record and "role" not in record):
        return _langchain(kind or str(record.get("role")), record)  # model_dump
    if kind == "item_reference":
        raise InputError("an item_reference stands for an item that only OpenAI's server holds")
    if kind in _ITEM_ROLES or kind.endswith(("_call", "_call_output")):
        return _responses_item(kind, record)
    if "role" in record or (kind and "content" in record) or kind in ROLES:
        return _openai(_role(record.get("role", kind)), record)
    return None


def _role(typed: object) -> str:
    if (role := ROLES.get(str(typed).strip().lower())) is None:
        raise InputError(f"the role {str(typed)[:30]!r} is not one of {', '.join(ROLES)}")
    return role


def _langchain(kind: str, saved: dict[str, Any]) -> SavedMessage:
    # add_messages turns a chunk into a whole message, without these two fields.
    kind = kind.removesuffix("chunk").removesuffix("message")
    fields = {k: v for k, v in saved.items() if k not in ("tool_call_chunks", "chunk_position")}
    role = _role(saved.get("role") if kind == "chat" else kind)
    return SavedMessage(role, _checked({"content": ""} | fields | {"type": kind}), complete=True)


def _openai(role: str, saved: dict[str, Any]) -> SavedMessage:
    if not saved.keys() & {"content", "tool_calls", *_ADDITIONAL}:
        raise InputError(f"no content; {SHAPE}")
    content = saved.get("content")
    blocks = content if isinstance(content, list) else []
    if not isinstance(content, str | list | None) or not all(
        isinstance(b, str | dict) for b in blocks
    ):
        content = json.dumps(content, ensure_ascii=False)
    fields: dict[str, Any] = {"content": content or ""}
    fields |= {key: saved[key] for key in _KEPT if saved.get(key) is not None}
    _checked(fields | {"tool_calls": saved.get("tool_calls") or []})
    if additional := {key: saved[key] for key in _ADDITIONAL if saved.get(key)}:
        fields["additional_kwargs"] = fields.get("additional_kwargs", {}) | additional
    for call in saved.get("tool_calls") or ():
        _add_call(fields, call.get("id"), call.get("function") or call.get("custom") or call)
    # Anthropic sends a tool's result as the user's message, but it begins no turn.
    if any(isinstance(block, dict) and block.get("type") == "tool_result" for block in blocks):
        role = "tool"
    if role != "tool":
        fields.pop("status", None)
    return SavedMessage(role, fields)


def _responses_item(kind: str, item: dict[str, Any]) -> SavedMessage:
    if kind.endswith("_call_output"):
        result = {"content": item.get("output"), "tool_call_id": item.get("call_id")}
        return _openai("tool", result)
    # langchain-openai keeps each item as a content block, and a function call as a tool call too.
    fields = {"content": [item]}
    if kind == "function_call":
        _add_call(fields, item.get("call_id"), item)
    return SavedMessage(_ITEM_ROLES.get(kind, "assistant"), fields, item=True)


def _add_call(fields: dict[str, Any], call_id: object, function: dict[str, Any]) -> None:
    arguments = function.get("args", function.get("arguments", function.get("input"))) or {}
    try:
        parsed = json.loads(arguments) if isinstance(arguments, str) else arguments
    except ValueError:
        parsed = None
    call = {"name": str(function.get("name", "")), "args": parsed, "id": call_id and str(call_id)}
    if isinstance(parsed, dict):
        fields.setdefault("tool_calls", []).append(call)
    else:
        invalid = call | {"args": str(arguments), "error": None}
        fields.setdefault("invalid_tool_calls", []).append(invalid)


def _checked(fields: dict[str, Any]) -> dict[str, Any]:
    for name in _FIELD_TYPES.keys() & fields.keys():
        try:
            msgspec.convert(fields[name], _FIELD_TYPES[name])
        except msgspec.ValidationError as error:
            raise InputError(f"a message's {name} has the wrong type: {error}") from None
        except UnicodeError:
            pass  # Half a surrogate pair, which is replaced later.
    return fields


def join_items(messages: list[SavedMessage]) -> list[SavedMessage]:
    """Make one reply of each run of Responses items, as a LangChain client does."""
    joined: list[SavedMessage] = []
    for message in messages:
        last = joined[-1] if joined else None
        if last and last.role == message.role == "assistant" and (last.item or message.item):
            fields = last.fields | {"content": _blocks(last) + _blocks(message)}
            for name in {"tool_calls", "invalid_tool_calls"} & message.fields.keys():
                fields[name] = fields.get(name, []) + message.fields[name]
            joined[-1] = SavedMessage("assistant", fields, item=True)
        else:
            joined.append(message)
    return joined


def _blocks(message: SavedMessage) -> list[Any]:
    content = message.fields["content"]
    return content if isinstance(content, list) else [{"type": "text", "text": content}]
