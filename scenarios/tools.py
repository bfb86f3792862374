"""A `create_agent` that calls none, one or two tools before each answer."""

from random import Random
from typing import Any

from langchain.agents import create_agent
from langchain_core.messages import BaseMessage, HumanMessage
from langchain_core.tools import tool

from ckptbench import ScriptedChatModel, Text, think, user_turn


def scenario(size: int = 1500, payload: str = "text", node_ms: float = 0.0) -> dict[str, Any]:
    text = Text(payload)

    @tool
    def search(query: str) -> str:
        """Search the help centre."""
        return text(query, size)

    def script(messages: list[BaseMessage]) -> list[tuple[str, dict[str, Any]]] | None:
        think(node_ms)
        last = messages[-1]
        calls = Random(last.id).choice([0, 1, 1, 2]) if isinstance(last, HumanMessage) else 0
        return [("search", {"query": f"{last.id} {n}"}) for n in range(calls)] or None

    return {
        "graph": create_agent(ScriptedChatModel(script=script, payload=payload), [search]),
        "turn_input": lambda turn, seed: user_turn(turn, seed, payload),
    }
