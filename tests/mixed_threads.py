"""Threads of every kind that a cleanup must keep working, written by plain LangGraph."""

import contextlib
import contextvars
import functools
import operator
from random import Random
from typing import Annotated, NamedTuple, TypedDict

from langgraph.channels import DeltaChannel, EphemeralValue
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, Send, interrupt
from stores import days_ago, open_saver

HISTORIES = ("straight", "migrated", "forked", "edited", "replayed", "resumed", "abandoned")
_BREAKPOINTS = {"before node": "gather", "before send": "each", "before join": "last"}
_SUBGRAPHS = ("call", "call's call", "call's memory", "memory", "memory's call")
"""A `call` starts afresh each time, and a `memory` has `checkpointer=True`."""
FAILED = tuple(f"error in {place}" for place in ("root", *_SUBGRAPHS))
PAUSED = (
    *_BREAKPOINTS,
    *(
        f"{stop} in {place}"
        for stop in ("question", "questions")
        for place in ("root", *_SUBGRAPHS)
    ),
    *(f"{stop} in {place}" for stop in ("breakpoint", "retry") for place in _SUBGRAPHS),
)
"""A `retry` fails, is tried again, and then stops at a breakpoint."""
ENDINGS = ("done", *PAUSED, *FAILED)
_failing = contextvars.ContextVar("failing", default=False)


class Spec(NamedTuple):
    id: str
    frequency: int | None = None
    """Of its delta channels' snapshots. None for plain reducers."""
    durability: str = "sync"
    history: str = "straight"
    ending: str = "done"
    turns: int = 2
    age_days: float = 0
    nested: bool = False
    """Whether its subgraphs call subgraphs at every turn."""


class Turn(NamedTuple):
    base: str | None
    """The checkpoint from which it began."""
    after: str | None
    """The newest checkpoint that there was before it."""


def extend(state, writes):
    return [*(state or []), *(item for write in writes for item in write)]


def _answer(state, place):
    stop, _, where = state["ending"].partition(" in ")
    if where == place and stop in ("error", "retry") and _failing.get():
        raise ValueError("the node failed")
    questions = {"question": 1, "questions": 2}.get(stop, 0) if where == place else 0
    return str([interrupt(number) for number in range(questions)])


def _invoked(subgraph, state):
    return str(subgraph.invoke({key: state[key] for key in ("ending", "nested")})["seen"])


@functools.cache
def _graph(frequency):
    def channel(factor):
        delta = frequency and DeltaChannel(extend, snapshot_frequency=factor * frequency)
        return Annotated[list, delta or operator.add]

    class State(TypedDict):
        log: channel(1)
        rare: channel(2)
        never: channel(1)
        document: dict
        ending: str
        nested: bool
        hint: Annotated[list, EphemeralValue]

    class Memory(TypedDict):
        seen: channel(1)
        ending: str
        nested: bool

    def subgraph(place, inner=()):
        def ask(state):
            due = [
                each for name, each in inner if state["nested"] or state["ending"].endswith(name)
            ]
            sizes = [len(_invoked(each, state)) for each in due]
            return {"seen": [f"{_answer(state, place)} {sizes}"]}

        def route(state):
            return (
                "gate"
                if state["ending"] in (f"breakpoint in {place}", f"retry in {place}")
                else END
            )

        graph = StateGraph(Memory).add_node("gate", lambda state: {"seen": ["approved"]})
        graph.add_node("note", lambda state: {"seen": [f"note {len(state['seen'])}"]}).add_node(ask)
        graph.add_edge(START, "note").add_edge("note", "ask").add_conditional_edges("ask", route)
        return graph.compile(place.endswith("memory") or None, interrupt_before=["gate"])

    def with_inner(place):
        inner = [name for name in _SUBGRAPHS if name.startswith(f"{place}'s")]
        return subgraph(place, [(name, subgraph(name)) for name in inner])

    called, lasting = with_inner("call"), with_inner("memory")

    def first(state):
        # A channel that is written now and then has its snapshots at other steps.
        rare = {"rare": ["again"]} if len(state["log"]) % 3 else {}
        return {"log": [f"first {len(state['log'])}"], "hint": ["x"], **rare}

    graph = StateGraph(State).add_node(first)
    graph.add_node("each", lambda number: {"log": [f"sent {number} " * 20]})
    graph.add_node("gather", lambda state: {"log": [_answer(state, "root")]})
    graph.add_node("call", lambda state: {"log": [_invoked(called, state)]})
    graph.add_node("remember", lambda state: {"log": [_invoked(lasting, state)]})
    graph.add_node("last", lambda state: {"log": ["last"]})
    graph.add_edge(START, "first").add_edge("each", "gather")
    graph.add_conditional_edges("first", lambda _: [Send("each", n) for n in range(2)])
    graph.add_edge("gather", "call").add_edge("gather", "remember")
    return graph.add_edge(["call", "remember"], "last").add_edge("last", END).compile()


