"""An app loads as it would on a LangGraph server."""

import contextlib
import json
import os
import sys
from fractions import Fraction
from textwrap import dedent

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.pregel._loop import PregelLoop

from ckptbench import InputError
from ckptbench.engine.planning.sources import find_scenarios
from ckptbench.model.case import Workload
from ckptbench.support.errors import Failure
from ckptbench.support.masking import mask
from ckptbench.worker import internals, loader, serializers
from ckptbench.worker.app.configs import run_config, stored_by_server
from ckptbench.worker.call_runner import CallRunner
from ckptbench.worker.stand_ins import StandIns

PRELUDE = """
import asyncio, contextlib, dataclasses, functools, operator, os
from typing import Annotated, Any, TypedDict
from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph
from langgraph_sdk.runtime import ServerRuntime
from pydantic import BaseModel

def chain(state, *nodes, **schemas):
    builder = StateGraph(state, **schemas).add_sequence(nodes)
    return builder.add_edge(START, nodes[0].__name__).compile()

def idle(state):
    return {}

def made(**seen):
    graph = chain(MessagesState, idle)
    graph.seen = seen
    return graph
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.chdir(tmp_path.parent)

    def load(code, **sections):
        (tmp_path / "an_app.py").write_text(PRELUDE + dedent(code))
        manifest = {"graphs": {"app": "./an_app.py:graph"}, "env": ".env"} | sections
        (tmp_path / "langgraph.json").write_text(json.dumps(manifest))
        (source,) = find_scenarios([str(tmp_path)])
        return loader.load(Workload(source), runner, StandIns())

    with CallRunner() as runner:
        yield load
    sys.modules.pop("an_app", None)


def run(scenario, turns=2):
    scenario.graph.checkpointer = InMemorySaver()
    context = scenario.context(0) if scenario.context else None
    config = scenario.thread_config(0)
    for turn in range(turns):
        result = scenario.graph.invoke(scenario.turn_input(turn, 0), config, context=context)
    return result


THREAD = "thread=config['configurable']['thread_id']"
STORE = "store=rt.execution_runtime.store"


@pytest.mark.parametrize(
    ("code", "given"),
    [
        ("def graph(): return made()", ""),
        (f"def graph(config=None): return made({THREAD})", "thread"),
        (f"async def graph(rt: ServerRuntime): return made({STORE})", "store"),
        (f"def graph(rt: 'ServerRuntime', config): return made({THREAD}, {STORE})", "thread store"),
        ("def graph(): return asyncio.get_running_loop() and made()", ""),
        (f"@functools.cache\ndef graph(config): return made({THREAD})", "thread"),
        (f"graph = functools.partial(lambda n, config: made({THREAD}), 1)", "thread"),
        (f"graph = functools.partial(lambda config, n: made({THREAD}), n=1)", "thread"),
        (f"@contextlib.contextmanager\ndef graph(config): yield made({THREAD})", "thread"),
        (
            "@contextlib.asynccontextmanager\n"
            f"async def graph(config, *, rt: ServerRuntime): yield made({THREAD}, {STORE})",
            "thread store",
        ),
    ],
)
def test_every_form_of_factory(load, code, given):
    scenario = load(code)
    thread = scenario.thread_config(0)["configurable"]["thread_id"]
    expected = {"thread": thread, "store": scenario.graph.store}
    assert scenario.graph.seen == {name: expected[name] for name in given.split()}
    assert len(run(scenario)["messages"]) == 2


def test_a_context_keeps_its_defaults_and_the_store_is_there(load):
    scenario = load("""
        @dataclasses.dataclass
        class Context:
            user_id: str
            model: str = "small"
        def node(state, runtime):
            runtime.store.put((runtime.context.user_id,), "key", {})
            return {"messages": [runtime.context.model]}
        graph = chain(MessagesState, node, context_schema=Context)
    """)
    assert run(scenario)["messages"][-1].text == "small"
    assert scenario.graph.store.list_namespaces() == [(scenario.context(0).user_id,)]
    assert scenario.context(0) != scenario.context(1)
    assert "`user_id`" in scenario.substitutions[0]


@pytest.mark.parametrize(
    ("code", "first", "later"),
    [
        (
            """
            class Input(BaseModel):
                question: str
                depth: int
                style: str = "short"
            class State(Input):
                answer: str = ""
            graph = chain(State, idle, input_schema=Input)
            """,
            "question depth",
            "question depth",
        ),
        (
            "@entrypoint()\ndef graph(i: dict[str, list[BaseMessage]]): return i['messages'][0].id",
            "messages",
            "messages",
        ),
    ],
)
def test_an_input_has_what_the_graph_needs_and_no_more(load, code, first, later):
    scenario = load(code)
    assert [set(scenario.turn_input(turn, 0)) for turn in (0, 1)] == [
        set(first.split()),
        set(later.split()),
    ]
    assert scenario.turn_input(1, 0) == scenario.turn_input(1, 0) != scenario.turn_input(2, 0)
    assert run(scenario)


@pytest.mark.parametrize(
    "signature", ["(x: str): return x.upper()", "(x: list[BaseMessage]): return x[0].text"]
)
def test_an_entrypoint_may_take_a_bare_value(load, signature):
    assert run(load(f"@entrypoint()\ndef graph{signature}"))


def test_the_folder_variables_and_workspace_are_a_servers(load, tmp_path):
    (tmp_path / ".env").write_text("MODE=file\nBLANK=\nSHOP_API_KEY=sk-0123456789abcdef")
    (tmp_path / "prompt.txt").write_text("Be brief.")
    (tmp_path / "pyproject.toml").write_text("[tool.uv.workspace]\nmembers = ['libs/*']")
    (tmp_path / "libs/one/src").mkdir(parents=True)
    (tmp_path / "libs/one/src/workspace_member.py").touch()
    os.environ.update(MODE="shell", BLANK="shell")
    scenario = load(
        "import workspace_member\ngraph = made(prompt=open('prompt.txt').read(), **os.environ)",
        source={"kind": "uv"},
    )
    seen = scenario.graph.seen
    assert (seen["prompt"], seen["MODE"], seen["BLANK"]) == ("Be brief.", "file", "shell")
    assert mask("bad key sk-0123456789abcdef for file") == "bad key *** for file"
    assert scenario.substitutions == ()


def test_only_langsmiths_tracing_variables_are_left_out(load):
    env = {"RAY_TRACING": "on", "LANGSMITH_TRACING": "kept", "LANGCHAIN_TRACING": "kept"}
    seen = load("graph = made(**os.environ)", env=env).graph.seen
    assert seen["RAY_TRACING"] == "on" and "kept" not in map(seen.get, env)


@pytest.mark.parametrize(
    ("sections", "name", "pickles"),
    [
        ({}, "pickle", True),
        ({"checkpointer": {"serde": {"pickle_fallback": False}}}, "msgpack", False),
        ({"env": {"LANGGRAPH_AES_KEY": "k" * 16}}, "aes", True),
    ],
)
def test_a_server_pickles_unless_told_not_to(load, sections, name, pickles):
    serde, saver = load("graph = made()", **sections).serde, InMemorySaver()
    assert serializers.serde_of(serde) == name
    serializers.use_serde(saver, name, serde, b"x" * 16)
    with contextlib.nullcontext() if pickles else pytest.raises(TypeError):
        assert saver.serde.loads_typed(saver.serde.dumps_typed(Fraction(1, 3))) == Fraction(1, 3)


def test_a_subgraphs_checkpoints_have_a_servers_metadata(load, monkeypatch):
    scenario = load("""
        inner = StateGraph(MessagesState).add_node("sub", made())
        graph = inner.add_edge(START, "sub").compile()
    """)
    monkeypatch.setattr(PregelLoop, "_put_checkpoint", PregelLoop._put_checkpoint)
    internals.add_to_metadata(stored_by_server)
    saver = scenario.graph.checkpointer = InMemorySaver()
    scenario.graph.invoke({"messages": []}, run_config(scenario.thread_config(0), 1, True))
    root, *_, inner = (set(found.metadata) for found in saver.list(None))
    # As under `langgraph dev`, with langgraph-api 0.16.7.
    assert inner - root == {
        "checkpoint_map", "checkpoint_ns", "langgraph_step", "langgraph_node", "langgraph_triggers",
        "langgraph_path", "langgraph_checkpoint_ns",
    }  # fmt: skip


DESK = """
class Desk:
    def __init__(self):
        self.builder = StateGraph(MessagesState).add_node(idle).add_edge(START, "idle")
        self.graph = self.builder.compile(interrupt_before=["idle"])
    async def build(self):
        return self.graph
