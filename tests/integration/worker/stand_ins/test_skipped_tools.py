"""A tool's work is done, or else the case says what was skipped and whose value was at fault."""

import socket
from textwrap import dedent

import pytest
from conftest import INPUTS, assert_ok

PRELUDE = """
import asyncio, json, socket, sys
from langchain.agents import create_agent
from langchain_core.tools import BaseTool, tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command
from ckptbench import ScriptedChatModel

model = ScriptedChatModel(tool_calls=1)
PAGE = "x" * 20_000

def fetch():
    return socket.create_connection(("127.0.0.1", {port})).recv(100).decode()

def agent(function):
    return create_agent(model, [tool("work", description="Work.")(function)])

def line(*nodes, state=MessagesState):
    return StateGraph(state).add_sequence(nodes).add_edge(START, nodes[0].__name__)
"""


@pytest.fixture(scope="module")
def run_apps(measure, tmp_path_factory):
    """One run of several apps, and its tables by app."""

    def run_apps(apps, turns=2, **options):
        folder = tmp_path_factory.mktemp("apps")
        files = [folder / f"{name}.py" for name in apps]
        for file, code in zip(files, apps.values(), strict=True):
            file.write_text(PRELUDE.format(port=server.getsockname()[1]) + dedent(code))
        return measure(*files, turns=turns, reducer="as-is", **options)

    with socket.create_server(("127.0.0.1", 0)) as server:
        yield run_apps


def by_app(run, table):
    names = run.summary.set_index("case_id")["scenario"].str.removesuffix(".py")
    return table.set_index(table["case_id"].map(names).rename("app"))


# Its name is too long for the pilot to try.
HELPER = """
    helpers = {{"mechanic" * 9: create_agent(ScriptedChatModel(), [])}}
    def hand_over(helper: str):
        if {name} not in helpers:
            return {refusal!r}
        return helpers[{name}].invoke({{"messages": "Help"}})["messages"][-1].text
    graph = agent(hand_over)
"""
TOOLS = {
    "only_text": "graph = agent(lambda topic: fetch())",
    "ran_helper": HELPER.format(name="'mechanic' * 9", refusal=""),
    "command": """
        class Desk:
            def keep(self, page):
                return Command(update={"messages": [page]})
        desk = Desk()
        graph = agent(lambda topic: desk.keep(fetch()))
    """,
    "named_helper": HELPER.format(name="helper", refusal="Error: no such helper"),
    "polite_helper": HELPER.format(name="helper", refusal="Try another."),
}


def test_a_tool_that_would_have_stored_more_than_text_makes_a_case_incomplete(run_apps):
    run = run_apps(TOOLS)
    assert list(run.summary["status"]) == ["ok"] * 2 + ["incomplete"] * 3
    skipped = by_app(run, run.skipped)
    assert list(skipped["subject"]) == ["work"] * 3
    assert "can return a Command, but it was refused a connection" in skipped.evidence["command"]
    assert "--allow-network" in skipped.remedy["command"]
    assert "can run a graph, but it answered made-up" in skipped.evidence["named_helper"]
    assert "can run a graph, but never did" in skipped.evidence["polite_helper"]
    assert "[choices]" in skipped.remedy["named_helper"]
    reasons = by_app(run, run.coverage[run.coverage["kind"] == "tool"])["reason"].fillna("")
    assert reasons["only_text"].startswith("was refused a connection to 127.0.0.1")
    assert reasons["named_helper"] == "answered made-up arguments with an error"
    assert reasons["ran_helper"] == ""


@pytest.mark.sweep
def test_a_deep_agent_delegates_and_works_on_the_files_that_it_wrote(run_apps):
    model = "ScriptedChatModel(tool_calls=1)"
    run = run_apps(
        {"deep": f"import deepagents\ngraph = deepagents.create_deep_agent({model})"}, 16
    )
    assert_ok(run)
    ran = run.coverage.set_index("name")
    assert ran["calls"]["tools/model"]
    for name in ("task", "read_file", "edit_file", "delete"):
        assert (name, ran["calls"][name] > 0, ran["stood_in"][name]) == (name, True, 0)


