"""What a new process finds: after a pause, and after `kill -9`."""

import contextlib
import multiprocessing
import os
import signal
import stat
from collections.abc import Callable
from pathlib import Path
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
_TRIAL_SECONDS = 10
Work = Callable[[CheckContext, str], object]
_FORK = multiprocessing.get_context("fork")


def _elsewhere(context: CheckContext, work: Work, exit_code: int) -> None:
    """Once for each reducer, in another process."""
    if not backend_named(context.site.backend).is_database:
        _require_shared_store(context)
    for reducer in _REDUCERS:
        found = _in_new_process(context, work, reducer)
        expect(found, exit_code, f"{reducer}, the first process's exit status")


def _require_shared_store(context: CheckContext) -> None:
    """Whether two processes can use the saver's store is found by trying it."""
    builder, config = line(a=writes("a")), thread()
    graph, name = context.compile(builder), type(context.saver).__name__

    def write(own: CheckContext, reducer: str) -> None:
        signal.alarm(_TRIAL_SECONDS)  # It may wait for a thread that the new process lacks.
        own.compile(builder, reducer).invoke({"log": []}, config)

    if _in_new_process(context, write, "plain"):
        raise Failure(
            "unsupported",
            f"a second process could not use this {name}, as when a saver holds one connection "
            "or needs a running event loop, and a new call of its factory gives an empty store",
        )
    if not log(graph, config):
        said = f"this {name} does not show one process what another has saved"
        raise Failure("unsupported", said)


def _in_new_process(context: CheckContext, work: Work, reducer: str) -> int | None:
    """Gives its exit status.

    It opens a database for itself, to which this process must not have connected yet. Any other
    store is reached only through the saver that this process has open.
    """

    def run() -> None:
        if backend_named(context.site.backend).is_database:
            # Stock commits, since how much `async` loses depends on how far the saver lags.
            work(CheckContext(context.site, relaxed=False), reducer)
        else:
            _give_up_sockets()
            work(context, reducer)

    process = _FORK.Process(target=run)
    process.start()
    process.join()
    return process.exitcode


def _give_up_sockets() -> None:
    """A connection that this process shared with its parent would outlive its crash."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for file in Path("/dev/fd").iterdir():
        with contextlib.suppress(OSError):  # The listing's own descriptor is closed by now.
            if stat.S_ISSOCK(os.fstat(int(file.name)).st_mode):
                os.dup2(nothing, int(file.name))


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
