"""A line of 50 nodes, each adding a string: many steps in one turn."""

import operator
from typing import Annotated, Any, TypedDict

from langgraph.graph import START, StateGraph

from ckptbench import Text, think


class State(TypedDict):
    topic: str
    log: Annotated[list[str], operator.add]


def scenario(
    nodes: int = 50, size: int = 200, payload: str = "text", node_ms: float = 0.0
) -> dict[str, Any]:
    text = Text(payload)

    def work(state: State) -> dict[str, Any]:
        think(node_ms)
        return {"log": [text((state["topic"], len(state["log"])), size)]}

    steps = [(f"step_{number}", work) for number in range(nodes)]
    graph = StateGraph(State).add_sequence(steps).add_edge(START, "step_0").compile()
    return {
        "graph": graph.with_config(recursion_limit=nodes + 1),
        "turn_input": lambda turn, seed: {"topic": f"{seed}/{turn}"},
    }
