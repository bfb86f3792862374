"""The context of a run whose caller gives none."""

from typing import Any

from ckptbench.model.profile import Profile
from ckptbench.support.errors import Failure
from ckptbench.worker.app.fields import Field, is_model, listed, required_fields


class _Mapping(dict[str, Any]):
    """This mapping is true even when empty, or LangGraph would hand nodes None in its place."""

    def __bool__(self) -> bool:
        return True


class DefaultContext:
    """A default context has its schema's defaults, and made-up values where there are none."""

    def __init__(self, schema: Any, profile: Profile) -> None:
        self._schema, self._profile = schema, profile
        self._required = required_fields(schema)
        self._values: dict[int, dict[str, Any]] = {}
        note = (
            f"Values for the context's {listed(self._required)} were made up. To give real ones, "
            "define `context(seed)`."
        )
        self.notes = [note] if self._required else []

    def values(self, seed: int) -> dict[str, Any]:
        if seed not in self._values:
            self._values[seed] = {field.name: self._value(field, seed) for field in self._required}
        return dict(self._values[seed])

    def __call__(self, seed: int) -> Any:
        values = self.values(seed)
        if not is_model(self._schema):
            return _Mapping(values)
        if None in values.values() and hasattr(self._schema, "model_construct"):
            return self._schema.model_construct(**values)
        return self._schema(**values)

    def _value(self, field: Field, seed: int) -> Any:
        try:
            return field.make_up(f"context {seed}", self._profile)
        except Failure:  # Such as a connection. The graph may well run without it.
            return None
