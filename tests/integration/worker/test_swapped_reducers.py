"""Graphs of many kinds can have their reducers swapped."""

import pytest
from conftest import INPUTS, assert_ok

from ckptbench import InputError

pytestmark = pytest.mark.usefixtures("no_pilot")
SMALL = {"turns": 6, "reducer": "plain,delta:3"}

GRAPHS = {
    "pydantic": """
        import pydantic
        class Item(pydantic.BaseModel):
            n: int
        class State(pydantic.BaseModel):
            log: Annotated[list[Item], operator.add] = []
            name: str = "x"
        def node(state):
            return {"log": [Item(n=len(state.log))]}
    """,
    "dataclass": """
        import dataclasses
        @dataclasses.dataclass
        class State:
            log: Annotated[list, operator.add]
        def node(state):
            return {"log": [len(state.log)]}
    """,
    "other_channels": """
        from langgraph.channels import Topic, UntrackedValue
        def extend(left, right):
            left.extend(right)
            return left
        class State(TypedDict):
            log: Annotated[list, operator.add]
            best: Annotated[int | None, lambda a, b: max(a, b)]
            seen: Annotated[set, operator.or_]
            text: Annotated[str, operator.add]
            never: Annotated[dict, operator.or_]
            topic: Annotated[list, Topic(str, accumulate=True)]
            handle: Annotated[Any, UntrackedValue]
        def node(state):
            n = len(state["log"])
            others = {"seen": {n}, "text": "ab", "topic": "t", "handle": 1}
            return {"log": [float("nan")], "best": n % 4, **others}
    """,
    "stamps_the_time": """
        import time, uuid, datetime
        def node(state):
            return {"log": [{"at": time.time(), "id": uuid.uuid4(), "d": datetime.datetime.now()}]}
    """,
    "messages_without_ids": """
        State = MessagesState
        def node(state):
            return {"messages": ("ai", "hi")}
        def turn_input(turn, seed):
            return {"messages": ["hello", {"role": "user", "content": "again"}]}
    """,
    "no_turn_input": """
        from ckptbench import ScriptedChatModel
        State = MessagesState
        del turn_input
        def node(state):
            return {"messages": ScriptedChatModel().invoke(state["messages"])}
    """,
    "async_only": """
        async def node(state):
            return {"log": ["x"]}
    """,
    "delta_already": """
        from langgraph.channels.delta import DeltaChannel
        class State(TypedDict):
            log: Annotated[list, DeltaChannel(lambda state, writes: sum(writes, state))]
    """,
    "command_updates": """
        from langgraph.types import Command, interrupt
        def node(state):
            return {"log": [interrupt("first"), interrupt("second")]}
        def turn_input(turn, seed):
            edit = Command(resume="yes", update={"log": ["edit"]})
            return [{"log": ["ask"]}, Command(resume="yes"), edit][turn % 3]
    """,
    "stateful_subgraph": """
        class Inner(State):
            notes: Annotated[list, operator.add]
        node = StateGraph(Inner, output_schema=TypedDict("Out", {"done": bool}))
        node.add_node("n", lambda state: {"notes": ["n"], "done": True}).add_edge(START, "n")
        node = node.compile(checkpointer=True)
    """,
}


def test_many_kinds_of_graph_restore_under_both_reducers(measure, write_graph):
    run = measure(
        *(write_graph(code, f"{name}_graph.py") for name, code in GRAPHS.items()), **SMALL
    )
    assert_ok(run)
    rows = run.summary.set_index(["scenario", "reducer"])
    assert set(rows.loc["async_only_graph.py", "api"]) == {"async"}
    assert (rows.xs("delta:3", level="reducer")["snapshots"] > 0).all()
    assert rows.loc["delta_already_graph.py", "snapshots"].isna().tolist() == [True, False]


def test_a_subgraph_that_a_tool_calls_is_swapped_too(measure):
    run = measure(INPUTS / "deep_agent.py", turns=3, reducer="plain,delta:1")
    assert_ok(run)
    inner = (
        run.growth[run.growth["namespace"] != ""].groupby("case_id", sort=False)["snapshots"].sum()
    )
    assert inner.iloc[0] == 0 < inner.iloc[1]


def test_channel_narrows_the_swap(measure):
    run = measure("coding", turns=3, reducer="delta:50", channel="files")
    assert dict(run.channels.query("kind != ''")[["channel", "kind"]].values) == {
        "files": "delta",
        "messages": "plain",
    }
    with pytest.raises(InputError, match="files, messages"):
        measure("coding", channel="file")


def test_transcript_is_measured_where_the_saver_supports_it(measure):
    run = measure(
        "chat",
        "append",
        "timetravel",
        turns=14,
        reducer="plain,transcript",
        backend="sqlite,memory",
    )
    rows = run.summary.set_index(["reducer", "scenario", "backend"]).sort_index()
    assert list(rows.loc["transcript", "status"]) == ["unsupported"] * 2 + ["ok", "unsupported"] * 2
    chat = rows.xs(("chat", "memory"), level=("scenario", "backend"))
    assert (
        chat["state_bytes"]["plain"]
        < chat["blob_bytes"]["transcript"]
        < chat["blob_bytes"]["plain"] / 5
    )
    assert not run.failed


@pytest.mark.sweep
def test_a_topic_gets_no_note(measure, write_graph):
    file = write_graph("""
        from langgraph.channels import Topic
        class State(TypedDict):
            log: Annotated[list, operator.add]
            events: Annotated[list, Topic(str)]
            kept: Annotated[list, Topic(str, accumulate=True)]
        def node(state):
            return {"log": ["x"], "events": ["a", "b"], "kept": ["a", "b"]}
    """)
    for no_shortcuts in (False, True):
        run = measure(file, turns=9, reducer="as-is,delta:4", no_shortcuts=no_shortcuts)
        assert_ok(run)
        assert set(run.summary["detail"]) == {""}
        assert not run.findings["evidence"].str.contains("`events`|`kept`").any()
