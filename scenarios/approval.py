"""Human in the loop: one turn drafts and pauses, and the next one approves."""

from typing import Any

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from ckptbench import answer, user_turn


def scenario(size: int = 600, payload: str = "text") -> dict[str, Any]:
    def draft(state: MessagesState) -> dict[str, Any]:
        return {"messages": [answer(state["messages"], payload, size)]}

    def send(state: MessagesState) -> dict[str, Any]:
        approved = interrupt({"draft": state["messages"][-1].content})
        return {"messages": [answer(state["messages"], payload, 80)] if approved else []}

    def turn_input(turn: int, seed: int) -> Any:
        return Command(resume=True) if turn % 2 else user_turn(turn, seed, payload)

    graph = StateGraph(MessagesState).add_sequence([draft, send]).add_edge(START, "draft")
    return {"graph": graph, "turn_input": turn_input}
