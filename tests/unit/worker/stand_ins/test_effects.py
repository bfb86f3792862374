"""What a tool can do is found however the tool is written, and text alone is no effect."""

import functools
import sys
import urllib.request
from typing import Annotated

import httpx
import langgraph.types
import pytest
from langchain.agents import create_agent
from langchain.tools import InjectedStore, ToolRuntime
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import BaseTool, tool
from langchain_mcp_adapters.tools import convert_mcp_tool_to_langchain_tool
from langchain_openai import ChatOpenAI
from langgraph.config import get_store
from langgraph.func import task
from langgraph.prebuilt import create_react_agent
from langgraph.runtime import Runtime
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, interrupt
from mcp.types import Tool as McpTool

from ckptbench import ScriptedChatModel
from ckptbench.worker.stand_ins.effects import Effect, effects_of

MODEL = ScriptedChatModel()
AGENT = create_agent(MODEL, [])
TEAM = {"helpers": [{"agent": AGENT.with_retry()}]}
CHAIN = RunnableLambda(str) | AGENT


def fetch(url):
    return urllib.request.urlopen(url).read()


@functools.cache
def update(page):
    return Command(update={"pages": [page]})


@task
def summarize(page):
    return page


class Desk:
    def __init__(self):
        self.graph = create_agent(MODEL, [])
        self.client = httpx.Client(verify=False)

    def look_up(self, url):
        """Only text, although its owner has a graph."""
        return self.client.get(url).text

    def ask(self, url):
        """Through another method."""
        return self._delegate(fetch(url))

    def by_name(self, url):
        """Through an attribute that the model names."""
        return getattr(self, url).invoke({})

    def _delegate(self, page):
        return self.graph.invoke({"messages": page})


class Subclass(BaseTool):
    name: str = "subclass"
    description: str = "A tool that is a class."

    def _run(self, url):
        return update(fetch(url))


def as_tool(function):
    return tool("a_tool", description="A tool.")(function)


def closed_over(agent):
    return lambda url: agent.invoke(fetch(url))


def imports_late(url):
    from langgraph.types import Command as Late

    return Late(goto=fetch(url))


def only_tests_for_one(url):
    page = fetch(url)
    return "" if isinstance(page, Command) else page


def reads_runtime(url, runtime: ToolRuntime):
    return fetch(runtime.state["host"]) + runtime.store.get(("pages",), url).value


def injected(url, memory: Annotated[object, InjectedStore()]):
    memory.put(("pages",), url, fetch(url))


DESK = Desk()
HOSTED = ChatOpenAI(model="gpt-4o", api_key="unused", base_url="http://127.0.0.1:9")
MCP = convert_mcp_tool_to_langchain_tool(
    None, McpTool(name="read", inputSchema={}), connection={"transport": "stdio"}
)
TOOLS = {
    "text": (lambda url: fetch(url), None),
    "a model's text": (lambda url: MODEL.invoke(fetch(url)).text, None),
    "a provider's text": (lambda url: HOSTED.invoke(fetch(url)).text, None),
    "MCP": (MCP, None),
    "an HTTP put": (lambda url: httpx.put(url).text, None),
    "a method": (DESK.look_up, None),
    "isinstance": (only_tests_for_one, None),
    "reads": (reads_runtime, None),
    "unannotated": (lambda url: Command(update=fetch(url)), Effect.COMMAND),
    "a helper": (lambda url: update(fetch(url)), Effect.COMMAND),
    "a module's name": (lambda url: langgraph.types.Command(goto=fetch(url)), Effect.COMMAND),
    "a late import": (imports_late, Effect.COMMAND),
    "a subclass": (Subclass(), Effect.COMMAND),
    "another tool": (lambda url: Subclass().invoke(url), Effect.COMMAND),
    "a global": (lambda url: AGENT.invoke(fetch(url)), Effect.GRAPH),
    "a table": (lambda url: TEAM["helpers"][0][url].invoke({}), Effect.GRAPH),
    "a chain": (lambda url: CHAIN.invoke(fetch(url)), Effect.GRAPH),
    "a closure": (closed_over(AGENT), Effect.GRAPH),
    "a default": (lambda url, run=AGENT.invoke: run(fetch(url)), Effect.GRAPH),
    "built in the call": (lambda url: create_agent(MODEL, []).invoke(fetch(url)), Effect.GRAPH),
    "a prebuilt agent": (lambda url: create_react_agent(MODEL, []), Effect.GRAPH),
    "self": (DESK.ask, Effect.GRAPH),
    "getattr": (DESK.by_name, Effect.GRAPH),
    "a task": (lambda url: summarize(fetch(url)).result(), Effect.STATE),
    "get_store": (lambda url: get_store().put(("pages",), url, fetch(url)), Effect.STORE),
    "runtime.store": (lambda url, runtime: runtime.store.put((), url, fetch(url)), Effect.STORE),
    "a pause": (lambda url: interrupt(fetch(url)), Effect.PAUSE),
}


def weightiest(*roots):
    found = effects_of(roots)
    return next((effect for effect in Effect if effect in found), None)


@pytest.mark.parametrize("form", TOOLS)
def test_a_tools_effect_is_found(form):
    made, expected = TOOLS[form]
    assert weightiest(made if isinstance(made, BaseTool) else as_tool(made)) == expected


def test_what_a_call_is_given_counts_only_where_the_tool_uses_it():
    runtime = Runtime(context={"agent": AGENT}, store=InMemoryStore())
    config = {"configurable": {"__pregel_read": AGENT.get_state}}
    assert weightiest(as_tool(lambda url: fetch(url)), runtime, config) is None
    assert weightiest(as_tool(lambda url, given: given.context[url]), runtime) == Effect.GRAPH
    assert weightiest(as_tool(injected), {"memory": InMemoryStore()}) == Effect.STORE


def test_a_module_that_the_tool_would_import_is_read_and_not_run(tmp_path, monkeypatch):
    (tmp_path / "late").mkdir()
    (tmp_path / "late/__init__.py").write_text("raise SystemExit")
    (tmp_path / "late/notes.py").write_text("from .inner import Command")
    (tmp_path / "late/inner.py").write_text("from langgraph.types import Command")
    monkeypatch.syspath_prepend(tmp_path)

    def late(url):
        from late import notes

        return notes.Command(update=fetch(url))

    assert weightiest(as_tool(late)) == Effect.COMMAND
    assert "late" not in sys.modules