def graph_of(saver, frequency):
    return _graph(frequency).copy({"checkpointer": saver})


def config_of(spec, checkpoint=None):
    at = {"checkpoint_ns": "", "checkpoint_id": checkpoint} if checkpoint else {}
    return {"configurable": {"thread_id": spec.id, **at}}


def random_specs(seed, count):
    """The endings, histories and ways of saving come up evenly, in random combinations."""
    rng = Random(seed)

    def spread(*values):
        return rng.sample(values * -(-count // len(values)), count)

    columns = (
        spread(None, None, 1, 4, 11, 1000),
        spread("sync", "async", "exit", "exit"),
        spread(*HISTORIES),
        spread(*ENDINGS, *["done"] * 6),
        spread(1, 2, 3, 4),
        spread(0, 10, 100),
        spread(False, False, True),
    )
    return [Spec(f"thread-{n}", *row) for n, row in enumerate(zip(*columns, strict=True))]


def write_threads(store, specs, serde=None):
    write_turns(store, specs, serde)
    return store


def write_turns(store, specs, serde=None):
    """By thread, where each turn began."""
    turns = {}
    with open_saver(store) as saver:
        saver.serde = serde or saver.serde
        for spec in specs:
            with days_ago(spec.age_days):
                turns[spec.id] = _write(saver, spec)
    return turns


@contextlib.contextmanager
def _failure():
    token = _failing.set(True)
    try:
        with contextlib.suppress(ValueError):
            yield
    finally:
        _failing.reset(token)


def _write(saver, spec):
    graph, config, turns = graph_of(saver, spec.frequency), config_of(spec), []
    options = {"durability": spec.durability}

    def head():
        saved = saver.get_tuple(config)
        return saved and saved.checkpoint["id"]

    def turn(text, ending="done", base=None, by=graph, values=(), **more):
        turns.append(Turn(base or head(), head()))
        given = {"log": [text], "ending": ending, "nested": spec.nested, **dict(values)}
        by.invoke(given, config_of(spec, base), **options, **more)

    opening = {"rare": ["once"], "document": {"text": "static " * 99}}
    turn("hello", values=opening, by=graph_of(saver, None) if spec.history == "migrated" else graph)
    start = head()
    for number in range(1, spec.turns):
        turn(f"turn {number}")
    if spec.history == "forked":
        turn("fork", base=start)
    if spec.history == "edited":
        graph.update_state(config, {"log": ["edit"]}, as_node="last")
    if spec.history == "replayed":
        turn("replayed", interrupt_before=["gather"])
        paused = head()
        graph.invoke(None, config, **options)
        graph.invoke(None, config_of(spec, paused), **options)
    if spec.history in ("resumed", "abandoned"):
        turn("asked", "question in memory")
        if spec.history == "resumed":
            graph.invoke(Command(resume="yes"), config, **options)
        else:
            turn("never mind")
    if spec.ending != "done":
        stop = [_BREAKPOINTS[spec.ending]] if spec.ending in _BREAKPOINTS else None
        with _failure():
            turn("ending", spec.ending, interrupt_before=stop)
        if spec.ending.startswith("retry"):
            graph.invoke(None, config, **options)
        if spec.ending.startswith("questions"):
            graph.invoke(Command(resume="first"), config, **options)
    return turns


def view(graph, config):
    """Its values and next nodes, and those of a subgraph that has stopped."""

    def of(state):
        return state.values, state.next, [of(task.state) for task in state.tasks if task.state]

    return of(graph.get_state(config, subgraphs=True))


def restored(store, specs, serde=None):
    with open_saver(store) as saver:
        saver.serde = serde or saver.serde
        return {spec.id: view(graph_of(saver, spec.frequency), config_of(spec)) for spec in specs}
