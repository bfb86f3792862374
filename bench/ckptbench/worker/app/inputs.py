"""The input of a turn, for a graph that comes with no `turn_input`."""

import functools
import re
import typing
from collections.abc import Callable, Sequence
from typing import Any

from langgraph.channels import LastValue
from langgraph.constants import START
from langgraph.graph import StateGraph

from ckptbench.model.rows import WHOLE_STATE
from ckptbench.support.errors import Failure
from ckptbench.worker.app.fields import Field, fields_of, given_fields, is_model, made_up_notes
from ckptbench.worker.stand_ins import StandIns
from ckptbench.worker.stand_ins.messages import user_message
from ckptbench.worker.stand_ins.values.choices import keys_given

_LABEL = re.compile(r"(^|_)(id|name|url|path|file|date|email|model|language|mode|type)$")
"""Matches the name of a string that is not what the user typed."""
_EMPTY: tuple[object, ...] = ([], {}, set())
_Form = tuple[list[Field], Callable[..., Any]]
"""The fields of an input, and what makes it from their values."""
_REMEDY = "To give a real one, define `turn_input(turn, seed)`."


class DefaultInput:
    """A default input is a user's message, and made-up values for what else a graph needs.

    Those are the fields that its schema enforces, and those that the profile's choices name.
    """

    def __init__(self, graph: Any, stand_ins: StandIns, file: str) -> None:
        self._graph, self._stand_ins = graph, stand_ins
        self._is_built = isinstance(getattr(graph, "builder", None), StateGraph)
        if not (self._is_built or graph.input_channels == START or "messages" in graph.channels):
            raise Failure("error", f"{file} needs `turn_input(turn, seed)`: it has no input schema")
        self._form = functools.cache(self._form_with)
        fields, _ = self._form(*keys_given(stand_ins.profile, "input"))
        made_up = [field for field in fields if field is not _messages_field(fields)]
        self.notes = made_up_notes("input", made_up, "turn_input(turn, seed)")

    def __call__(self, turn: int, seed: int) -> Any:
        fields, build = self._form(*keys_given(self._stand_ins.profile, "input"))
        values = {field.name: self._value(field, fields, turn, seed) for field in fields}
        for name, value in values.items():
            self._stand_ins.note("input", f"the input's `{name}`", value, _REMEDY)
        if turn and self._is_built:
            # Sending an empty one again would empty what the thread has gathered.
            values = {name: value for name, value in values.items() if value not in _EMPTY}
        return build(**values)

    def _value(self, field: Field, fields: list[Field], turn: int, seed: int) -> Any:
        if field is (_messages_field(fields) or _text_field(fields)):
            text = self._stand_ins.user_text(seed, turn)
            return [user_message(f"{seed}/{turn}", text)] if _holds_messages(field) else text
        is_setting = _LABEL.search(field.name) or _messages_field(fields)
        key = f"input {seed}" if is_setting else f"input {seed}/{turn}"
        return field.make_up("input", key, self._stand_ins.profile)

    def _form_with(self, *keys: str) -> _Form:
        graph = self._graph
        if WHOLE_STATE in graph.channels:
            return [Field("messages", list)], _bare
        if self._is_built:
            schema = graph.builder.input_schema
            fields = _of_schema(schema, keys, graph.channels)
            is_declared = schema is not graph.builder.state_schema
            return fields or (fields_of(schema)[:1] if is_declared else []), dict
        if graph.input_channels == START:
            return _of_entrypoint(graph.channels[START].UpdateType, keys)
        return [Field("messages", list)], dict


def _of_schema(schema: Any, keys: Sequence[str], channels: Any = None) -> list[Field]:
    fields = [f for f in fields_of(schema) if channels is None or f.name in channels]
    # A channel with a reducer starts out with a value; the others have none until written.
    unset = [f for f in fields if channels is None or isinstance(channels[f.name], LastValue)]
    given = [field for field in given_fields(schema, keys) if field in unset]
    # Whatever else is given, the user has to say something.
    spoken = _messages_field(fields) or _text_field(given) or _text_field(unset)
    return list({field.name: field for field in (*filter(None, [spoken]), *given)}.values())


def _of_entrypoint(schema: Any, keys: Sequence[str]) -> _Form:
    if fields := fields_of(schema):
        required = [field.name for field in fields if field.required]
        return _of_schema(schema, [*keys, *required]), schema if is_model(schema) else dict
    whole = Field("input", str if schema is Any else schema)
    if whole.kind is not dict and not (schema is Any and keys):
        return [whole], _bare
    value = (typing.get_args(schema) or [Any])[-1]
    first, *others = keys or ["messages"]
    return [Field(first, str if value is Any else value), *(Field(k, value) for k in others)], dict


def _bare(**values: Any) -> Any:
    """An input that is its one field's value, and not a mapping."""
    return values.popitem()[1]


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
