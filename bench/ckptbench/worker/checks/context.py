"""What a check is given, and how it reports."""

import contextlib
import functools
import operator
import reprlib
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, TypedDict, TypeVar

from langgraph.graph import START, StateGraph

from ckptbench.model.reducer import Reducer
from ckptbench.model.source import Source
from ckptbench.model.verdicts import Site
from ckptbench.support.errors import Failure
from ckptbench.worker import savers
from ckptbench.worker.call_runner import CallRunner
from ckptbench.worker.swap import swap

Check = TypeVar("Check", bound=Callable[["CheckContext"], str | None])
CHECKS: dict[str, tuple[Callable[["CheckContext"], str | None], float]] = {}
DELTA = "delta:1000"
"""So rare that no snapshot covers up a fault."""


def check(seconds: float = 30) -> Callable[[Check], Check]:
    """Register a check under its function's name. Its docstring says what passing means."""

    def register(function: Check) -> Check:
        CHECKS[function.__name__] = (function, seconds)
        return function

    return register


class Log(TypedDict, total=False):
    """A log is the state of most checks' graphs."""

    log: Annotated[list[Any], operator.add]
    count: int


def writes(*items: Any) -> Callable[[Any], Log]:
    return lambda _: {"log": list(items)}


def line(**nodes: Any) -> Any:
    """A graph of these nodes, one after another."""
    return StateGraph(Log).add_sequence(list(nodes.items())).add_edge(START, next(iter(nodes)))


def abreast(**nodes: Any) -> Any:
    """A graph of these nodes, all in one step."""
    graph = StateGraph(Log)
    for name, node in nodes.items():
        graph.add_node(name, node).add_edge(START, name)
    return graph


def looping(steps: int, write: bool = True) -> Any:
    """A node that runs `steps` times in each turn."""

    def step(state: Log) -> Log:
        count = state.get("count", 0)
        return {"count": count + 1, "log": [count]} if write else {"count": count + 1}

    again = lambda state: "step" if state["count"] % steps else "__end__"  # noqa: E731
    return line(step=step).add_conditional_edges("step", again)


def expect(found: Any, expected: Any, what: str) -> None:
    if found != expected:
        if isinstance(found, list) and len(found) != len(expected) > _REPR.maxlist:
            raise Failure("wrong_state", f"{what}: {len(found):,} items, not {len(expected):,}")
        raise Failure("wrong_state", f"{what}: {brief(found)}, not {brief(expected)}")


_REPR = reprlib.Repr()
_REPR.maxlist, _REPR.maxstring, _REPR.maxother = 9, 40, 60
brief = _REPR.repr


class CheckContext(contextlib.ExitStack):
    """A check context gives a check its saver, compiles graphs with it, and closes it."""

    def __init__(self, site: Site, relaxed: bool = True) -> None:
        super().__init__()
        self.site, self._relaxed = site, relaxed
        self._runner = self.enter_context(CallRunner())

    @functools.cached_property
    def saver(self) -> Any:
        if self.site.factory:
            return self._open_custom(self.site.factory)
        saver = savers.open_saver(self.site.backend, self.site.address, self._runner)
        if self._relaxed:
            # Nothing here outlives a crash of the machine, so nothing need wait for the disk.
            savers.relax_commits(self.site.backend, self.site.address, saver, self._runner, True)
        return saver

    def _open_custom(self, factory: Source) -> Any:
        self._runner.share_loop()  # An async saver's sync methods hand their work to its loop.
        saver, _ = savers.open_custom(factory, self._runner, "sync")
        try:
            saver.get_tuple(thread(checkpoint_ns=""))
        except NotImplementedError:
            said = f"{type(saver).__name__} has only async methods, and the checks call sync ones"
            raise Failure("unsupported", said) from None
        return saver

    def compile(self, builder: Any, reducer: str = "plain", **options: Any) -> Any:
        graph = builder.compile(self.saver, **options)
        for each in (graph, *dict(graph.get_subgraphs(recurse=True)).values()):
            swap(each.channels, Reducer.parse(reducer))
        return graph

    def each(self, builder: Any, reducers: Sequence[str] = (DELTA,)) -> Iterator[tuple[str, Any]]:
        """The graph plain and, where the release has it, with delta."""
        yield "plain", self.compile(builder)
        for reducer in reducers:
            try:
                graph = self.compile(builder, reducer)
            except Failure:
                return
            yield reducer, graph


def thread(**configurable: Any) -> Any:
    return {
        "configurable": {"thread_id": str(uuid.uuid4()), **configurable},
        "recursion_limit": 10**4,
    }


def log(graph: Any, config: Any) -> list[Any]:
    return list(graph.get_state(config).values.get("log", []))
