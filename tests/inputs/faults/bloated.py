"""Apps that each fill a store for one known reason. `mended=True` makes the fix."""

import operator
import random
from typing import Annotated, TypedDict

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langgraph.channels.delta import DeltaChannel
from langgraph.graph import START, StateGraph
from langgraph.graph.message import _messages_delta_reducer, add_messages
from langgraph.types import Send


def text(key, size):
    return random.Random(str(key)).randbytes(size // 2).hex()


def chain(fields, *nodes):
    graph = StateGraph(TypedDict("State", fields, total=False)).add_edge(START, "node0")
    return graph.add_sequence([(f"node{n}", node) for n, node in enumerate(nodes)])


def messages(frequency=None):
    delta = frequency and DeltaChannel(_messages_delta_reducer, snapshot_frequency=frequency)
    return {"messages": Annotated[list, delta or add_messages]}


def reply(state):
    return {"messages": [AIMessage(text(state["messages"][-1].content, 600))]}


def said(turn, seed):
    return {"messages": [HumanMessage(text((turn, seed), 200))]}


def asked(turn, seed):
    return {"question": text((turn, seed), 100)}


def answer(state):
    return {"answer": text(state["question"], 300)}


def retrieve(state):
    return {"documents": [text((state["question"], n), 10_000) for n in range(5)]}


QUESTIONS = {"question": str, "answer": str, "documents": list}


def whole_state(mended):
    def step(state):
        return answer(state) if mended else state | answer(state)

    return chain(QUESTIONS, retrieve, *[step] * 6), asked


def whole_state_on_delta(mended):
    def turn_input(turn, seed):
        return {"messages": [SystemMessage(text("prompt", 6000)), *said(turn, seed)["messages"]]}

    return chain(messages(10), reply, lambda state: {} if mended else state), turn_input


def static_file(mended):
    def turn_input(turn, seed):
        handbook = "handbook.md" if mended else text(seed, 60_000)
        return asked(turn, seed) | ({} if turn else {"handbook": handbook})

    return chain(QUESTIONS | {"handbook": str}, answer, answer), turn_input


def large_tool_output(mended):
    def tool(state):
        key = state["messages"][-1].content
        return {"messages": [ToolMessage(text(key, 40 if mended else 50_000), tool_call_id="c")]}

    return chain(messages(), tool, reply), said


def images(mended):
    def turn_input(turn, seed):
        url = "data:image/png;base64," + text((seed, turn), 20 if mended else 80_000)
        picture = {"type": "image_url", "image_url": {"url": url}}
        return {"messages": [HumanMessage([{"type": "text", "text": "What is it?"}, picture])]}

    return chain(messages(100), reply), turn_input


def sends(mended):
    def fan_out(state):
        return [Send("grade", {"n": n} if mended else state | {"n": n}) for n in range(8)]

    graph = chain(QUESTIONS | {"grades": Annotated[list, operator.add]}, retrieve)
    graph.add_node("grade", lambda task: {"grades": [task["n"]]})
    return graph.add_conditional_edges("node0", fan_out), asked


def chat(mended):
    return chain(messages(100 if mended else None), reply), said


def history_returned_with_the_reply(mended):
    def node(state):
        return {"messages": [*([] if mended else state["messages"]), *reply(state)["messages"]]}

    return chain(messages(100), node), said


def list_without_reducer(mended):
    def node(state):
        return {"log": [*([] if mended else state.get("log", [])), text(state["question"], 2000)]}

    delta = DeltaChannel(lambda log, writes: sum(writes, log), snapshot_frequency=100)
    return chain(QUESTIONS | {"log": Annotated[list, delta] if mended else list}, node), asked


def files_in_every_input(mended):
    def turn_input(turn, seed):
        files = {f"{n}.md": text(n, 5000) for n in range(6)}
        return asked(turn, seed) | ({} if mended and turn else {"files": files})

    return chain(QUESTIONS | {"files": Annotated[dict, operator.or_]}, answer), turn_input


def subgraph(mended):
    inner = chain(QUESTIONS, answer, answer).compile(checkpointer=False if mended else None)

    def call(state):
        return {"answer": inner.invoke(state)["answer"]}

    return chain(QUESTIONS, retrieve, call, call, call), asked


def second_channel(mended):
    def node(state):
        found = retrieve(state)
        return found if mended else found | {"context": {"sources": found["documents"][:4]}}

    return chain(QUESTIONS | {"context": dict}, node), asked


def second_list(mended):
    def node(state):
        found = retrieve(state)
        return found if mended else found | {"context": found["documents"]}

    return chain(QUESTIONS | {"context": list}, node), asked


def second_history(mended):
    def node(state):
        return reply(state) if mended else {"log": reply(state)["messages"]} | reply(state)

    return chain(messages(100) | {"log": Annotated[list, operator.add]}, node), said


def scenario(app="whole_state", mended=False):
    graph, turn_input = globals()[app](mended)
    return {"graph": graph, "turn_input": turn_input}
