"""Run agents whose tools fail in each way, and print what became of their calls as JSON.

The argument is a loopback port.
"""

import json
import socket
import sys
import time

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import tool as as_tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import interrupt

from ckptbench import ScriptedChatModel
from ckptbench.model.profile import Distribution, Profile, ToolProfile
from ckptbench.worker import sandbox, stand_ins

ADDRESS = ("127.0.0.1", int(sys.argv[1]))
sandbox.network.forbid(False)
SIZES = {"sized": Distribution.fixed(77), "varied": Distribution((10, 5000), (3, 1))}
tools = tuple(ToolProfile(name, result_bytes=sizes) for name, sizes in SIZES.items())
installed = stand_ins.install(Profile(tools=tools))


def works(query: str) -> str:
    """Sleep, then answer."""
    time.sleep(600)
    return "real"


def sized(query: str) -> str:
    """Answer."""
    return "real"


def raises(query: str) -> str:
    """Raise."""
    raise KeyError(query)


def misses(order: str) -> str:
    """Say that there is no such thing."""
    return f"Order {order} was not found."


def asks(query: str) -> str:
    """Wait for a person."""
    return input()


def swallows(query: str) -> str:
    """Hide a refusal."""
    try:
        socket.create_connection(ADDRESS)
    except BaseException:
        return "offline"
    return "online"


def pauses(query: str) -> str:
    """Pause."""
    return interrupt("May I?")


class Remote(BaseChatModel):
    _llm_type = "remote"

    def _generate(self, *args, **kwargs):
        socket.create_connection(ADDRESS)


def outcome(tool, model, turn=0):
    installed.begin_turn(0, turn)
    agent = create_agent(model, [tool], checkpointer=InMemorySaver())
    try:
        state = agent.invoke({"messages": "Hello"}, {"configurable": {"thread_id": "1"}})
    except KeyError:
        return "raised"
    return "paused" if "__interrupt__" in state else len(state["messages"][2].content)


script = ScriptedChatModel(script=lambda _: [("raises", {"query": "mine"})])
results = {"scripted": outcome(raises, script)}
installed.tally.drain()
for tool in (works, sized, raises, misses, asks, swallows, pauses):
    results[tool.__name__] = outcome(tool, ScriptedChatModel(tool_calls=1))
usage = installed.tally.drain()
results |= {"calls": usage.calls, "stood_in": usage.reasons, "profiled": usage.profiled}
varied = as_tool("varied")(sized)
results["varied"] = sorted(outcome(varied, ScriptedChatModel(tool_calls=1), n) for n in range(8))


@as_tool(response_format="content_and_artifact")
def retrieve(query: str) -> tuple[str, list]:
    """Fail to give documents twice."""
    raise KeyError(query)


state = create_agent(ScriptedChatModel(tool_calls=1), [retrieve]).invoke({"messages": "Hello"})
results["artifact"] = len(state["messages"][2].artifact[0].page_content)
print(json.dumps(results | {"remote": len(Remote().invoke("Hello").content)}))
