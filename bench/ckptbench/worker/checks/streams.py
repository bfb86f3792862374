"""What reaches a stream when a run stops early, and whether handled errors stay handled."""

import contextlib
import inspect
import time
from typing import Any

from langgraph.errors import GraphRecursionError
from langgraph.graph import START, StateGraph

from ckptbench.support.errors import Failure
from ckptbench.worker.checks.context import (
    CheckContext,
    Log,
    check,
    expect,
    line,
    log,
    looping,
    thread,
    writes,
)


class Planned(Exception):
    """This is a failure that a check causes on purpose."""


def fails(_: Any) -> Any:
    raise Planned


def _streamed(graph: Any, config: Any, mode: str, kind: str) -> list[Any]:
    """The events that arrive before the run ends, however it ends."""
    events = []
    with contextlib.suppress(GraphRecursionError, Planned):
        for event in graph.stream({"log": []}, config, stream_mode=mode):
            events.append(event)
    return [e["payload"] for e in events if e["type"] == kind] if mode == "debug" else events


def _expect_last_checkpoint(graph: Any, **config: Any) -> None:
    for mode in ("checkpoints", "debug"):
        at = thread() | config
        steps = [e["metadata"]["step"] for e in _streamed(graph, at, mode, "checkpoint")]
        saved = graph.get_state(at).metadata["step"]
        expect(steps[-1], saved, f"the last step on the `{mode}` stream")


@check()
def stream_checkpoint_on_interrupt(context: CheckContext) -> None:
    """On `interrupt_after`, the last saved checkpoint reaches `checkpoints` and `debug` streams."""
    _expect_last_checkpoint(context.compile(line(a=writes(1), b=writes(2)), interrupt_after=["a"]))


@check()
def stream_checkpoint_at_recursion_limit(context: CheckContext) -> None:
    """At the recursion limit, the last saved checkpoint reaches those streams."""
    _expect_last_checkpoint(context.compile(looping(100)), recursion_limit=3)


@check()
def stream_failed_task(context: CheckContext) -> None:
    """A lone failed task's result reaches `tasks` and `debug` streams before the exception."""
    graph = context.compile(line(a=fails))
    for mode in ("tasks", "debug"):
        failed = [e for e in _streamed(graph, thread(), mode, "task_result") if e.get("error")]
        expect(len(failed), 1, f"failed results on the `{mode}` stream")


def _expect_handled(context: CheckContext, sibling: bool, **stream: Any) -> None:
    if "error_handler" not in inspect.signature(StateGraph.add_node).parameters:
        raise Failure("unsupported", "this release has no error_handler")

    def slow(_: Log) -> Log:
        time.sleep(0.02)
        return {"log": ["sibling"]}

    builder: Any = StateGraph(Log)
    builder.add_node("a", fails, error_handler=writes("handled")).add_edge(START, "a")
    if sibling:
        builder.add_node("b", slow).add_edge(START, "b")
    graph, config = context.compile(builder), thread()
    try:
        list(graph.stream({"log": []}, config, **stream))
    except Planned:
        raise Failure(
            "wrong_state", f"the handled error was raised again {stream or ''}".strip()
        ) from None
    expect(sorted(log(graph, config)), ["handled", "sibling"][: 1 + sibling], "the log")


@check()
def error_handler_in_parallel(context: CheckContext) -> None:
    """An error taken by `error_handler` stays handled beside a parallel node."""
    _expect_handled(context, True)


@check()
def error_handler_on_streams(context: CheckContext) -> None:
    """It stays handled with `subgraphs=True`, and on `messages` and `custom` streams."""
    _expect_handled(context, False, subgraphs=True)
    for mode in ("messages", "custom"):
        _expect_handled(context, False, stream_mode=mode)
