"""One node appends a string to a list each turn: the graph of the published table."""

import operator
from typing import Annotated, Any, TypedDict

from langgraph.config import get_config
from langgraph.graph import START, StateGraph

from ckptbench import Text


class State(TypedDict):
    log: Annotated[list[str], operator.add]


def scenario(size: int = 200, payload: str = "text") -> dict[str, Any]:
    text = Text(payload)

    # The node's name is in every checkpoint. The published one has 11 letters too.
    def append_line(state: State) -> State:
        thread = get_config()["configurable"]["thread_id"]
        return {"log": [text((thread, len(state["log"])), size)]}

    graph = StateGraph(State).add_node(append_line).add_edge(START, "append_line")
    return {"graph": graph, "turn_input": lambda turn, seed: {"log": []}}