ASYNC = {
    "twin": "graph = agent(lambda topic: PAGE)",
    "function": """
        async def work(topic):
            return PAGE
        graph = agent(work)
    """,
    "subclass": """
        class Work(BaseTool):
            def _run(self, topic):
                raise NotImplementedError
            async def _arun(self, topic):
                return PAGE
        graph = create_agent(model, [Work(name="work", description="Work.")])
    """,
    "scripted_and_caught": """
        @tool(description="Work.")
        async def work(topic):
            return PAGE
        calls = [("work", {"topic": "bolts"})]
        model = ScriptedChatModel(script=lambda said: calls if said[-1].type == "human" else None)
        graph = line(lambda state: {"messages": model.invoke(state["messages"])})
        graph.add_node(ToolNode([work], handle_tool_errors=True))
        graph.add_conditional_edges("<lambda>", tools_condition).add_edge("tools", "<lambda>")
    """,
    "over_stdio": f"""
        from langchain_mcp_adapters.client import MultiServerMCPClient
        server = {{"command": sys.executable, "args": [{str(INPUTS / "apps/mcp_server.py")!r}]}}
        client = MultiServerMCPClient({{"manuals": server | {{"transport": "stdio"}}}})
        graph = create_agent(model, asyncio.run(client.get_tools()))
    """,
}


def test_async_tools_run_and_store_what_a_sync_one_does(run_apps):
    run = run_apps(ASYNC, turns=1)
    assert_ok(run)
    assert list(run.summary["api"]) == ["sync"] + ["async"] * 4
    twin, *others = run.summary["state_bytes"]
    assert twin > 20_000
    assert others == pytest.approx([twin] * 4, rel=0.02)
    assert not run.coverage["stood_in"].any()


# The pilot can mend none of these.
ERRORS = {
    "pair": """
        leaflet = tool("leaflet", description="Fetch.")(lambda name: (1, 2, 3, 4, fetch()))
        def act(state):
            _, _, _, _, page = leaflet.invoke({"name": "bolts"})
        graph = line(act)
    """,
    "parsed_later": """
        def think(state):
            return {"messages": model.invoke("Hello")}
        def parse(state):
            json.loads("!" + state["messages"][-1].content)
        graph = line(think, parse)
    """,
    "input_key": """
        class State(MessagesState):
            parcel: str
        def weigh(state):
            return {"messages": state["parcel"] if len(state["messages"]) > 2 else []}
        graph = line(weigh, state=State)
    """,
    "context": """
        import dataclasses
        Context = dataclasses.make_dataclass("Context", [("region", str)])
        def price(state, runtime):
            return {"eu" * 40: 1}[runtime.context.region]
        graph = StateGraph(MessagesState, Context).add_node(price).add_edge(START, "price")
    """,
    "unquoted": """
        def second_line(state):
            return model.invoke("Hello").text.splitlines()[99]
        graph = line(second_line)
    """,
    "own_fault": """
        def divide(state):
            return 1 / 0
        graph = line(divide)
    """,
}


@pytest.mark.sweep
def test_an_error_names_the_made_up_value_that_caused_it(run_apps):
    run = run_apps(ERRORS, turns=3)
    assert set(run.summary["status"]) == {"error"}
    pair, parsed, key, context, unquoted, own = run.summary["detail"]
    assert pair.startswith("The app could not use the result of `leaflet`, which ckptbench made up")
    assert "in act: ValueError: too many values" in pair
    assert parsed.startswith("The app could not use a model's reply, which ckptbench made up")
    assert key.startswith("The input that ckptbench made up has no `parcel`")
    assert "index out of range. The cause may be a model's reply, which ckptbench" in unquoted
    assert context.startswith("The app could not use the context's `region`")
    assert own.endswith("in divide: ZeroDivisionError: division by zero")
