"""Comparisons that need no index, as both sides are this environment."""

import pytest

import ckptbench
from ckptbench.report.run.result import Run

pytestmark = pytest.mark.usefixtures("no_pilot")
GRID = {"turns": 3, "reducer": "as-is", "backend": "sqlite", "no_checks": True, "quiet": True}
ASYNC_CLOCK = """
    import time
    async def node(state):
        return {"log": [time.time()]}
"""
CHAT = """
    from langchain_core.messages import AIMessage
    from langgraph.channels.delta import DeltaChannel
    from langgraph.graph.message import add_messages
    import functools
    def in_batch(state, writes):
        return functools.reduce(add_messages, writes, state)
    class State(TypedDict):
        messages: Annotated[list, {reducer}]
    def node(state):
        return {{"messages": [AIMessage("{word} " * 200, id=str(len(state["messages"])))]}}
    def turn_input(turn, seed):
        return {{"messages": [{{"role": "user", "content": "Hello", "id": f"user-{{turn}}"}}]}}
"""


@pytest.mark.sweep
def test_an_async_graph_with_a_clock(write_graph, tmp_path, no_reports):
    file = write_graph(ASYNC_CLOCK, after="graph.add_node('unused', node)")
    result = ckptbench.compare(
        "current", "current", file, **GRID, rounds=2, jobs=1, out=tmp_path / "out"
    )
    assert "state" not in set(result.table["metric"])
    assert set(Run(result.folder).samples["paired"]) == {0}
    assert "unused" in result.caveats[0].evidence


def test_two_folders_confirm_advice_and_gate_an_edit(measure, write_graph, tmp_path, no_reports):
    def run(reducer, word):
        file = write_graph(CHAT.format(reducer=reducer, word=word))
        return measure(file, turns=10, reducer="as-is")

    def compared(new, fail_on):
        result = ckptbench.compare(before, new, fail_on=fail_on, out=tmp_path / fail_on)
        assert ("code_changed", "agent.py") in [(c.kind, c.subject) for c in result.caveats]
        return result, dict(zip(result.table["metric"], result.table["verdict"], strict=True))

    before = run("add_messages", "yes")
    advised, verdicts = compared(run("DeltaChannel(in_batch)", "yes"), "state")
    assert verdicts["logical_bytes"] == "better" and "state" not in verdicts
    assert not advised.failed
    edited, verdicts = compared(run("add_messages", "no"), "logical_bytes:5%")
    assert verdicts["state"] == "differs" and not edited.failed
    assert "The code of agent.py changed" in edited.markdown()
