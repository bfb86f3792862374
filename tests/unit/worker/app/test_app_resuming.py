"""Real graphs pause in the ways that declare an answer's form, and must accept the answers."""

from collections import Counter
from typing import Literal

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import interrupt
from typing_extensions import TypedDict

from ckptbench.model.profile import Profile
from ckptbench.worker.app.resuming import answer

THREADS = 30


class State(TypedDict, total=False):
    outcome: object


class Verdict(TypedDict):
    action: Literal["reject", "approve"]


def finish(graph, value, seed):
    config = {"configurable": {"thread_id": str(seed)}}
    for pause in range(10):
        graph.invoke(value, config)
        state = graph.get_state(config)
        if not state.next and not state.interrupts:
            return state.values
        value = answer({"node": state.interrupts}, (seed, pause), Counter(), Profile())
    raise AssertionError("the thread never stopped pausing")


def inbox():
    allowed = {"allow_accept": True, "allow_ignore": True, "allow_edit": False}
    request = {"action_request": {"action": "send", "args": {}}, "config": allowed}
    return {"accept": "approved", "ignore": "refused"}[interrupt([request])[0]["type"]]


def typed():
    return {"approve": "approved", "reject": "refused"}[
        interrupt("Well?", response_schema=Verdict)["action"]
    ]


def graph_of(*asks, **options):
    builder = StateGraph(State)
    for place, ask in enumerate(asks):
        update = (lambda _, ask=ask: ask() and None) if place else lambda _: {"outcome": asks[0]()}
        builder.add_node(f"node{place}", update).add_edge(START, f"node{place}")
    return builder.compile(InMemorySaver(), **options)


@pytest.mark.parametrize("ask", [inbox, typed])
def test_a_person_mostly_approves(ask):
    graph = graph_of(ask)
    outcomes = Counter(finish(graph, {}, seed)["outcome"] for seed in range(THREADS))
    assert outcomes.keys() == {"approved", "refused"}
    assert outcomes["approved"] > 2 * outcomes["refused"]


def test_several_pauses_and_static_ones_end():
    graph = graph_of(typed, inbox, interrupt_before=["node0"], interrupt_after=["node1"])
    assert finish(graph, {}, 0)["outcome"] in ("approved", "refused")


@pytest.mark.parametrize("allowed", [["approve", "reject"], ["edit"]])
@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_the_middleware_runs_what_is_approved(allowed, mode):
    class Model(GenericFakeChatModel):
        def bind_tools(self, *_, **__):
            return self

    def send(to: str):
        """Send."""
        return f"sent to {to}"

    calls = [{"name": "send", "args": {"to": to}, "id": to} for to in "ab"]
    model = Model(messages=iter([AIMessage("", tool_calls=calls), AIMessage("done")]))
    review = HumanInTheLoopMiddleware({"send": {"allowed_decisions": allowed}}, interrupt_mode=mode)
    agent = create_agent(model, [send], middleware=[review], checkpointer=InMemorySaver())
    messages = finish(agent, {"messages": ["hello"]}, 0)["messages"]
    assert [m.text[-9:] for m in messages[2:]] == ["sent to a", "sent to b", "done"]
