"""Replay and fork: the user regenerates an answer, then edits the question before it."""

from typing import Any

from langgraph.graph import START, MessagesState, StateGraph

from ckptbench import Rewind, answer, user_turn


def scenario(size: int = 600, payload: str = "text") -> dict[str, Any]:
    def reply(state: MessagesState) -> dict[str, Any]:
        return {"messages": [answer(state["messages"], payload, size)]}

    def turn_input(turn: int, seed: int) -> Any:
        ask = user_turn(turn, seed, payload)
        # Ask, answer, ask, answer, answer that again, ask something else instead, answer.
        return [ask, None, ask, None, Rewind(2), Rewind(3, ask), None][turn % 7]

    # The pause leaves a checkpoint to replay from under every durability, `exit` included.
    graph = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply")
    return {"graph": graph.compile(interrupt_before=["reply"]), "turn_input": turn_input}
