"""What `inspect` learns, against the sizes that were put into the store."""

import gzip
from collections import Counter
from dataclasses import replace
from random import Random

import pytest
import stores
from conftest import INPUTS
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.graph import START, MessagesState, StateGraph
from stores import open_saver, write

from ckptbench.engine.reading import learning
from ckptbench.engine.reading.message_counts import binned
from ckptbench.model.profile import Distribution, Profile, ToolProfile
from ckptbench.model.reducer import Reducer
from ckptbench.results.profile_file import read_profile
from ckptbench.worker.swap import swap

fresh, inspect = stores.fresh, stores.inspect
FORMS = [
    lambda text: [HumanMessage(text)],
    lambda text: [{"role": "user", "content": [{"type": "text", "text": text}]}],
    lambda text: [("user", text)],
    lambda text: text,
]
# msgpack adds 1 byte for a small map, 1 for a short key, and 2 for text of 32 to 255 bytes.
ARGUMENTS, ARGUMENT_BYTES = {"q": "S" * 95}, 100


def agent(state):
    """Every second turn searches twice at once, then reads, and then answers."""
    messages = state["messages"]
    turn, last, id_ = sum(m.type == "human" for m in messages), messages[-1], len(messages)
    if turn % 2 or last.name == "read":
        return {"messages": [AIMessage("SECRET" * 100, id=f"m{id_}")]}
    names = ["search", "search"] if last.type == "human" else ["read"]
    calls = [{"name": name, "args": ARGUMENTS, "id": f"{id_}.{i}"} for i, name in enumerate(names)]
    blocks = [{"type": "tool_use", "input": ARGUMENTS}, {"type": "text", "text": "SECRET"}]
    return {"messages": [AIMessage(blocks, tool_calls=calls, id=f"m{id_}")]}


def tools(state):
    artifacts = {"search": None, "read": "SECRET" * 1000}
    return {
        "messages": [
            ToolMessage(
                "S" * 300, name=c["name"], tool_call_id=c["id"], artifact=artifacts[c["name"]]
            )
            for c in state["messages"][-1].tool_calls
        ]
    }


def grow(store, durability, reducer, nested):
    graph = StateGraph(MessagesState).add_node(agent).add_node(tools).add_edge(START, "agent")
    graph.add_edge("tools", "agent").add_conditional_edges(
        "agent", lambda state: "tools" if state["messages"][-1].tool_calls else "__end__"
    )
    if nested:
        graph = StateGraph(MessagesState).add_node("in", graph.compile()).add_edge(START, "in")
    graph = graph.compile()
    swap(graph.channels, Reducer.parse(reducer))
    with open_saver(store) as graph.checkpointer:
        for thread in "ab":
            for form in FORMS:  # The same words each time, which are still four messages.
                config = {"configurable": {"thread_id": thread}}
                graph.invoke({"messages": form("ж" * 30)}, config, durability=durability)
    return store


@pytest.mark.parametrize(
    ("durability", "reducer", "nested"),
    [
        ("sync", "plain", False),
        ("sync", "plain", True),
        ("exit", "plain", True),
        ("sync", "delta:5", False),
        ("exit", "delta:5", False),
        ("exit", "delta:100", False),
    ],
)
@stores.postgres_in_sweeps
def test_each_message_counts_once(fresh, inspect, durability, reducer, nested):
    found = inspect(grow(fresh(), durability, reducer, nested))
    file, fixed = found.folder / "profile.toml", Distribution.fixed
    assert replace(read_profile(file), store=None) == Profile(
        user_bytes=fixed(60),
        reply_bytes=fixed(600),
        preamble_bytes=fixed(6),
        rounds=Distribution((0, 2), (4, 4)),
        parallel_calls=Distribution((1, 2), (4, 4)),
        tools=(
            ToolProfile("read", 4, fixed(ARGUMENT_BYTES), fixed(6300)),
            ToolProfile("search", 8, fixed(ARGUMENT_BYTES), fixed(300)),
        ),
        reasoning_bytes=fixed(0),
        thinking_bytes=fixed(0),
    )
    assert "profile.toml was learnt from 36 messages in 2 threads." in found.page().notes
    assert "SECRET" not in file.read_text()
    store = read_profile(file).store
    assert store.at_least == (durability == "exit")
    # A turn has its input, the start, and 1 or 5 nodes. A graph around it has those two and 1 node.
    steps = {(False, False): 5, (False, True): 8, (True, False): 5, (True, True): 3}
    counted = sum(stage.turns * stage.mean for stage in dict(store.stages)["(checkpoints)"])
    assert counted == pytest.approx(8 * steps[store.at_least, nested], abs=0.1)
    # Four of the eight turns read 6,000 bytes, and all of a turn's messages take under 12 kB.
    stages = dict(store.stages)["in/messages" if nested and durability == "sync" else "messages"]
    written = sum(stage.turns * stage.mean for stage in stages)
    assert 4 * 6000 < written < (3 if nested else 1) * 4 * 12_000


