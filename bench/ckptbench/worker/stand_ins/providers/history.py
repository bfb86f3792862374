"""Spare a provider's client a long history, wherever that cannot change the reply.

A client takes far longer to convert a long history than LangGraph takes to store it.
"""

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

from langchain_core.globals import get_llm_cache
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from ckptbench.support.threads import holding
from ckptbench.worker.stand_ins.providers import wire
from ckptbench.worker.stand_ins.replies import tokens
from ckptbench.worker.stand_ins.replies.requests import text_of

_SPOKEN = frozenset({"human", "ai", "tool", "HumanMessageChunk", "AIMessageChunk"})
# With any of these, earlier messages decide what is sent, or the app's code sees the request.
_READERS = (
    "cache",
    "use_previous_response_id",
    "http_client",
    "http_async_client",
    "client_args",
    "client_kwargs",
)


@contextlib.contextmanager
def shortened(
    model: Any, messages: list[BaseMessage], options: dict[str, Any]
) -> Iterator[list[BaseMessage]]:
    """The messages to give the model. Its reply still counts the tokens of them all."""
    if not type(model).__module__.startswith("langchain_"):
        yield messages  # The app's own class may read or change any of them.
        return
    is_read = get_llm_cache() or any(getattr(model, name, None) for name in _READERS)
    tools = [t for t in options.get("tools") or () if isinstance(t, dict) and "function" in t]
    original = wire.OriginalCall(tokens.characters_in_messages(messages), tools)
    with holding(wire.original_call, original):
        yield messages if is_read else _needed(messages)


def _needed(messages: list[BaseMessage]) -> list[BaseMessage]:
    """The opening instructions and the last exchange, which are all that decides a reply."""
    for start in range(len(messages) - 1, 0, -1):
        before, message = messages[start - 1 : start + 1]
        # Clients join a user's message to a result before it, and drop blank ones.
        is_answer = isinstance(before, AIMessage) and not before.tool_calls and _has_text(before)
        if is_answer and isinstance(message, HumanMessage) and _has_text(message):
            opening = list(itertools.takewhile(lambda each: each.type not in _SPOKEN, messages))
            is_plain = all(each.type in _SPOKEN for each in messages[len(opening) : start])
            return opening + messages[start:] if is_plain else messages
    return messages


def _has_text(message: BaseMessage) -> bool:
    return bool(text_of(message.content).strip())
