"""One thread of a graph whose nodes do as they are told, beside the state that it should have."""

import itertools
import operator
from collections.abc import Callable
from typing import Annotated, Any, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.graph.message import add_messages

from ckptbench.model.reducer import Reducer
from ckptbench.support.errors import Failure
from ckptbench.worker.checks.changes import State, Write, append
from ckptbench.worker.checks.context import DELTA, CheckContext, brief, expect, thread
from ckptbench.worker.swap import swap

WRITERS = ("w0", "w1", "w2", "w3", "w4")
Action = Callable[[], Any]


class _Channels(TypedDict, total=False):
    log: Annotated[list[str], operator.add]
    log_often: Annotated[list[str], operator.add]
    messages: Annotated[list[Any], add_messages]
    messages_often: Annotated[list[Any], add_messages]
    go: bool


class _Inner(TypedDict):
    go: bool


class ScriptedGraph:
    """A scripted graph does as it is told, and knows the state that it should then have."""

    def __init__(self, context: CheckContext, delta: bool) -> None:
        self._context = context  # The saver closes when it goes.
        self._route: list[Any] = []
        self._actions: dict[str, Action] = {}
        inner: Any = (
            StateGraph(_Inner).add_node("inner", self._node("inner")).add_edge(START, "inner")
        )
        builder: Any = StateGraph(_Channels).add_node("subgraph", inner.compile())
        builder.add_node("sent", lambda name: self._actions[name]())
        builder.add_node("then", self._node("then"))
        for name in WRITERS:
            builder.add_node(name, self._node(name))
            builder.add_conditional_edges(
                name, lambda _: "then" if "then" in self._actions else END
            )
        self.graph = context.compile(builder.add_conditional_edges(START, lambda _: self._route))
        if delta:
            swap(self.graph.channels, Reducer.parse(DELTA))
            swap(self.graph.channels, Reducer("delta", 3), ["log_often", "messages_often"])
        self.begin("sync")

    def _node(self, name: str) -> Any:
        return lambda _: self._actions[name]()

    def begin(self, durability: str, empty: State = State()) -> None:  # noqa: B008 (it is frozen)
        """On a new, empty thread."""
        self.durability, self.config, self.expected = durability, thread(), empty
        self._live: dict[str, list[str]] | None = None
        """What the operation's last run returned, if it ran to its end."""
        self.earlier: list[tuple[Any, State]] = []
        """Finished checkpoints, and what each must go on holding."""
        self.seen: list[Any] = []
        """What was read where only the twin can say what is right."""
        self._tags = map(str, itertools.count())

    def make(self, change: Callable[[State, str], Write] = append) -> Write:
        return change(self.expected, next(self._tags))

    def apply(self, *writes: Write) -> None:
        self.expected = self.expected.after(*writes)

    def tell(self, route: list[Any] | None = None, **actions: Action) -> None:
        """What the nodes will do. The first step runs `route`, or else all the writers named."""
        self._actions = actions
        self._route = [name for name in actions if name in WRITERS] if route is None else route

    def invoke(self, value: Any, config: Any = None, **options: Any) -> Any:
        self._live = None
        live = self.graph.invoke(
            value, config or self.config, durability=self.durability, **options
        )
        if live and "__interrupt__" not in live and "interrupt_before" not in options:
            self._live = _seen(live)
        return live

    def go(self, config: Any = None, **options: Any) -> Any:
        return self.invoke({"go": True}, config, **options)

    def rewind(self) -> Any:
        """An earlier checkpoint's config. The expected state goes back with it."""
        config, self.expected = self.earlier[len(self.earlier) // 2 - 1]
        return config

    def look(self, values: Any = None) -> None:
        self.seen.append(
            _seen(self.graph.get_state(self.config).values if values is None else values)
        )

    def verify(self, config: Any, expected: State, what: str) -> Any:
        state = self.graph.get_state(config)
        logs, messages = expected.seen()
        for name, found in _seen(state.values).items():
            expect(found, logs if name.startswith("log") else messages, f"{what} {name}")
        return state

    def settle(self) -> None:
        """The end of an operation: the head must restore as expected and as it was live, with
        lasting ids."""
        state = self.verify(self.config, self.expected, "restored")
        live, self._live = self._live, None
        for name, restored in _seen(state.values).items():
            if live and live[name] != restored:
                told = f"restored {name} is {brief(restored)}, but live it was {brief(live[name])}"
                raise Failure("wrong_state", told)
        ids = _ids(state.values)
        if any(not str(i).startswith("id-") for i in ids) and (
            None in ids or ids != _ids(self.graph.get_state(self.config).values)
        ):
            raise Failure("wrong_state", "a message's id is missing, or changes from read to read")
        self.earlier.append((state.config, self.expected))


def _ids(values: Any) -> list[Any]:
    return [getattr(message, "id", None) for message in values.get("messages", [])]


def _seen(values: Any) -> dict[str, list[str]]:
    def show(item: Any) -> str:
        return f"{item.type}:{item.content}" if hasattr(item, "content") else str(item)

    names = ("log", "messages", "log_often", "messages_often")
    return {name: [show(item) for item in values.get(name, [])] for name in names}
