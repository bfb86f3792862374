"""A chat whose replies have a given size, as a scenario and for scripts without ckptbench."""

import random
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage, HumanMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.graph import START, StateGraph
from langgraph.graph.message import _messages_delta_reducer, add_messages


def build(size, frequency=None):
    reducer = add_messages
    if frequency:
        reducer = DeltaChannel(_messages_delta_reducer, snapshot_frequency=frequency)

    class State(TypedDict):
        messages: Annotated[list, reducer]

    def reply(state):
        number = len(state["messages"])
        text = random.Random(number).randbytes(size // 2).hex()
        return {"messages": [AIMessage(text, id=f"reply-{number}")]}

    return StateGraph(State).add_node(reply).add_edge(START, "reply")


def turn_input(turn, seed):
    return {"messages": [HumanMessage("Go on. " * 30, id=f"question-{turn}")]}


def scenario(size=9000):
    return {"graph": build(size), "turn_input": turn_input}
