"""The fields of a state, input or context schema, and made-up values for them."""

import dataclasses
import functools
import typing
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError
from typing_extensions import is_typeddict

from ckptbench.model.profile import Profile
from ckptbench.support.errors import Failure
from ckptbench.worker.app.expectations import Expectation, expectation_of_key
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

    @functools.cached_property
    def expectation(self) -> Expectation:
        return expectation_of_key(self.name)

    def make_up(self, key: object, profile: Profile) -> Any:
        if self.kind in (dict, Any) and self.expectation.named_keys:
            return fill(_schema_of(self.expectation), key, profile)
        # Before Python 3.12, Pydantic refuses the standard library's TypedDict.
        if is_typeddict(self.kind):
            return {f.name: f.make_up(key, profile) for f in fields_of(self.kind) if f.required}
        if self.kind is list and any(map(is_typeddict, items := typing.get_args(self.type))):
            return [Field(self.name, items[0]).make_up(key, profile)]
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
            return adapter.validate_python(fill(whole, key, profile)[self.name])
        except (PydanticUserError, ValidationError):
            raise Failure(
                "error",
                f"no value can be made up for `{self.name}`; give one in `turn_input(turn, seed)` "
                "or `context(seed)`",
            ) from None


def _schema_of(expected: Expectation) -> dict[str, Any]:
    if keys := expected.named_keys:
        return {"type": "object", "properties": {k: _schema_of(v) for k, v in keys.items()}}
    if expected.values:
        return {"enum": expected.values}
    return {"type": "integer" if expected.kind in (int, float) else "string"}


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


def required_fields(schema: Any) -> list[Field]:
    """Nothing enforces a TypedDict, so a key that the app reads only with `get` has a default."""
    return [
        field
        for field in fields_of(schema)
        if field.required
        and (is_model(schema) or field.expectation.is_indexed or not field.expectation.is_optional)
    ]


def listed(fields: list[Field]) -> str:
    return ", ".join(f"`{field.name}`" for field in fields)
