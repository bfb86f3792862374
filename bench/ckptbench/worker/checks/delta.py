"""Faults that DeltaChannel has had, and the bound on its replay."""

import contextlib
import functools
import time
from typing import Any

from langgraph.types import Command, interrupt

from ckptbench.model.storage_rules import superstep_bound
from ckptbench.support.errors import Failure
from ckptbench.worker.checks.context import (
    DELTA,
    CheckContext,
    Log,
    abreast,
    check,
    expect,
    line,
    log,
    looping,
    thread,
    writes,
)  # fmt: skip
from ckptbench.worker.checks.streams import Planned

# Order in a parallel step has hung on random task ids, so one small trial proves nothing.
_WRITERS, _THREADS = 8, 10
_LARGEST_BOUND = 15_000
"""More supersteps than this would not end within a check's time."""
_SAVER_PAGE_ROWS = 1024


def _asks(_: Log) -> Log:
    return {"log": [interrupt("?")]}


@check()
def delta_read_as_plain(context: CheckContext) -> None:
    """A delta thread can be read with a plain reducer again."""
    builder, config = line(a=writes("a")), thread()
    delta = context.compile(builder, DELTA)
    for turn in range(3):
        delta.invoke({"log": [turn]}, config)
    expect(log(context.compile(builder), config), [0, "a", 1, "a", 2, "a"], "read as plain")


@check()
def delta_after_plain(context: CheckContext) -> None:
    """Twenty plain turns with `exit`, then one delta turn, restore all 21 items."""
    builder, config = line(a=writes("a")), thread()
    plain, delta = context.compile(builder), context.compile(builder, DELTA)
    for graph in [plain] * 20 + [delta]:
        graph.invoke({"log": []}, config, durability="exit")
    expect(log(delta, config), ["a"] * 21, "restored")


@check(seconds=10)
def delta_long_loop(context: CheckContext) -> None:
    """A 300-step delta loop at the default durability finishes."""
    put = context.saver.put

    # The deadlock is a race, which a saver that lags behind the graph loses every time.
    @functools.wraps(put)
    def lagging(*args: Any) -> Any:
        time.sleep(0.001)
        return put(*args)

    context.saver.put = lagging
    graph, config = context.compile(looping(300), DELTA), thread()
    graph.invoke({"log": []}, config)
    expect(log(graph, config), list(range(300)), "restored")


@check()
def delta_parallel_order(context: CheckContext) -> None:
    """Eight parallel writers to a delta channel restore in their live order."""

    def writer(number: int) -> Any:
        def write(_: Log) -> Log:
            # The last ends first, so a saver that keeps the order of arrival cannot pass by luck.
            time.sleep(0.002 * (_WRITERS - number))
            return {"log": [number]}

        return write

    graph = context.compile(abreast(**{f"w{n}": writer(n) for n in range(_WRITERS)}), DELTA)
    for _ in range(_THREADS):
        config = thread()
        live = graph.invoke({"log": []}, config)["log"]
        expect(log(graph, config), live, "restored")


@check()
def delta_exit_resume(context: CheckContext) -> None:
    """With `exit`, resuming one of two parallel nodes doubles no write."""
    graph = context.compile(abreast(a=writes("a"), b=_asks), DELTA)
    for _ in range(_THREADS):
        config = thread()
        graph.invoke({"log": []}, config, durability="exit")
        graph.invoke(Command(resume="b"), config, durability="exit")
        expect(sorted(log(graph, config)), ["a", "b"], "restored")


@check()
def delta_failed_write(context: CheckContext) -> None:
    """After one failed `put_writes` and a resume, that node's output is kept."""
    put_writes = context.saver.put_writes

    @functools.wraps(put_writes)
    def failing(config: Any, values: Any, *args: Any) -> None:
        if ("log", ["b"]) in values:
            context.saver.put_writes = put_writes
            raise Planned
        put_writes(config, values, *args)

    graph, config = (
        context.compile(line(a=writes("a"), b=writes("b"), c=writes("c")), DELTA),
        thread(),
    )
    context.saver.put_writes = failing
    with contextlib.suppress(Planned):
        graph.invoke({"log": []}, config, durability="sync")
    graph.invoke(None, config, durability="sync")
    expect(log(graph, config), ["a", "b", "c"], "restored")


@check()
def delta_fork(context: CheckContext) -> None:
    """New input on an earlier delta checkpoint takes nothing from the abandoned branch."""
    graph, config = context.compile(line(a=writes("a")), DELTA), thread()
    graph.invoke({"log": ["first"]}, config)
    earlier = next(s for s in graph.get_state_history(config) if s.next == ("a",))
    graph.invoke({"log": ["fork"]}, earlier.config)
    expect(log(graph, config), ["first", "fork", "a"], "the fork")


@check()
def delta_paused_subgraph(context: CheckContext) -> None:
    """A paused subgraph's delta state can be read."""
    inner = line(a=writes("a"), b=_asks).compile()
    graph, config = context.compile(line(inner=inner), DELTA), thread()
    graph.invoke({"log": ["in"]}, config)
    (task,) = graph.get_state(config, subgraphs=True).tasks
    expect(task.state.values.get("log"), ["in", "a"], "the subgraph's state")


@check()
def delta_old_checkpoint(context: CheckContext) -> None:
    """A delta checkpoint more than 1,024 rows behind the head can be read."""
    graph, config = context.compile(line(a=writes("a")), DELTA), thread()
    graph.invoke({"log": ["first"]}, config)
    old = graph.get_state(config).config
    busy = context.compile(looping(_SAVER_PAGE_ROWS + 10, write=False), DELTA)
    busy.invoke({"count": 0}, config, durability="sync")
    expect(log(graph, old), ["first", "a"], "the old checkpoint")


@check()
def delta_superstep_bound(context: CheckContext) -> None:
    """A channel that is no longer written is snapshotted within the bound on supersteps."""
    if (bound := superstep_bound()) > _LARGEST_BOUND:
        raise Failure("unsupported", f"the bound is set to {bound:,}, too many supersteps to run")
    graph, config = context.compile(looping(bound // 2 + 10, write=False), DELTA), thread()
    for value in ({"log": ["once"]}, {"count": 0}):
        graph.invoke(value, config, durability="exit")
    context.compile(line(a=lambda _: {}), DELTA).invoke({"count": 0}, config, durability="exit")
    state = graph.get_state(config)
    history = context.saver.get_delta_channel_history(config=state.config, channels=["log"])["log"]
    expect(len(history["writes"]), 0, "writes still replayed")
    expect(state.values.get("log"), ["once"], "restored")
