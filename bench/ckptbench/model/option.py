"""How options and the axes of a grid are declared, for the command line and the Python API."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ckptbench.support.lists import Listed, doubts_about_commas, read_list

Parser = Callable[[Any, str], Any]
"""Takes what was typed and the option's flag, and gives a value or raises InputError."""


@dataclass(frozen=True)
class Option:
    """An option is one setting of a command: its help, its default, and how it is parsed."""

    help: str
    metavar: str = ""
    """Empty for a switch, which takes no value."""
    parse: Parser = lambda typed, _: typed
    default: Any = None
    """As it would be typed."""
    default_text: str = ""
    """The default in words, for an option whose default differs between commands."""
    repeats: bool = False
    """Whether it may be given several times. It is then parsed even where it is absent."""
    names_files: bool = False
    recorded: bool = True
    """Whether run.json holds it."""
    counts: bool = False
    """Whether it lists numbers, so that `1,500` is worth a remark."""

    @property
    def full_help(self) -> str:
        return f"{self.help} [default: {self.default_text}]" if self.default_text else self.help

    def value(self, typed: Any, name: str) -> Any:
        typed = self.default if typed is None else typed
        return None if typed is None and not self.repeats else self.parse(typed, flag(name))

    def remarks(self, typed: Any, name: str) -> list[str]:
        return list(doubts_about_commas(typed, flag(name))) if self.counts else []


def flag(name: str) -> str:
    return "--" + name.rstrip("_").replace("_", "-")


def switch(help: str, **more: Any) -> Option:
    return Option(help, default=False, parse=lambda typed, _: bool(typed), **more)


def single(
    help: str, metavar: str, parse: Callable[[str, str], Any] | None = None, **more: Any
) -> Option:
    """An option with one value, which `parse` is given as text."""

    def as_text(typed: object, option: str) -> Any:
        return parse(str(typed), option) if parse else str(typed)

    return Option(help, metavar, as_text, **more)


def listed(
    help: str, parse: Callable[[str, str], Any] | None = None, metavar: str = "LIST", **more: Any
) -> Option:
    """An option with a tuple of distinct values, each of which `parse` is given as text."""

    def each(typed: Listed, option: str) -> tuple[Any, ...]:
        items = read_list(typed, option)
        return tuple(dict.fromkeys(parse(item, option) if parse else item for item in items))

    return Option(help, metavar, each, repeats=True, **more)


@dataclass(frozen=True)
class Axis:
    """An axis is one way in which the cases of a grid differ. Each is a field of `Case`."""

    default: Any
    option: Option | None = None
    """It gives a tuple of values. None where the planner fills the axis in."""
    option_name: str = ""
    """Where that is not the axis's own."""
    words: str = ""
    """How a case's name shows a value. By default it is `axis=value`."""
    always_named: bool = False
    needs_server: bool = False
    """Whether it applies only to a backend that is reached over a connection."""

    def word(self, name: str, value: object) -> str:
        text = f"{value:g}" if isinstance(value, float) else str(value)
        return (self.words or f"{name}={{}}").format(text)


def axis(default: Any, option: Option | None = None, **more: Any) -> Any:
    return field(default=default, metadata={"axis": Axis(default, option, **more)})
