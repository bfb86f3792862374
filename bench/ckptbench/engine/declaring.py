"""Records of options, which are parsed once, before any work starts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from ckptbench.model.option import Option
from ckptbench.support.errors import InputError


def declare(option: Option) -> Any:
    """A field that holds one option's value."""
    return field(metadata={"option": option})


def declare_each(options: Mapping[str, Option]) -> Any:
    """A field that holds several options' values, by name."""
    return field(metadata={"options": options})


@dataclass(frozen=True, kw_only=True)
class Options:
    """Options are a command's settings, parsed. Each field declares its own option."""

    typed: Mapping[str, Any] = field(repr=False)
    """Those that were given, as they were given."""

    @classmethod
    def declared(cls) -> dict[str, Option]:
        found: dict[str, Option] = {}
        for each in fields(cls):
            if "option" in each.metadata:
                found[each.name] = each.metadata["option"]
            found |= each.metadata.get("options", {})
        return found

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        declared = cls.declared()
        if unknown := given.keys() - declared.keys():
            raise InputError(f"unknown option {min(unknown)!r}; there are {', '.join(declared)}")
        typed = {name: given[name] for name in declared if given.get(name) is not None}
        for name, value in typed.items():
            declared[name].remarks(value, name)  # It refuses 1,000 before a parser misreads it.
        values = {name: option.value(typed.get(name), name) for name, option in declared.items()}
        return cls(
            typed=typed,
            **{f.name: values[f.name] for f in fields(cls) if "option" in f.metadata},
            **{
                f.name: {name: values[name] for name in f.metadata["options"]}
                for f in fields(cls)
                if "options" in f.metadata
            },
        )

    @classmethod
    def among(cls, given: Mapping[str, Any]) -> Self:
        """From those of a wider set of options that apply."""
        return cls.of({name: given.get(name) for name in cls.declared()})

    def remarks(self) -> list[str]:
        """How anything that is ambiguous was read."""
        declared = self.declared()
        return [
            r for name, value in self.typed.items() for r in declared[name].remarks(value, name)
        ]
