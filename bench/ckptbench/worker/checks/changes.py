"""Every way in which one write can change a list channel and a message channel."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk, RemoveMessage
from langgraph import types
from langgraph.graph.message import REMOVE_ALL_MESSAGES, add_messages

from ckptbench.support.errors import Failure


@dataclass(frozen=True)
class State:
    """A state is what a scripted graph should hold, worked out without LangGraph's channels."""

    log: tuple[str, ...] = ()
    messages: tuple[Any, ...] = ()
    merge: Callable[[Any, Any], Any] = add_messages

    def after(self, *writes: "Write") -> "State":
        """One superstep, by the plain reducers. An overwrite beats the other writes of its step."""
        state = self
        for write in [w for w in writes if w.replaces] or writes:
            base = State(merge=self.merge) if write.replaces else state
            merged: Any = self.merge(list(base.messages), write.messages())
            state = replace(base, log=(*base.log, *write.log), messages=tuple(merged))
        return state

    def seen(self) -> tuple[list[str], list[str]]:
        return list(self.log), [f"{message.type}:{message.content}" for message in self.messages]


@dataclass(frozen=True)
class Write:
    """A write is one update to the log and to the messages."""

    log: list[str]
    messages: Callable[[], Any]
    """Made anew for each use, as reducers give ids to messages in place."""
    replaces: bool = False

    def update(self) -> dict[str, Any]:
        """Each goes to one channel that never snapshots, and to one that does so often."""
        wrap: Any = types.Overwrite if self.replaces else lambda value: value
        logs = {name: wrap(list(self.log)) for name in ("log", "log_often")}
        return logs | {name: wrap(self.messages()) for name in ("messages", "messages_often")}


def merge_singly(messages: Any, write: Sequence[Any]) -> Any:
    """`add_messages`, but for the differences in `DIFFERENCES`."""
    for message in write:
        given = {each.id: each for each in (*messages, message)}
        merged: Any = add_messages(messages, [message])
        messages = [given[each.id] for each in merged]
    return messages


def _named(state: State) -> list[str]:
    """The ids that the writer chose. One that a reducer made up differs between the twins."""
    return [message.id for message in state.messages if message.id.startswith("id-")]


def append(_: State, tag: str) -> Write:
    """Add an item and a message."""
    return Write([tag], lambda: [AIMessage(tag, id=f"id-{tag}")])


def nothing(_: State, tag: str) -> Write:
    """Write empty lists."""
    return Write([], list)


def without_ids(_: State, tag: str) -> Write:
    """Add messages as a tuple, a string, a dict and an object, none with an id."""
    return Write(
        [tag], lambda: [("ai", tag), tag, {"role": "user", "content": tag}, AIMessage(tag)]
    )


def chunk(_: State, tag: str) -> Write:
    """Add a message chunk, as a node does that sums a model's stream."""
    return Write([tag], lambda: [AIMessageChunk(content=tag, id=f"id-{tag}")])


def edit(state: State, tag: str) -> Write:
    """Replace a message by its id."""
    target = [*_named(state), f"id-{tag}"][0]
    return Write([tag], lambda: [AIMessage(tag, id=target)])


def remove(state: State, tag: str) -> Write:
    """Remove a message."""
    return Write([tag], lambda: [RemoveMessage(target) for target in _named(state)[:1]])


def remove_and_add(state: State, tag: str) -> Write:
    """Remove a message and add one with its id, in one write."""
    first = _named(state)[:1]
    return Write(
        [tag], lambda: [m for i in first for m in (RemoveMessage(i), AIMessage(tag, id=i))]
    )


def remove_all(state: State, tag: str) -> Write:
    """Remove all messages, and add one."""
    return Write(
        [tag], lambda: [RemoveMessage(REMOVE_ALL_MESSAGES), *append(state, tag).messages()]
    )


def overwrite(state: State, tag: str) -> Write:
    """Replace the whole value with `Overwrite`."""
    if not hasattr(types, "Overwrite"):
        raise Failure("unsupported", "this release has no Overwrite")
    return Write([tag], append(state, tag).messages, replaces=True)


CHANGES = {
    change.__name__: change
    for change in (
        append, nothing, without_ids, chunk, edit, remove, remove_and_add, remove_all, overwrite,
    )
}  # fmt: skip
DIFFERENCES = {
    "chunk": (
        "Delta keeps a chunk as a chunk, where `add_messages` makes it a message. "
        "LangGraph documents this of its batch reducer."
    ),
    "remove_and_add": (
        "Delta puts the message last, where `add_messages` keeps its place. A batch reducer must "
        "give the same for one write as for two, so it cannot avoid this."
    ),
}
"""By change: how LangGraph's batch reducer departs from `add_messages` by design."""
