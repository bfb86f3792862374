"""A subgraph receives the whole history each turn, and saves its own copy of it."""

from typing import Any

from langgraph.graph import START, MessagesState, StateGraph

from ckptbench import answer, user_turn


def scenario(size: int = 600, payload: str = "text") -> dict[str, Any]:
    def reply(state: MessagesState) -> dict[str, Any]:
        return {"messages": [answer(state["messages"], payload, size)]}

    expert = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile()
    graph = StateGraph(MessagesState).add_node("expert", expert).add_edge(START, "expert")
    return {"graph": graph, "turn_input": lambda turn, seed: user_turn(turn, seed, payload)}
