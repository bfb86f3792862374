"""The fields of a state, input or context schema, and made-up values for them."""

import dataclasses
import typing
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError
from typing_extensions import is_typeddict

from ckptbench.model.profile import Profile
from ckptbench.support.errors import Failure
from ckptbench.worker.stand_ins.values.schema import fill


@dataclass(frozen=True)
class Field:
    """A field is one named, typed member of a schema."""

    name: str
    type: Any
    required: bool = True

    @property
    def kind(self) -> Any:
        """Its class, without parameters; of a union, that of the first member."""
        members = [m for m in typing.get_args(self.type) if m is not type(None)]
        origin = typing.get_origin(self.type)
        if getattr(origin, "__name__", None) in ("Union", "UnionType"):
            return Field(self.name, members[0]).kind
        return origin or self.type

    def make_up(self, owner: str, key: object, profile: Profile) -> Any:
        """`owner` is `input`, `config` or `context`, with which the name of its choice begins."""
        # Before Python 3.12, Pydantic refuses the standard library's TypedDict.
        if is_typeddict(self.kind):
            required = (field for field in fields_of(self.kind) if field.required)
            return {field.name: field.make_up(owner, key, profile) for field in required}
        if self.kind is list and any(map(is_typeddict, items := typing.get_args(self.type))):
            return [Field(self.name, items[0]).make_up(owner, key, profile)]
        try:
            adapter = TypeAdapter(self.type)
            schema = adapter.json_schema()
            # As a property, since a name such as `email` says what form a value has.
            whole = {
                "type": "object",
                "$defs": schema.pop("$defs", {}),
                "properties": {self.name: schema},
                "required": [self.name],
            }
            return adapter.validate_python(fill(whole, key, profile, owner)[self.name])
        except (PydanticUserError, ValidationError):
            raise Failure(
                "error",
                f"no value can be made up for `{self.name}`; give one in `turn_input(turn, seed)` "
                "or `context(seed)`",
            ) from None


def is_model(schema: Any) -> bool:
    """Whether the schema's values are instances, which cannot lack a required field."""
    return isinstance(schema, type) and (
        issubclass(schema, BaseModel) or dataclasses.is_dataclass(schema)
    )


def fields_of(schema: Any) -> list[Field]:
    """Those of a Pydantic model, a dataclass or a TypedDict. Any other type has none."""
    if is_model(schema) and issubclass(schema, BaseModel):
        return [
            Field(name, field.rebuild_annotation(), field.is_required())
            for name, field in schema.model_fields.items()
        ]
    if not is_model(schema) and not is_typeddict(schema):
        return []
    try:
        hints = typing.get_type_hints(schema)
        marked = typing.get_type_hints(schema, include_extras=True)
    except NameError:  # A type that is imported only for type checkers.
        hints = marked = {}
    if is_model(schema):
        return [
            Field(f.name, hints.get(f.name, Any), f.default is f.default_factory)  # Both MISSING.
            for f in dataclasses.fields(schema)
            if f.init
        ]
    # `__required_keys__` cannot see a `NotRequired` in an annotation that is a string.
    required = {
        name for name in schema.__required_keys__ if "NotRequired[" not in str(marked.get(name))
    }
    return [Field(name, hints.get(name, Any), name in required) for name in schema.__annotations__]


def given_fields(schema: Any, keys: Collection[str]) -> list[Field]:
    """Nothing enforces a TypedDict, so it has only the keys that are asked for."""
    return [f for f in fields_of(schema) if f.name in keys or (f.required and is_model(schema))]


def made_up_notes(owner: str, fields: list[Field], function: str) -> list[str]:
    names = ", ".join(f"`{field.name}`" for field in fields)
    note = f"Values for the {owner}'s {names} were made up. To give real ones, define `{function}`."
    return [note] if fields else []
