"""A thread that does not restore what was written is `wrong_state`."""

import pytest

pytestmark = pytest.mark.usefixtures("no_pilot")
SMALL = {"turns": 6, "reducer": "as-is,plain,delta:3"}


def test_a_reducer_that_depends_on_batching_is_wrong_state(measure, write_graph):
    file = write_graph("""
        from langgraph.channels.delta import DeltaChannel
        class State(TypedDict):
            log: Annotated[list, DeltaChannel(lambda state, writes: state + [len(writes)])]
    """)
    assert list(measure(file, turns=6, reducer="as-is,plain").summary["status"]) == [
        "wrong_state",
        "ok",
    ]


MINTS = """
    import uuid
    class State(TypedDict):
        log: Annotated[list, lambda old, new: old + [uuid.uuid4().hex for _ in new]]
"""


def test_a_reducer_that_makes_up_ids_is_right_plain_and_wrong_as_delta(measure, write_graph):
    statuses = measure(write_graph(MINTS), **SMALL).summary["status"]
    assert list(statuses) == ["ok", "ok", "wrong_state"]


def test_a_wrong_state_is_not_forgotten_when_the_case_fails_later(measure, write_graph):
    file = write_graph(MINTS + "    def node(state): return {'log': [1 / (5 - len(state['log']))]}")
    rows = measure(file, turns="4,8", reducer="delta:100").summary
    assert list(rows["status"]) == ["wrong_state"] * 2


def test_a_paused_subgraph_is_verified_too(measure, write_graph):
    file = write_graph(
        MINTS
        + """
    from langgraph.types import Command, interrupt
    inner = StateGraph(State).add_node(node).add_node("ask", lambda _: interrupt("?") and {})
    inner = inner.add_edge(START, "node").add_edge("node", "ask").compile()
    State = TypedDict("State", {"done": bool})
    def node(state):
        return {"done": bool(inner.invoke({"log": []}))}
    def turn_input(turn, seed):
        return Command(resume=True) if turn % 2 else {"done": False}
    """
    )
    rows = measure(file, turns=6, reducer="as-is,delta:100", durability="async,exit").summary
    assert list(rows["status"]) == ["ok", "ok", "wrong_state", "wrong_state"]


DROPS = """
    from langgraph.checkpoint.sqlite import SqliteSaver
    put_writes = SqliteSaver.put_writes
    def dropping(self, config, writes, task_id, task_path=""):
        if ("log", ["line 19"]) not in writes:
            put_writes(self, config, writes, task_id, task_path)
        else:
            SqliteSaver.put_writes = put_writes
    SqliteSaver.put_writes = dropping
"""


@pytest.mark.parametrize("no_shortcuts", [False, True])
def test_a_dropped_write_is_wrong_state_even_if_a_snapshot_follows(
    measure, write_graph, no_shortcuts
):
    run = measure(
        write_graph(DROPS), turns=30, reducer="delta:6,delta:1000", no_shortcuts=no_shortcuts
    )
    assert list(run.summary["status"]) == ["wrong_state"] * 2
    assert "log has 19 items, not 20" in run.summary["detail"][0]


def test_a_dropped_checkpoint_is_wrong_state(measure, write_graph):
    file = write_graph("""
        from langgraph.checkpoint.sqlite import SqliteSaver
        put = SqliteSaver.put
        def dropping(self, config, checkpoint, metadata, versions):
            if metadata["step"] != 31:
                return put(self, config, checkpoint, metadata, versions)
            SqliteSaver.put = put
        SqliteSaver.put = dropping
    """)
    assert list(measure(file, turns=16, reducer="plain").summary["status"]) == ["wrong_state"]


def test_a_state_that_only_its_own_process_restores_is_wrong_state(measure, write_graph):
    file = write_graph("""
        import os
        class State(TypedDict):
            log: Annotated[list, lambda old, new: old + [os.getpid() for _ in new]]
    """)
    rows = measure(file, turns=2, reducer="as-is,delta:100").summary
    assert list(rows["status"]) == ["ok", "wrong_state"]
