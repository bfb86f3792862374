"""Small apps whose branches, loops, pauses and inputs depend on a made-up value.

Each is named as `branching.py:NAME`.
"""

import dataclasses
import json
import operator
import os
import re
from typing import Annotated, Any

from langchain_core.output_parsers import JsonOutputParser
from langchain_core.tools import tool
from langgraph.func import entrypoint
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Send, interrupt
from pydantic import BaseModel
from typing_extensions import TypedDict

from ckptbench import ScriptedChatModel

model = ScriptedChatModel()


def ask(prompt):
    return model.invoke(prompt).text


def idle(state):
    return {}


def line(*nodes, state=MessagesState, **schemas):
    builder = StateGraph(state, **schemas).add_sequence(nodes)
    return builder.add_edge(START, nodes[0].__name__)


def fork(test):
    """`first` if the test holds, and otherwise `second`."""
    builder = line(idle).add_node("first", idle).add_node("second", idle)
    return builder.add_conditional_edges("idle", lambda _: test(), {True: "first", False: "second"})


def loop(is_done):
    return line(idle).add_conditional_edges("idle", lambda _: END if is_done() else "idle")


# Replies.
def word():
    return fork(lambda: ask("Antworte nur mit 'rechnung' oder 'technik'.").strip() == "rechnung")


def word_in_prose():
    return fork(lambda: "REFUND" in ask("Write REFUND or OTHER."))


def tagged():
    def test():
        found = re.search("<team>(.*)</team>", ask("Put the team in tags."))
        return found is not None and found[1] == "billing"

    return fork(test)


def number():
    return fork(lambda: int(ask("Rate it from 1 to 5.")) > 3)


def json_keys():
    def test():
        data = json.loads(ask("Give JSON with the keys intent and summary."))
        return data.get("summary", "") is not None and data["intent"] == "billing"

    return fork(test)


def json_example():
    chain = model | JsonOutputParser()
    return fork(lambda: chain.invoke('Reply as {"urgent": true}')["urgent"])


def node_names():
    builder = StateGraph(MessagesState).add_node("sales", idle).add_node("support", idle)
    return builder.add_conditional_edges(START, lambda _: ask("Who is it for?"))


def one_per_line():
    def plan(state):
        return [Send("idle", query) for query in ask("Write five queries.").splitlines()]

    return StateGraph(MessagesState).add_node(idle).add_conditional_edges(START, plan)


def second_call():
    def help_out(state):
        is_billing = ask("Is it billing?") == "billing"
        return {"messages": [("ai", ask("Pay up." if is_billing else "Say hello."))]}

    return line(help_out)


def password():
    os.environ["DOOR_PASSWORD"] = "open-sesame-0123"
    return fork(lambda: ask("Knock.") == "open-sesame-0123")


# Structured output.
class Ticket(BaseModel):
    team: str
    pick: int
    issues: list[str]


def ticket():
    return model.with_structured_output(Ticket).invoke("Sort it.")


def field():
    return fork(lambda: ticket().team.lower() in {"billing"})


def index():
    return fork(lambda: [True, False, False][ticket().pick])


# Loops.
def review():
    return loop(lambda: ask("Say APPROVED, or give feedback.").startswith("APPROVED"))


def no_issues():
    return loop(lambda: not ticket().issues)


def supervisor():
    builder = line(idle).add_node("coder", idle).add_node("tester", idle)
    routes = {"coder": "coder", "tester": "tester", "FINISH": END}
    builder.add_conditional_edges("idle", lambda _: ask("Who is next?"), routes)
    return builder.add_edge("coder", "idle").add_edge("tester", "idle")


def faulty_body():
    def fetch(state):
        return {"messages": [str(len(each) / 0) for each in ticket().issues]}

    return line(fetch)


# Pauses.
def truth():
    return fork(lambda: bool(interrupt("Send the parcel?")))


def refusal_only():
    return fork(lambda: interrupt("Anything against the plan?") == "no")


def mapping():
    def decide(state):
        review = interrupt({"task": "Review the draft"})
        if review["action"] == "reject":
            return {"messages": review["feedback"].split()[:1]}
        return {"messages": ["sent"]} if review["action"] == "approve" else {}

    return line(decide)


def flag():
    return fork(lambda: interrupt({"refund": 3})["approved"] is True)


def two_questions():
    def form(state):
        name = interrupt("Your name?").upper()
        while not isinstance(years := interrupt("Your age?"), int):
            pass
        return {"messages": [f"{name} {years}"]}

    return line(form)


# What the caller gives.
class Draft(TypedDict):
    draft: str
    topic: str
    count: int
    limit: int
    history: list[str]
    notes: Annotated[list, operator.add]


def counters():
    def write(state):
        return {"draft": state["topic"], "limit": state["limit"]}

    def keep(state):
        return {"count": state["count"] + 1, "history": [*state["history"], state["draft"]]}

    return line(write, keep, state=Draft)


class Mail(MessagesState):
    email: dict
    model: str


class Region(TypedDict):
    region: str
    model_name: str


def untyped():
    def read(state, config, runtime):
        assert "model" not in state and runtime.context.get("model_name") is None
        runtime.store.put((config["configurable"]["tenant"], runtime.context["region"]), "k", {})
        return {"messages": [state["email"]["from"]["address"].upper()]}

    return line(read, state=Mail, context_schema=Region)


def context_word():
    def price(state, runtime):
        return {"messages": [{"eu": "euros"}[runtime.context.region]]}

    return line(price, context_schema=dataclasses.make_dataclass("Context", [("region", str)]))


def keyed_factory(config):
    assert config["configurable"]["tenant"]
    return line(idle)


@entrypoint()
def essay(inputs: Any):
    return inputs["essay"].upper()


# Tools.
def pair():
    @tool(description="Fetch a leaflet.")
    def leaflet(name):
        raise OSError

    def act(state):
        size, page = leaflet.invoke({"name": ask("Which one?")})
        return {"messages": [page[: size + 1]]}

    return line(act)
