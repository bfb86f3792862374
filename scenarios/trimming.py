"""A chat that folds old messages into a summary, so that its state stops growing."""

from typing import Any

from langchain_core.messages import RemoveMessage
from langgraph.graph import START, MessagesState, StateGraph

from ckptbench import Text, answer, user_turn


class State(MessagesState):
    summary: str


def scenario(keep: int = 10, size: int = 600, payload: str = "text") -> dict[str, Any]:
    text = Text(payload)

    def reply(state: State) -> dict[str, Any]:
        return {"messages": [answer(state["messages"], payload, size)]}

    def summarize(state: State) -> dict[str, Any]:
        messages = state["messages"]
        if len(messages) <= 2 * keep:
            return {}
        old = [RemoveMessage(str(message.id)) for message in messages[: len(messages) - keep]]
        return {"messages": old, "summary": text(messages[-1].id, 2 * size)}

    graph = StateGraph(State).add_sequence([reply, summarize]).add_edge(START, "reply")
    return {"graph": graph, "turn_input": lambda turn, seed: user_turn(turn, seed, payload)}
