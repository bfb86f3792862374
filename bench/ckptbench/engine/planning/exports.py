"""Find the messages in the records of an export: requests, runs, examples and thread states."""

import contextlib
import json
from typing import Any

from ckptbench.engine.planning.saved_messages import ROLES, SHAPE, SavedMessage, read_message
from ckptbench.support.errors import InputError

# The keys under which records keep messages, in the order of a conversation.
_HOLDERS = (
    "system", "instructions", "chat_history", "history", "messages", "input", "request", "body",
    "response", "output", "preferred_output", "message", "values", "channel_values", "checkpoint",
    "kwargs", "items", "data",
)  # fmt: skip
_TEXT_ROLES = {"system": "system", "instructions": "system", "input": "user", "output": "assistant"}


def lower_keys(record: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): value for key, value in record.items()}


def is_run(record: object) -> bool:
    """Whether it is a LangSmith run or dataset example."""
    return isinstance(record, dict) and ("inputs" in record or "run_type" in record)


def messages_in(value: Any) -> list[SavedMessage]:
    match value:
        case [str(role), str() | list() as content] if role.lower() in ROLES:
            return messages_in({"role": role, "content": content})
        case list():
            is_history = any(isinstance(v, dict) and read_message(lower_keys(v)) for v in value)
            return [message for each in value for message in _listed(each, is_history)]
        case dict():
            return _in_record(lower_keys(value))
    return []


def _listed(value: Any, in_history: bool) -> list[SavedMessage]:
    """What stands among messages is never passed over, since its bytes would be missing."""
    if isinstance(value, str):  # LangGraph takes a bare string as the user's message.
        return [SavedMessage("user", {"content": value})]
    found = messages_in(value)
    if not found and isinstance(value, dict) and (in_history or "content" in value):
        raise InputError(why_no_message(value))
    return found


def why_no_message(record: object) -> str:
    if isinstance(record, dict) and isinstance(kind := record.get("type"), str):
        return f"the type {kind[:30]!r} is not that of a known message or item"
    return f"no role, and no list of messages; {SHAPE}"


def _in_record(record: dict[str, Any]) -> list[SavedMessage]:
    if message := read_message(record):
        return [message]
    if isinstance(record.get("mapping"), dict):
        return _chatgpt(record)
    if is_run(record):
        return _run(record)
    if alternatives := record.get("choices") or record.get("generations"):
        return messages_in(alternatives)[:1]
    if record.get("object") == "response":
        return [message for item in record.get("output") or () for message in _listed(item, True)]
    found = []
    for key in _HOLDERS:
        value = _decoded(record.get(key)) if key == "messages" else record.get(key)
        if value and isinstance(value, str) and key in (*_TEXT_ROLES, "messages"):
            found.append(SavedMessage(_TEXT_ROLES.get(key, "user"), {"content": value}))
        elif value and key == "system":
            found += messages_in({"role": "system", "content": value})
        else:
            found += messages_in(value)
    return found


def _decoded(value: object) -> Any:
    """An export of a table, such as LangSmith's bulk export, holds each nested field as JSON."""
    with contextlib.suppress(ValueError):
        if isinstance(value, str) and isinstance(parsed := json.loads(value), dict | list | None):
            return parsed
    return value


def _field(run: dict[str, Any], name: str) -> Any:
    if (value := _decoded(run.get(name))) and isinstance(value, str):
        raise InputError(
            f"its {name} are text, but not a JSON object; they may have been cut short"
        )
    return value


def _run(run: dict[str, Any]) -> list[SavedMessage]:
    if "inputs" not in run:
        raise InputError("it has no inputs or outputs; export the runs with them (`--full`)")
    inputs, outputs = _field(run, "inputs"), _field(run, "outputs")
    asked = messages_in(inputs) or _texts("user", inputs)
    answered = messages_in(outputs) or _texts("assistant", outputs)
    # A graph's output is its whole state, which holds the input already.
    return answered if any(message.role == "user" for message in answered) else asked + answered


def _texts(role: str, values: object) -> list[SavedMessage]:
    """An example such as {"question": ...} has text under names of the user's choosing."""
    texts = [v for v in values.values() if isinstance(v, str)] if isinstance(values, dict) else []
    return [SavedMessage(role, {"content": "\n".join(texts)})] if texts else []


def runs_to_read(trace: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Of one trace's runs, the root if it holds messages, or else the model calls.

    The other runs repeat those messages, or hold some that never reached the thread.
    """
    runs = list(trace)
    for run in runs:
        runs += run.get("child_runs") or ()
    roots = [run for run in runs if not run.get("parent_run_id")][:1]
    if any(messages_in(_field(root, "outputs")) for root in roots):
        return roots
    calls = [run for run in runs if run.get("run_type") == "llm"]
    return sorted(calls, key=start_time) or roots or runs[:1]


def start_time(run: dict[str, Any]) -> str:
    return str(run.get("dotted_order") or run.get("start_time") or "")


def _chatgpt(conversation: dict[str, Any]) -> list[SavedMessage]:
    """The branch that was last shown, from a tree that also holds edits and regenerated replies."""
    nodes, found = dict(conversation["mapping"]), []
    at = conversation.get("current_node") or next(reversed(nodes), None)
    while node := nodes.pop(at, None):
        at = node.get("parent")
        if message := node.get("message"):
            saved = message.get("content") or {}
            parts = saved.get("parts") or saved.get("thoughts")
            parts = parts or [saved.get(key) or "" for key in ("text", "result", "content")]
            content = "".join(parts) if all(isinstance(part, str) for part in parts) else parts
            if content:
                found += messages_in({"role": message["author"]["role"], "content": content})
    return found[::-1]
