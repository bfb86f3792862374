"""Write a store with plain LangGraph, of any release: write_store.py TARGET DURABILITY TURNS..."""

import operator
import sys
from typing import Annotated, TypedDict

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph


class State(TypedDict):
    log: Annotated[list, operator.add]


target, durability, *lengths = sys.argv[1:]
inner = StateGraph(State).add_node("write", lambda state: {"log": ["SECRET " * 40]})
inner = inner.add_edge(START, "write").compile()
graph = StateGraph(State).add_node("inner", lambda state: {"log": inner.invoke(state)["log"][-1:]})
graph.add_edge(START, "inner")
options = {"durability": durability} if durability else {}
with (PostgresSaver if "host=" in target else SqliteSaver).from_conn_string(target) as saver:
    saver.setup()
    for number, turns in enumerate(lengths):
        for _ in range(int(turns)):
            config = {"configurable": {"thread_id": f"thread-{number}"}}
            graph.compile(saver).invoke({"log": ["SECRET"]}, config, **options)
