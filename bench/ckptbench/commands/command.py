"""How a command is declared."""

from dataclasses import dataclass
from typing import NamedTuple

from ckptbench.engine.declaring import Options
from ckptbench.model.option import flag
from ckptbench.support.errors import InputError


class Argument(NamedTuple):
    """An argument is one positional part of a command line."""

    metavar: str
    help: str
    many: bool = False


SCENARIOS = Argument(
    "[APP]...",
    "langgraph.json, FILE.py[:name], module:name or built-in names. [default: chat]",
    many=True,
)


@dataclass(frozen=True)
class Command:
    """A command is a folder with these facts in `__init__.py`, and a `pipeline.py`.

    The pipeline has a function of the command's name, which is its Python API. It is imported only
    when called, so that --help is instant.
    """

    name: str
    help: str
    arguments: tuple[Argument, ...]
    options: type[Options]
    without: tuple[str, ...] = ()
    """Options of a base record that do not apply."""

    def refuse_unused(self, given: Options) -> None:
        """The command line does not offer them, but Python's callers may pass any."""
        for name in (name for name in self.without if given.typed.get(name)):
            raise InputError(f"{flag(name)} does not apply to `{self.name}`; see its --help")
