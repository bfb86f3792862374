"""A seeded random graph: parallel layers over list, dict, number, message and plain channels."""

import operator
from random import Random
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.graph import START, StateGraph, add_messages
from langgraph.types import Overwrite


class State(TypedDict):
    turn: int
    log: Annotated[list, operator.add]
    files: Annotated[dict, operator.or_]
    total: Annotated[int, operator.add]
    messages: Annotated[list, add_messages]
    note: str


def make_node(name, alone):
    def node(state):
        random = Random(f"{name} {state['turn']}")
        text = random.randbytes(random.randrange(5, 400)).hex()
        writes = [
            ("log", [text]),
            ("files", {str(random.randrange(4)): text}),
            ("total", len(state["log"])),
            ("messages", [AIMessage(text, id=f"{name} {state['turn']}")]),
        ]
        if alone:
            writes += [("note", text), ("log", Overwrite(state["log"][-3:]))]
            for old in state["messages"][:1]:
                writes += [
                    ("messages", [RemoveMessage(old.id)]),
                    ("messages", [AIMessage(text, id=old.id)]),
                ]
        return dict(random.sample(writes, random.randrange(4)))

    return node


def scenario(shape=0):
    random, graph, previous = Random(shape), StateGraph(State), [START]
    for layer in range(random.randint(2, 4)):
        names = [f"n{layer}_{i}" for i in range(random.choice([1, 1, 2, 4]))]
        for name in names:
            graph.add_node(name, make_node(name, len(names) == 1))
            graph.add_edge(previous if len(previous) > 1 else previous[0], name)
        previous = names
    return {"graph": graph, "turn_input": lambda turn, seed: {"turn": turn}}