desk = Desk()
"""


@pytest.mark.parametrize("name", ["desk.graph", "desk.build", "desk.builder"])
def test_a_name_may_lead_through_an_object(load, name):
    graph = load(DESK, graphs={"app": f"./an_app.py:{name}"}).graph
    assert graph is sys.modules["an_app"].desk.graph


@pytest.mark.parametrize("name", ["graph", "desk.app"])
def test_a_graph_on_an_object_is_suggested(load, name):
    with pytest.raises(Failure, match=f"no `{name}`.*run an_app.py:desk.graph"):
        load(DESK, graphs={"app": f"./an_app.py:{name}"})


def test_a_file_in_a_plain_folder_imports_the_package_around_it(load, tmp_path):
    (tmp_path / "lib/outer_package/plain").mkdir(parents=True)
    (tmp_path / "lib/outer_package/__init__.py").write_text("NAME = 'outer'")
    file = tmp_path / "lib/outer_package/plain/inner_app.py"
    file.write_text(f"{PRELUDE}\nfrom outer_package import NAME\ngraph = made(name=NAME)")
    assert load("", graphs={"app": f"{file}:graph"}).graph.seen == {"name": "outer"}


def test_a_package_is_imported_from_a_folder_with_a_stray_init_file(load, tmp_path):
    (tmp_path / "stray/own_package").mkdir(parents=True)
    (tmp_path / "stray/__init__.py").touch()
    (tmp_path / "stray/own_package/__init__.py").write_text("NAME = 'own'")
    file = tmp_path / "stray/own_package/its_app.py"
    file.write_text(f"{PRELUDE}\nfrom own_package import NAME\ngraph = made(name=NAME)")
    assert load("", graphs={"app": f"{file}:graph"}).graph.seen == {"name": "own"}


def test_productions_saver_and_store_are_named_and_never_opened(load, tmp_path):
    (tmp_path / "real.py").write_text("raise SystemExit")
    (tmp_path / "embed.py").write_text("def embed(texts): return [[1.0, 0.0] for _ in texts]")
    scenario = load(
        "graph = made()",
        checkpointer={"path": "./real.py:saver", "serde": {"allowed_json_modules": [["a", "B"]]}},
        store={"path": "./real.py:store", "index": {"dims": 2, "embed": "./embed.py:embed"}},
    )
    saver, store = scenario.substitutions
    assert "real.py:saver" in saver and "real.py:store" in store
    assert scenario.serde.pickle_fallback
    scenario.graph.store.put(("a",), "key", {"text": "x"})
    assert scenario.graph.store.search(("a",), query="x")[0].score == pytest.approx(1)


@pytest.mark.parametrize(
    "section", ["checkpointer", "store", "encryption", "source", "dependencies", "graphs"]
)
def test_a_section_of_the_wrong_type_is_refused(load, section):
    with pytest.raises(InputError, match=f'"{section}" must be'):
        load("", **{section: "text"})
