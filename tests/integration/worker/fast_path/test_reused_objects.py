"""Messages that nothing holds serve again. test_plain_loop.py has the graphs that do hold one."""

from ckptbench.commands.run import RunOptions, pipeline
from ckptbench.engine.measuring.schedule import Sampling


def test_a_graph_that_holds_no_message_is_not_made_new_ones_on_every_turn(tmp_path, write_graph):
    """The fillers take up freed addresses, so that a new message has a new one."""
    file = write_graph("""
        State, addresses, fillers = MessagesState, set(), []
        def turn_input(turn, seed):
            return {"messages": [("user", "hello")]}
        def node(state):
            addresses.add(id(state["messages"][0]))
            fillers.extend(object.__new__(type(state["messages"][0])) for _ in range(100))
            assert len(addresses) < 8
            return {"messages": [("ai", "hi")]}
    """)
    grid = {"reducer": "as-is,delta:1000", "turns": 30, "backend": "sqlite"}
    options = RunOptions.of(grid | {"out": tmp_path / "run", "quiet": True})
    assert list(pipeline.measure([file], options, Sampling(0, 0)).summary["path"]) == ["fast"] * 2
