"""A coding agent: it rewrites one of its files each turn, and now and then reads a long log."""

import operator
from random import Random
from typing import Annotated, Any

from langchain_core.messages import ToolMessage
from langgraph.graph import START, MessagesState, StateGraph

from ckptbench import Text, answer, user_turn


class State(MessagesState):
    files: Annotated[dict[str, str], operator.or_]


def scenario(
    size: int = 3000, files: int = 12, log_size: int = 40_000, payload: str = "text"
) -> dict[str, Any]:
    text = Text(payload)

    def edit(state: State) -> dict[str, Any]:
        key = state["messages"][-1].id
        return {"files": {f"src/module_{Random(key).randrange(files)}.py": text(key, size)}}

    def test(state: State) -> dict[str, Any]:
        key = f"{state['messages'][-1].id}/test"
        output = text(key, log_size if Random(key).random() < 0.1 else 200)
        return {"messages": [ToolMessage(output, tool_call_id=key, id=key)]}

    def reply(state: State) -> dict[str, Any]:
        return {"messages": [answer(state["messages"], payload)]}

    graph = StateGraph(State).add_sequence([edit, test, reply]).add_edge(START, "edit")
    return {"graph": graph, "turn_input": lambda turn, seed: user_turn(turn, seed, payload)}