def test_the_messages_of_langgraph_js_are_read(tmp_path, inspect):
    """The sizes are those in the script that wrote the store."""
    packed = (INPUTS / "langgraph_js" / "store.db.gz").read_bytes()
    (tmp_path / "js.db").write_bytes(gzip.decompress(packed))
    learnt = read_profile(inspect(tmp_path / "js.db").folder / "profile.toml")
    fixed = Distribution.fixed
    assert replace(learnt, store=None) == Profile(
        user_bytes=fixed(60),
        reply_bytes=fixed(600),
        preamble_bytes=fixed(0),
        rounds=Distribution((0, 1), (1, 1)),
        parallel_calls=fixed(1),
        tools=(ToolProfile("search", 1, fixed(ARGUMENT_BYTES), fixed(300)),),
        reasoning_bytes=fixed(200),
        thinking_bytes=Distribution((0, 50), (2, 1)),
    )
    assert [stage.mean for stage in dict(learnt.store.stages)["(checkpoints)"]] == [5, 3]


def test_a_reply_is_its_authors_although_others_are_handed_it(tmp_path, inspect):
    def saying(size, name=None):
        return lambda _: {"messages": [AIMessage("a " * (size // 2), name=name)]}

    def chain(**nodes):
        graph = StateGraph(MessagesState).add_sequence(list(nodes.items()))
        return graph.add_edge(START, next(iter(nodes))).compile()

    graph = chain(
        greet=saying(10, name="SECRET"),
        team=chain(draft=saying(2000), model=saying(300, name="critic")),
        check=chain(model=saying(40)),
        close=saying(50),
    )
    with open_saver(tmp_path / "s.db") as graph.checkpointer:
        for _ in range(2):
            graph.invoke({"messages": "Hi"}, {"configurable": {"thread_id": "a"}})
    learnt = read_profile(inspect(tmp_path / "s.db").folder / "profile.toml")
    assert learnt.reply_bytes == Distribution((10, 50), (2, 2))
    assert {name: own.reply_bytes.values for name, own in learnt.agents} == {
        "(root)/close": (50,),
        "(root)/greet": (10,),
        "check": (40,),
        "team": (300, 2000),
        "team/critic": (300,),
        "team/draft": (2000,),
    }


def test_an_encrypted_store_gives_no_profile_and_says_so(fresh, inspect):
    aes = EncryptedSerializer.from_pycryptodome_aes(key=b"0" * 16)
    found = inspect(write(fresh(), [2], serde=aes))
    assert not (found.folder / "profile.toml").exists()
    assert "no profile.toml: the values are encrypted" in found.page().notes[0]


def test_a_large_store_is_sampled(tmp_path, inspect, monkeypatch):
    monkeypatch.setattr(learning, "_MOST_THREADS", 3)
    found = inspect(write(tmp_path / "s.db", [2] * 7))
    assert "12 messages in 3 threads, picked at random from 7." in found.page().notes[0]


def test_the_sample_does_not_favour_the_first_threads(tmp_path, monkeypatch, inspect):
    monkeypatch.setattr(learning, "_MOST_THREADS", 12)
    graph = StateGraph(MessagesState).add_node("node", lambda _: {}).add_edge(START, "node")
    with open_saver(tmp_path / "s.db") as saver:
        for thread in range(24):  # The first half, by age and by id, ask short questions.
            question = HumanMessage("?" * (10 if thread < 12 else 1000))
            config = {"configurable": {"thread_id": f"{thread:02}"}}
            graph.compile(saver).invoke({"messages": [question]}, config)
    learnt = read_profile(inspect(tmp_path / "s.db").folder / "profile.toml").user_bytes
    assert learnt.values == (10, 1000)
    assert min(learnt.weights) >= 3


@given(st.integers(), st.floats(0.1, 3))
def test_bins_keep_the_mean_of_a_long_tail(seed, spread):
    random = Random(seed)
    sizes = [int(random.lognormvariate(5, spread)) for _ in range(300)]
    found = binned(Counter(sizes))
    assert found.mean == pytest.approx(sum(sizes) / 300, abs=0.5)
    assert sum(found.weights) == 300
    assert max(sizes) / 2**0.25 <= found.values[-1] <= max(sizes)
