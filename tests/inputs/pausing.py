"""An app whose threads pause in each way: between nodes, beside a finished node, in a subgraph."""

import operator
from typing import Annotated

from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt
from pydantic import BaseModel


class Plan(BaseModel):
    steps: list[str]


class State(MessagesState):
    notes: Annotated[list[str], operator.add]
    plan: Plan


def draft(state):
    reply = AIMessage("A draft.", id=f"draft {len(state['messages'])}")
    return {"messages": [reply], "plan": Plan(steps=["review", "send"])}


def note(state):
    return {"notes": ["noted"]}


def ask(state):
    reply = AIMessage(interrupt("Is it approved?"), id=f"answer {len(state['messages'])}")
    return {"messages": [reply]}


def send(state):
    return {"notes": [state["plan"].steps[-1]]}


def turn_input(turn, seed):
    return {"messages": [HumanMessage(f"Question {turn}.", id=f"user {turn}")]}


review = StateGraph(MessagesState).add_node(ask).add_edge(START, "ask").compile()
graph = (
    StateGraph(State)
    .add_node(draft)
    .add_node(note)
    .add_node("review", review)
    .add_node(send)
    .add_edge(START, "draft")
    .add_edge("draft", "note")
    .add_edge("draft", "review")
    .add_edge(["note", "review"], "send")
    .compile(interrupt_before=["send"])
)
