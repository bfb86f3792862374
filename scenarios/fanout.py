"""`Send` hands the conversation to parallel workers, whose findings are gathered."""

import operator
from typing import Annotated, Any

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Send

from ckptbench import Text, answer, user_turn


class State(MessagesState):
    findings: Annotated[list[str], operator.add]


class Brief(MessagesState):
    part: int


def scenario(
    workers: int = 4, size: int = 300, history: bool = True, payload: str = "text"
) -> dict[str, Any]:
    text = Text(payload)

    def plan(state: State) -> list[Send]:
        messages = state["messages"] if history else state["messages"][-1:]
        return [Send("research", Brief(messages=messages, part=n)) for n in range(workers)]

    def research(state: Brief) -> dict[str, Any]:
        return {"findings": [text((state["messages"][-1].id, state["part"]), size)]}

    def reply(state: State) -> dict[str, Any]:
        return {"messages": [answer(state["messages"], payload)]}

    graph = StateGraph(State).add_node(research).add_node(reply)
    graph.add_conditional_edges(START, plan, ["research"]).add_edge("research", "reply")
    return {"graph": graph, "turn_input": lambda turn, seed: user_turn(turn, seed, payload)}
