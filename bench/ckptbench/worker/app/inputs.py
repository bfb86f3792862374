"""The input of a turn, for a graph that comes with no `turn_input`."""

import re
import typing
from collections.abc import Iterator
from typing import Any

from langgraph.channels import LastValue
from langgraph.constants import START
from langgraph.graph import StateGraph

from ckptbench.support.errors import Failure
from ckptbench.worker.app.fields import Field, fields_of, is_model, listed, required_fields
from ckptbench.worker.app.state_access import StateAccess, access_of
from ckptbench.worker.stand_ins import StandIns
from ckptbench.worker.stand_ins.messages import user_message

_LABEL = re.compile(r"(^|_)(id|name|url|path|file|date|email|model|language|mode|type)$")
"""Matches the name of a string that is not what the user typed."""
_COLLECTIONS = (list, dict, set)
_REMEDY = "To give a real one, define `turn_input(turn, seed)`."


class DefaultInput:
    """A default input is a user's message, and made-up values for what else a graph needs."""

    def __init__(self, graph: Any, stand_ins: StandIns, file: str) -> None:
        self._stand_ins = stand_ins
        self._is_bare = False
        """Whether the input is its one field's value, and not a mapping."""
        self._model: Any = None
        self._maintained: set[str] = set()
        """The fields that the graph updates from their own earlier values."""
        if isinstance(getattr(graph, "builder", None), StateGraph):
            self._fields = self._of_state_graph(graph)
        elif graph.input_channels == START:
            self._fields = self._of_entrypoint(graph)
        elif "messages" in graph.channels:
            self._fields = [Field("messages", list)]
        else:
            raise Failure("error", f"{file} needs `turn_input(turn, seed)`: it has no input schema")
        self._spoken = _messages_field(self._fields) or _text_field(self._fields)
        made_up = [f for f in self._fields if f is not _messages_field(self._fields)]
        note = (
            f"Values for the input's {listed(made_up)} were made up. To give real ones, define "
            "`turn_input(turn, seed)`."
        )
        self.notes = [note] if made_up else []

    def __call__(self, turn: int, seed: int) -> Any:
        values = {
            field.name: self._value(field, turn, seed)
            for field in self._fields
            # Sending it again would empty what the thread has gathered.
            if not (turn and field.name in self._maintained and field.kind in _COLLECTIONS)
        }
        for name, value in values.items():
            self._stand_ins.note("input", f"the input's `{name}`", value, _REMEDY)
        if self._is_bare:
            return values.popitem()[1]
        return self._model(**values) if self._model else values

    def _value(self, field: Field, turn: int, seed: int) -> Any:
        if field is self._spoken:
            text = self._stand_ins.user_text(seed, turn)
            return [user_message(f"{seed}/{turn}", text)] if _holds_messages(field) else text
        if field.name in self._maintained and field.kind in (*_COLLECTIONS, int, float, bool, str):
            return field.kind()
        is_setting = _LABEL.search(field.name) or _messages_field(self._fields)
        key = f"input {seed}" if is_setting else f"input {seed}/{turn}"
        return field.make_up(key, self._stand_ins.profile)

    def _of_state_graph(self, graph: Any) -> list[Field]:
        builder = graph.builder
        fields = [f for f in fields_of(builder.input_schema) if f.name in graph.channels]
        if "__root__" in graph.channels:
            self._is_bare = True
            return [Field("messages", list)]
        messages = _messages_field(fields)
        spoken = [messages] if messages else []
        others = [field for field in fields if field is not messages]
        # A channel with a reducer starts out with a value; the others have none until written.
        unset = [field for field in others if isinstance(graph.channels[field.name], LastValue)]
        if builder.input_schema is not builder.state_schema:
            required = required_fields(builder.input_schema)
            chosen = [field for field in (unset if messages else others) if field in required]
        else:
            chosen = self._needed(builder, unset, has_messages=bool(messages))
        if not messages and not _text_field(chosen):
            # Whatever else is given, the user has to say something.
            written = {
                key for access in _accesses(builder) for key in access.written - access.indexed
            }
            text = _text_field([field for field in unset if field.name not in written])
            spoken = [text] if text else []
        return spoken + chosen

    def _needed(self, builder: Any, fields: list[Field], has_messages: bool) -> list[Field]:
        """A state lists results beside inputs, and an invented result would steer the graph."""
        accesses = list(_accesses(builder)) if fields else []
        first = [access_of(builder.nodes[end].runnable) for at, end in builder.edges if at == START]
        first += [access_of(branch.path) for branch in builder.branches.get(START, {}).values()]
        written = {key for access in accesses for key in access.written}
        produced = {key for access in accesses for key in access.written - access.needed}
        needed = {key for access in accesses for key in access.needed} - produced
        needed |= {key for access in first for key in access.needed}
        self._maintained = {key for access in accesses for key in access.changed}
        if is_model(builder.state_schema):
            return [field for field in fields if field.required]
        optional = {key for access in accesses for key in access.optional}
        return [
            field
            for field in fields
            if field.name in needed
            or (field.required and not has_messages and field.name not in written | optional)
        ]

    def _of_entrypoint(self, graph: Any) -> list[Field]:
        schema = graph.channels[START].UpdateType
        if fields := fields_of(schema):
            self._model = schema if is_model(schema) else None
            spoken = _messages_field(fields) or _text_field(fields)
            return [field for field in fields if field.required or field is spoken]
        whole = Field("input", schema)
        if whole.kind in (dict, Any):
            (node,) = graph.nodes.values()
            access = access_of(node.bound, first_parameter_only=True)
            keys = sorted(access.indexed or access.optional)
            value = (typing.get_args(schema) or [Any])[-1]
            if keys or whole.kind is dict:
                return [Field(key, str if value is Any else value) for key in keys or ["messages"]]
        self._is_bare = True
        return [Field("input", str) if schema is Any else whole]


def _accesses(builder: Any) -> Iterator[StateAccess]:
    for node in builder.nodes.values():
        inner = getattr(node.runnable, "builder", None)
        yield from _accesses(inner) if isinstance(inner, StateGraph) else [access_of(node.runnable)]
    for branches in builder.branches.values():
        yield from (access_of(branch.path) for branch in branches.values())


def _holds_messages(field: Field) -> bool:
    is_sequence = typing.get_origin(field.type) is not None and field.kind is not dict
    return field.name == "messages" or (
        is_sequence and "langchain_core.messages" in str(field.type)
    )


def _messages_field(fields: list[Field]) -> Field | None:
    candidates = filter(_holds_messages, fields)
    return min(candidates, key=lambda field: field.name != "messages", default=None)


def _text_field(fields: list[Field]) -> Field | None:
    return next((f for f in fields if f.kind is str and not _LABEL.search(f.name)), None)
