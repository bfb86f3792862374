"""A chat of one node, for the tests of a cleanup that need only simple threads."""

import functools
import operator
from random import Random
from typing import Annotated, TypedDict

from langgraph.channels import DeltaChannel
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from mixed_threads import extend


@functools.cache
def _chat(frequency, reply_bytes):
    def channel():
        delta = frequency and DeltaChannel(extend, snapshot_frequency=frequency)
        return Annotated[list, delta or operator.add]

    class State(TypedDict):
        messages: channel()
        notes: channel()
        profile: dict

    def reply(state):
        messages = state["messages"]
        text = Random(len(messages)).randbytes(reply_bytes // 2).hex()
        return {"messages": [interrupt("?") if messages[-1] == "ask" else text], "notes": ["n"]}

    return StateGraph(State).add_node(reply).add_edge(START, "reply").compile()


def chat(saver, frequency=None, reply_bytes=100):
    """With a frequency, its two delta channels have their snapshots at different steps."""
    return _chat(frequency, reply_bytes).copy({"checkpointer": saver})


def talk(graph, thread, turns, **options):
    config = {"configurable": {"thread_id": thread}}
    for turn in range(turns):
        opening = {} if turn else {"profile": {"plan": "gold"}, "notes": ["first"]}
        graph.invoke({"messages": ["hello"], **opening}, config, **options)
    return config


def script_of(found, guarded=True):
    script = (found.folder / "cleanup.sql").read_text()
    return script if guarded else script.replace((found.folder / "guard.sql").read_text(), "")
