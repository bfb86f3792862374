"""The two sides of a chat, and the time that a model takes."""

import time
from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage

from ckptbench.model.text import Text
from ckptbench.worker.stand_ins import model_time
from ckptbench.worker.stand_ins.messages import model_message, user_message


def user_turn(turn: int, seed: int, payload: str = "text", size: int = 200) -> dict[str, Any]:
    """The input of one chat turn."""
    key = f"{seed}/{turn}"
    return {"messages": [user_message(key, Text(payload)(key, size))]}


def answer(messages: Sequence[Any], payload: str = "text", size: int = 600) -> AIMessage:
    """A reply that depends only on the last message."""
    model_time.wait()
    key = messages[-1].id
    return model_message(key, Text(payload)(key, size))


def think(ms: float) -> None:
    """Take as long as a model would. `async` durability saves the last step in that time."""
    if ms:
        time.sleep(ms / 1000)
