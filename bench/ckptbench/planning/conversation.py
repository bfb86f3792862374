"""Read saved chat messages: one JSON object a line, with a role and content."""

import json
from pathlib import Path
from typing import Any

from ckptbench.case import Conversation
from ckptbench.errors import InputError
from ckptbench.files import read_text

MAX_BYTES = 100_000_000
_ROLES = {
    "user": "user", "human": "user", "assistant": "assistant", "ai": "assistant",
    "system": "system", "developer": "system", "tool": "tool", "function": "tool",
}  # fmt: skip


def read_conversation(file: Path) -> Conversation:
    turns: list[list[tuple[str, str]]] = [[]]
    for number, line in enumerate(read_text(file, MAX_BYTES).split("\n"), 1):
        if line.strip():
            role, content = _message(line, f"{file.name}, line {number}")
            if role == "user" and any(earlier == "user" for earlier, _ in turns[-1]):
                turns.append([])
            turns[-1].append((role, content))
    if not any(role == "user" for role, _ in turns[0]):
        raise InputError(f"{file.name} has no message whose role is user")
    return Conversation(file.name, tuple(map(tuple, turns)))


def _message(line: str, where: str) -> tuple[str, str]:
    shape = 'each line is one object, as in {"role": "user", "content": "Hello"}'
    try:
        message: Any = json.loads(line)
    except (ValueError, RecursionError):
        raise InputError(f"{where}: not JSON; {shape}") from None
    fields = {k.strip().lower(): v for k, v in message.items()} if isinstance(message, dict) else {}
    role = fields.get("role", fields.get("type"))
    if role is None or not fields.keys() & {"content", "tool_calls"}:
        raise InputError(f"{where}: no {'role' if role is None else 'content'}; {shape}")
    if (known := _ROLES.get(str(role).strip().lower())) is None:
        raise InputError(f"{where}: the role {str(role)[:30]!r} is not one of {', '.join(_ROLES)}")
    # Content blocks and tool calls take about their JSON's bytes in a checkpoint too.
    pieces = [fields.get("content"), fields.get("tool_calls")]
    texts = [p if isinstance(p, str) else json.dumps(p, ensure_ascii=False) for p in pieces if p]
    return known, "".join(texts).encode(errors="replace").decode()
