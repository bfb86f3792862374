"""Play a saved conversation back, turn by turn."""

import functools
import string
from random import Random
from typing import Any

from langchain_core.messages import BaseMessage, SystemMessage, ToolMessage

from ckptbench.case import Conversation
from ckptbench.kit.messages import model_message, seeded_id, user_message


class Replay:
    def __init__(self, conversation: Conversation) -> None:
        self._turns = conversation.turns
        self._asked: tuple[int, int] = (0, 0)

    def user_turn(self, turn: int, seed: int) -> dict[str, Any]:
        self._asked = (turn, seed)
        messages, split = self._messages()
        return {"messages": messages[:split]}

    def replies(self) -> list[BaseMessage]:
        messages, split = self._messages()
        return messages[split:]

    def _messages(self) -> tuple[list[BaseMessage], int]:
        """The messages of the turn last asked for, and where its replies begin."""
        turn, seed = self._asked
        lap, index = divmod(turn, len(self._turns))
        saved = self._turns[index]
        messages = [
            _message(role, content.translate(_cipher(lap)), f"{seed}/{turn}/{number}")
            for number, (role, content) in enumerate(saved)
        ]
        replies = (n for n, (role, _) in enumerate(saved) if role in ("assistant", "tool"))
        return messages, next(replies, len(saved))


@functools.cache
def _cipher(lap: int) -> dict[int, int]:
    """Shuffle the alphabet on each further lap: repeated text would compress too well."""
    letters = string.ascii_lowercase
    shuffled = "".join(Random(lap).sample(letters, len(letters))) if lap else letters
    return str.maketrans(letters, shuffled)


def _message(role: str, content: str, key: str) -> BaseMessage:
    if role == "user":
        return user_message(key, content)
    if role == "assistant":
        return model_message(key, content)
    if role == "tool":
        return ToolMessage(content, tool_call_id=seeded_id(f"call {key}"), id=seeded_id(key))
    return SystemMessage(content, id=seeded_id(key))
