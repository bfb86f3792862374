"""Graphs whose bytes depend on exactly what a restore gives, most of them on one turn only."""

import operator
import weakref
from typing import Annotated, Any, TypedDict

from langchain_core.documents import Document
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, SystemMessage
from langgraph.graph import START, StateGraph, add_messages

RARE, LARGE = 5, "large " * 10_000
"""The turn, counted from 0. No audit follows it, or the one before it."""


class State(TypedDict, total=False):
    turn: int
    messages: Annotated[list, add_messages]
    appended: Annotated[list, operator.add]
    kept: Any
    told: Any


def answer(state):
    return {"messages": [AIMessage("Yes.", id=f"answer {state['turn']}")]}


def tell(state, fact):
    return {"told": LARGE if fact else ""}


def constant(value):
    def node(state):
        if state["turn"] == RARE - 1:
            return {"appended": [value], "kept": value}
        return tell(state, any(v is value for v in [*state["appended"], state.get("kept")]))

    return [node]


def held_from_an_earlier_turn(hold=lambda message: lambda: message):
    held = []

    def node(state):
        was_seen = any(earlier() is state["messages"][0] for earlier in held)
        if state["turn"] == RARE - 3:
            held.append(hold(state["messages"][0]))
        return tell(state, was_seen)

    return [node]


def unset_fields():
    def node(state):
        sent = [message.model_dump(exclude_unset=True) for message in state["messages"]]
        return {"told": sent * 20 if state["turn"] == RARE else None}

    return [node]


def undone(edit, undo, writes=False):
    def step(change):
        def node(state):
            first = state["messages"][0]
            if state["turn"] == RARE:
                change(first)
            return {"messages": [first] if writes else [], "told": state["turn"]}

        return node

    return [step(edit), step(undo)]


def undone_content(writes):
    return undone(
        lambda message: setattr(message, "content", LARGE),
        lambda message: setattr(message, "content", "Well?"),
        writes,
    )


def written_and_then_undone():
    def edit(state):
        if state["turn"] == RARE:
            state["messages"][0].content = LARGE
        return {"messages": state["messages"][:1]}

    def undo(state):
        state["messages"][0].content = "Well?"

    return [edit, undo]


def twice():
    def node(state):
        if state["turn"] == RARE - 1:
            return {"kept": [state["messages"][0]] * 2}
        if state["turn"] == RARE:
            first, second = state["kept"]
            first.additional_kwargs["mark"] = True
            shared = second.additional_kwargs or state["messages"][0].additional_kwargs
            return tell(state, shared) | {"kept": None}
        return {}

    return [node]


def trimmed():
    return [lambda state: {"messages": [RemoveMessage(m.id) for m in state["messages"][1:-5]]}]


KINDS = {
    "constant_message": lambda: constant(SystemMessage("Be brief.", id="system")),
    "constant_document": lambda: constant(Document("A page.")),
    "constant_dict": lambda: constant({"rule": "Be brief."}),
    "constant_text": lambda: constant("Be brief, and be kind."),
    "held_from_an_earlier_turn": held_from_an_earlier_turn,
    "weakly_held": lambda: held_from_an_earlier_turn(weakref.ref),
    "unset_fields": unset_fields,
    "undone_content": lambda: undone_content(writes=False),
    "undone_by_writes": lambda: undone_content(writes=True),
    "undone_nested": lambda: undone(
        lambda message: message.additional_kwargs.update(context=LARGE),
        lambda message: message.additional_kwargs.clear(),
    ),
    "undone_extra": lambda: undone(
        lambda message: setattr(message, "context", LARGE),
        lambda message: delattr(message, "context"),
    ),
    "twice": twice,
    "trimmed": trimmed,
    "written_and_then_undone": written_and_then_undone,
}


def turn_input(turn, seed):
    return {"turn": turn, "messages": [HumanMessage("Well?", id=f"question {turn}")]}


def scenario(kind="trimmed"):
    nodes = [(f"node{n}", node) for n, node in enumerate([*KINDS[kind](), answer])]
    graph = StateGraph(State).add_sequence(nodes).add_edge(START, "node0").compile()
    return {"graph": graph, "turn_input": turn_input}
