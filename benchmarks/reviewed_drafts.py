"""A writer whose every draft goes to two reviewers at once, and is then revised or sent."""

import operator
from typing import Annotated

from langgraph.graph import START, MessagesState, StateGraph

from ckptbench import Text, answer, user_turn


class State(MessagesState):
    draft: str
    revisions: int
    remarks: Annotated[list[dict], operator.add]


def key_of(state):
    return f"{state['messages'][-1].id}/{state.get('revisions', 0)}"


def write(state):
    return {"draft": Text()(key_of(state), 2000), "revisions": state.get("revisions", 0) + 1}


def reviewer(name):
    return lambda state: {"remarks": [{"by": name, "text": Text()(key_of(state) + name, 150)}]}


def decide(state):
    return {}


def send(state):
    return {"messages": [answer(state["messages"])]}


builder = StateGraph(State).add_node(write).add_node(decide).add_node(send).add_edge(START, "write")
for each in ("style", "facts"):
    builder.add_node(each, reviewer(each)).add_edge("write", each)
builder.add_edge(["style", "facts"], "decide")
builder.add_conditional_edges("decide", lambda state: "send" if state["revisions"] % 3 else "write")
graph = builder.compile()
turn_input = user_turn
