"""Which upkeep methods the saver has, and whether state survives them."""

import uuid
from collections.abc import Iterator, Sequence
from typing import Any

from ckptbench.model.reducer import Reducer
from ckptbench.support.errors import Failure
from ckptbench.worker.checks.context import (
    DELTA,
    CheckContext,
    check,
    expect,
    line,
    log,
    thread,
    writes,
)
from ckptbench.worker.explain import describe
from ckptbench.worker.swap import converter

_DELTAS = (DELTA, "delta:3")
_STATE = [0, "a", 1, "a", 2, "a", 3, "a"]


def _grown(
    context: CheckContext, reducers: Sequence[str] = _DELTAS
) -> Iterator[tuple[str, Any, Any, list[str]]]:
    """A thread of four runs, with a bystander that must come to no harm."""
    for reducer, graph in context.each(line(a=writes("a")), reducers):
        config, bystander = thread(), thread()
        runs = [str(uuid.uuid4()) for _ in range(4)]
        for turn, run in enumerate(runs):
            graph.invoke({"log": [turn]}, config | {"metadata": {"run_id": run}})
            graph.invoke({"log": [turn]}, bystander)
        yield reducer, graph, config, runs
        expect(log(graph, bystander), _STATE, f"{reducer}, another thread")


def _call(context: CheckContext, method: str, *arguments: Any) -> None:
    try:
        if not hasattr(context.saver, method):
            raise NotImplementedError
        getattr(context.saver, method)(*arguments)
    except NotImplementedError as error:
        why = describe(error) if str(error) else f"{type(context.saver).__name__} has no {method}"
        raise Failure("unsupported", why) from None


def _id(config: Any) -> str:
    return str(config["configurable"]["thread_id"])


@check()
def delete_thread(context: CheckContext) -> None:
    """`delete_thread` removes a thread, and only that one."""
    for reducer, _, config, _ in _grown(context):
        _call(context, "delete_thread", _id(config))
        expect(len(list(context.saver.list(config))), 0, f"{reducer}, checkpoints left")


def _prune(context: CheckContext, reducers: Sequence[str]) -> None:
    for reducer, graph, config, _ in _grown(context, reducers):
        _call(context, "prune", [_id(config)])
        expect(log(graph, config), _STATE, f"{reducer}, restored")
        graph.invoke({"log": [4]}, config)
        expect(log(graph, config), [*_STATE, 4, "a"], f"{reducer}, a turn later")


@check()
def prune(context: CheckContext) -> None:
    """After `prune` a plain thread restores, and goes on."""
    _prune(context, ())


@check()
def prune_delta(context: CheckContext) -> None:
    """After `prune` a delta thread restores, and goes on."""
    converter(Reducer.parse(DELTA))  # Unsupported without DeltaChannel.
    _prune(context, _DELTAS)


@check()
def copy_thread(context: CheckContext) -> None:
    """`copy_thread` gives a thread with the same state, which goes its own way."""
    for reducer, graph, config, _ in _grown(context):
        copy = thread()
        _call(context, "copy_thread", _id(config), _id(copy))
        graph.invoke({"log": [4]}, copy)
        expect(log(graph, copy), [*_STATE, 4, "a"], f"{reducer}, the copy")
        expect(log(graph, config), _STATE, f"{reducer}, the original")


@check()
def delete_for_runs(context: CheckContext) -> None:
    """After `delete_for_runs` on earlier runs, the head restores."""
    for reducer, graph, config, runs in _grown(context):
        _call(context, "delete_for_runs", runs[:2])
        expect(log(graph, config), _STATE, f"{reducer}, restored")
