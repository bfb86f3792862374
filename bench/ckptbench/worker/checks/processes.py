"""What a new process finds: after a pause, and after `kill -9`."""

import multiprocessing
import os
import signal
from collections.abc import Callable
from typing import Any

from langgraph.types import Command, interrupt

from ckptbench.backends import backend_named
from ckptbench.support.errors import Failure
from ckptbench.worker.checks.context import (
    DELTA,
    CheckContext,
    Log,
    check,
    expect,
    line,
    log,
    thread,
    writes,
)
from ckptbench.worker.internals import DeltaChannel

_STEPS, _KILLED_AT = 40, 30
_REDUCERS = ["plain"] if DeltaChannel is None else ["plain", DELTA]
_FORK = multiprocessing.get_context("fork")


def _elsewhere(
    context: CheckContext, work: Callable[[CheckContext, str], object], exit_code: int
) -> None:
    """Once for each reducer, in another process. This one must not have connected yet."""
    if not backend_named(context.site.backend).is_database:
        raise Failure("unsupported", "a new process cannot open this store")
    for reducer in _REDUCERS:
        # Stock commits, since how much `async` loses depends on how far the saver lags.
        process = _FORK.Process(
            target=work, args=(CheckContext(context.site, relaxed=False), reducer)
        )
        process.start()
        process.join()
        expect(process.exitcode, exit_code, f"{reducer}, the first process's exit status")


@check()
def resume_in_new_process(context: CheckContext) -> None:
    """A thread that one process paused is finished by another."""
    builder = line(a=writes("a"), b=lambda _: {"log": [interrupt("?")]}, c=writes("c"))
    configs = {reducer: thread() for reducer in _REDUCERS}
    _elsewhere(
        context, lambda own, r: own.compile(builder, r).invoke({"log": ["in"]}, configs[r]), 0
    )
    for reducer, config in configs.items():
        graph = context.compile(builder, reducer)
        graph.invoke(Command(resume="b"), config)
        expect(log(graph, config), ["in", "a", "b", "c"], reducer)


def _crash(context: CheckContext, durability: str) -> str:
    ran: list[int] = []
    survivor = os.getpid()

    def step(number: int) -> Any:
        def node(_: Log) -> Log:
            if number == _KILLED_AT and os.getpid() != survivor:
                os.kill(os.getpid(), signal.SIGKILL)
            ran.append(number)
            return {"log": [number]}

        return node

    def start(own: CheckContext, reducer: str) -> None:
        own.compile(builder, reducer).invoke({"log": []}, configs[reducer], durability=durability)

    builder = line(**{f"step_{number}": step(number) for number in range(_STEPS)})
    configs = {reducer: thread() for reducer in _REDUCERS}
    _elsewhere(context, start, -signal.SIGKILL)
    outcomes = []
    for reducer, config in configs.items():
        ran.clear()
        graph = context.compile(builder, reducer)
        state = graph.get_state(config)
        lost = _KILLED_AT - len(state.values.get("log", []))
        graph.invoke(None if state.created_at else {"log": []}, config, durability="sync")
        twice = sum(number < _KILLED_AT for number in ran)
        outcomes.append(f"{reducer}: {lost} of {_KILLED_AT} steps lost, {twice} run twice")
        expect(log(graph, config), list(range(_STEPS)), f"{outcomes[-1]}; after the resume")
        if durability == "sync":
            expect(twice, 0, f"{reducer}, steps run twice")
    return "; ".join(outcomes)


@check()
def crash_sync(context: CheckContext) -> str:
    """After `kill -9` under `sync`, no finished step is lost or run again."""
    return _crash(context, "sync")


@check()
def crash_async(context: CheckContext) -> str:
    """After `kill -9` under `async`, the thread resumes to the right state."""
    return _crash(context, "async")


@check()
def crash_exit(context: CheckContext) -> str:
    """After `kill -9` under `exit`, the turn runs again to the right state."""
    return _crash(context, "exit")
