"""Change how a graph's channels are stored, from outside."""

import functools
import operator
import typing
from collections.abc import Callable, Sequence
from typing import Any

from langgraph.channels.binop import BinaryOperatorAggregate
from langgraph.graph.message import add_messages

from ckptbench.model.reducer import AS_IS, PLAIN, TRANSCRIPT, Reducer
from ckptbench.support.errors import Failure
from ckptbench.worker import internals
from ckptbench.worker.internals import MISSING, DeltaChannel, TranscriptChannel, is_a


def kind_of(channel: Any) -> str:
    if is_a(channel, DeltaChannel):
        return "delta"
    if is_a(channel, TranscriptChannel):
        return "transcript"
    return "plain" if isinstance(channel, BinaryOperatorAggregate) else "value"


def reducer_of(channel: Any) -> Any:
    if kind_of(channel) == "transcript":
        return add_messages
    return getattr(channel, "operator", None) or getattr(channel, "reducer", None)


def holds_messages(channel: Any) -> bool:
    reducer = reducer_of(channel)
    return reducer is add_messages or internals.is_messages_batch_reducer(reducer)


def declaration(channel: Any) -> tuple[str, str]:
    """The type and the batch reducer with which a user would declare it as a DeltaChannel."""
    if kind_of(channel) == "value":
        return "", ""
    if holds_messages(channel):
        return "list[AnyMessage]", "_messages_delta_reducer"
    reducer = reducer_of(channel)
    name = getattr(reducer, "__name__", "")
    name = name if name.isidentifier() else "your_reducer"
    name = f"operator.{name}" if getattr(operator, name, None) is reducer else name
    fold = f"lambda state, writes: functools.reduce({name}, writes, state)"
    typ = (
        typing.get_args(channel.typ)[0]
        if typing.get_origin(channel.typ) is typing.Annotated
        else channel.typ
    )
    return getattr(typ, "__name__", "Any"), name if kind_of(channel) == "delta" else fold


def swap(channels: dict[str, Any], reducer: Reducer, only: Sequence[str] = ()) -> None:
    """Give each channel that has a reducer the form that `reducer` names. Safe to repeat."""
    if reducer != AS_IS:
        convert = converter(reducer)
        for name, channel in channels.items():
            if kind_of(channel) != "value" and (not only or name in only):
                channels[name] = convert(channel)
                channels[name].key = name


@functools.cache
def converter(reducer: Reducer) -> Callable[[Any], Any]:
    if reducer == PLAIN:
        return as_plain
    if reducer == TRANSCRIPT:
        if TranscriptChannel is None:
            raise Failure("unsupported", "this release has no TranscriptChannel")
        return _as_transcript
    if DeltaChannel is None:
        raise Failure("unsupported", "this release has no DeltaChannel")
    frequency = reducer.frequency or internals.default_snapshot_frequency()
    return functools.partial(_as_delta, frequency)


def as_plain(channel: Any) -> Any:
    if kind_of(channel) == "plain":
        return channel
    if holds_messages(channel):
        return BinaryOperatorAggregate(list, add_messages)
    return BinaryOperatorAggregate(channel.typ, lambda old, new: channel.reducer(old, [new]))


def _as_transcript(channel: Any) -> Any:
    convert = holds_messages(channel) and kind_of(channel) != "transcript"
    return TranscriptChannel(list) if convert else channel


def _as_delta(frequency: int | None, channel: Any) -> Any:
    if kind_of(channel) == "delta":
        if channel.snapshot_frequency == frequency:
            return channel
        reducer, empty = channel.reducer, channel.typ
    elif holds_messages(channel):
        reducer, empty = internals.messages_batch_reducer, list
    else:
        reducer = functools.partial(_fold, channel.operator)
        # A plain channel whose type has no empty value, such as `int | None`, starts as its
        # first write. DeltaChannel would call the type.
        starts_empty = channel.from_checkpoint(MISSING).is_available()
        empty = channel.typ if starts_empty else lambda: MISSING
    return DeltaChannel(reducer, empty, snapshot_frequency=frequency)


def _fold(reducer: Callable[[Any, Any], Any], state: Any, writes: Sequence[Any]) -> Any:
    if state is MISSING:
        return functools.reduce(reducer, writes)
    return functools.reduce(reducer, writes, state)
