"""What every checkpointer promises, plain and with delta."""

import contextlib
import functools
import time
from collections import Counter
from typing import Any

from ckptbench import user_turn
from ckptbench.support.errors import Failure
from ckptbench.worker.checks.context import (
    CheckContext,
    Log,
    abreast,
    check,
    expect,
    line,
    log,
    thread,
    writes,
)
from ckptbench.worker.checks.streams import Planned


@check()
def thread_isolation(context: CheckContext) -> None:
    """Interleaved threads see none of each other's state, even where one id starts another."""
    for reducer, graph in context.each(line(a=writes("a"))):
        stem = thread()["configurable"]["thread_id"]
        configs = {end: thread(thread_id=stem + end) for end in ("", "1", "10", "%", "_")}
        for _ in range(2):
            for end, config in configs.items():
                graph.invoke({"log": [end]}, config)
        for end, config in configs.items():
            expect(log(graph, config), [end, "a"] * 2, reducer)


@check()
def replay_and_fork(context: CheckContext) -> None:
    """A replay and an edited fork each give their own state, and leave the original intact."""
    for reducer, graph in context.each(line(a=writes("a"), b=writes("b"))):
        config = thread()
        graph.invoke({"log": ["in"]}, config)
        original, middle, *_ = (state.config for state in graph.get_state_history(config))
        graph.invoke(None, middle)
        replay = graph.get_state(config).config
        graph.invoke(None, graph.update_state(middle, {"log": ["edit"]}, as_node="a"))
        expect(log(graph, config), ["in", "a", "edit", "b"], f"{reducer}, the fork")
        expect(log(graph, replay), ["in", "a", "b"], f"{reducer}, the replay")
        expect(log(graph, original), ["in", "a", "b"], f"{reducer}, the original")


@check()
def pending_writes(context: CheckContext) -> None:
    """When a parallel step fails, the nodes that had finished do not run again."""
    runs = Counter[str]()

    def steady(_: Log) -> Log:
        runs["steady"] += 1
        return {"log": ["steady"]}

    def flaky(_: Log) -> Log:
        runs["flaky"] += 1
        if runs["flaky"] == 1:
            time.sleep(0.2)  # Its sibling must be done by then, on a busy machine too.
            raise Planned
        return {"log": ["flaky"]}

    for reducer, graph in context.each(abreast(steady=steady, flaky=flaky)):
        runs.clear()
        config = thread()
        with contextlib.suppress(Planned):
            graph.invoke({"log": []}, config)
        graph.invoke(None, config)
        expect(runs["steady"], 1, f"{reducer}, runs of the finished node")
        expect(sorted(log(graph, config)), ["flaky", "steady"], reducer)


@check()
def agent_tool_calls_without_state(context: CheckContext) -> None:
    """An agent's parallel tool calls do not each carry the whole state."""
    try:
        from langchain.agents import create_agent
    except ImportError:
        raise Failure("unsupported", "langchain is not installed") from None
    from ckptbench import ScriptedChatModel

    def search(query: str) -> str:
        """Search."""
        return query

    saver, put_writes, sizes, size = context.saver, context.saver.put_writes, list[int](), 100_000

    @functools.wraps(put_writes)
    def sizing(config: Any, values: Any, *args: Any) -> None:
        sizes.extend([len(saver.serde.dumps_typed(value)[1]) for _, value in values])
        put_writes(config, values, *args)

    saver.put_writes = sizing
    agent: Any = create_agent(ScriptedChatModel(tool_calls=4), [search], checkpointer=saver)
    agent.invoke(user_turn(0, 0, size=size), thread())
    copies = sum(sizes) // size
    expect(copies, 1, "copies of the question in the writes")
