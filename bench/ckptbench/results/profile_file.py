"""Read profile.toml, which users also edit.

## Settings

Each is one value, a list of equally likely values, or a list of `[value, weight]` pairs. Sizes go
up to 1 GB and counts to 10,000. An unknown setting is an error.

- `user_bytes` is a user's message, and `reply_bytes` a reply that calls no tool.
- `preamble_bytes` is the text of a reply that also calls tools.
- `rounds` is how many replies call tools before the answer, and `parallel_calls` how many tools
  each calls.
- `reasoning_bytes` is a reply's encrypted reasoning and signatures, and `thinking_bytes` its
  readable reasoning. They are sent only where the provider would send them.
- `search_bytes` is what the provider's own web search adds to an answer. With 0 it does not search.
- `[tools.NAME]` has `argument_bytes`, `result_bytes` and `weight`, which is the tool's share of the
  calls. With 0 it is never called.

## Agents

`[agents.NAME]` holds any setting but `user_bytes` for one agent, with its tools under
`[agents.NAME.tools.TOOL]`. It takes the rest from its graph's table, and then from the top of the
file. If it gives any tool a weight, the weights further out do not count for it.

- `researcher` is the subgraph that this node runs, and `"researcher|inner"` one inside it.
- `tools` is the sub-agents that are called from a tool, such as a deep agent's `task`.
- `"tools/critic"` is the agent or the node of that name there, and `"(root)/writer"` a node of the
  root graph.
"""

import contextlib
import difflib
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable, Item

from ckptbench.model.profile import Choice, Distribution, Profile, ToolProfile
from ckptbench.model.store_figures import CHECKPOINTS, Stage, StoreFigures
from ckptbench.support.errors import InputError
from ckptbench.support.files import read_text
from ckptbench.support.units import format_bytes, parse_bytes, parse_count

NAME = "profile.toml"
LARGEST_SIZE = 1_000_000_000
"""No saver can store a value past this: it is the limit of the databases."""
LARGEST_COUNT = 10_000
_LARGEST_FILE = 2_000_000
Value = TypeVar("Value")


class _Setting(NamedTuple):
    """A setting is a key of the file that holds a distribution."""

    meaning: str
    example: str
    least: int = 0


SETTINGS = {
    "user_bytes": _Setting("The size of a user's message.", "200"),
    "reply_bytes": _Setting("The size of a reply that calls no tool.", '[[500, 9], ["8kB", 1]]'),
    "preamble_bytes": _Setting("The size of the text in a reply that also calls tools.", "0"),
    "rounds": _Setting("How many replies call tools before the one that answers.", "[0, 1, 2]"),
    "parallel_calls": _Setting("How many tools such a reply calls.", "1", least=1),
    "reasoning_bytes": _Setting("The size of a reply's encrypted reasoning.", '"2kB"'),
    "thinking_bytes": _Setting("The size of a reply's reasoning that can be read.", "600"),
    "search_bytes": _Setting("What the provider's own web search adds to an answer.", '"20kB"'),
}
_FIRST_SETTINGS = ("user_bytes", "reply_bytes", "preamble_bytes", "rounds", "parallel_calls")
"""A released profile may have a choice with the name of any later setting."""
AGENT_SETTINGS = [key for key in SETTINGS if key != "user_bytes"]
_STORE_SETTINGS = ("check", "at_least", "up_to_turn", "checkpoints", "bytes")
_RELEARN = "learn the profile again, or set check = false under [store]"
TOOL_SIZES = ("argument_bytes", "result_bytes")


def read_profile(file: Path) -> Profile:
    text = read_text(file, _LARGEST_FILE)
    try:
        return _profile(tomlkit.parse(text))
    except TOMLKitError as error:
        raise InputError(
            f'{file.name} is not valid TOML: {error}. Text and units need quotes, as in "2kB"'
        ) from None
    except InputError as error:
        raise InputError(f"{file.name}: {error}") from None


def _profile(document: tomlkit.TOMLDocument) -> Profile:
    given = document.unwrap()
    _require_known(given, [*SETTINGS, "tools", "choices", "agents", "store"], "")
    choices = _table(document.get("choices", {}), "choices", "[choices]")
    agents = _table(given.get("agents", {}), "agents", "[agents.researcher]")
    return replace(
        _sizes(given, ""),
        choices=tuple(_choices(choices)),
        agents=tuple((name, _agent(name, table)) for name, table in agents.items()),
        store=_store(given["store"]) if "store" in given else None,
    )


def _sizes(given: Mapping[str, Any], prefix: str) -> Profile:
    tools = _table(given.get("tools", {}), f"{prefix}tools", f"[{prefix}tools.search]")
    settings: dict[str, Any] = {
        key: _distribution(given[key], prefix + key, setting.least)
        for key, setting in SETTINGS.items()
        if key in given
    }
    return Profile(**settings, tools=tuple(_tool(*each, prefix) for each in tools.items()))


def _agent(name: str, given: object) -> Profile:
    table = _table(given, f"agents.{name}", "[agents.researcher]")
    _require_known(table, [*AGENT_SETTINGS, "tools"], f"agents.{name}.")
    return _sizes(table, f"agents.{name}.")


def _store(given: object) -> StoreFigures | None:
    table = _table(given, "store", "[store]")
    _require_known(table, _STORE_SETTINGS, "store.")
    if not _switch(table.get("check", True), "store.check"):
        return None
    if missing := [key for key in ("up_to_turn", "checkpoints") if key not in table]:
        raise InputError(f"store.{missing[0]} is missing; {_RELEARN}")
    figures = {CHECKPOINTS: table["checkpoints"]}
    figures |= _table(table.get("bytes", {}), "store.bytes", "[store.bytes]")
    return StoreFigures(
        tuple((name, _stages(name, figures[name])) for name in sorted(figures)),
        parse_count(str(table["up_to_turn"]), "store.up_to_turn", LARGEST_SIZE),
        _switch(table.get("at_least", False), "store.at_least"),
    )


def _switch(given: object, where: str) -> bool:
    if not isinstance(given, bool):
        raise InputError(f"{where} is true or false, without quotes")
    return given


def _stages(name: str, given: Any) -> tuple[Stage, ...]:
    with contextlib.suppress(TypeError, InputError):
        stages = tuple(Stage(**{k: _weight(v, k) for k, v in dict.items(s)}) for s in given)  # type: ignore[arg-type]
        firsts = [stage.from_turn for stage in stages]
        if firsts[:1] == [1] and firsts == sorted(set(firsts)) and all(s.turns for s in stages):
            return stages
    raise InputError(f"the store's figure {name!r} is not as `inspect` wrote it; {_RELEARN}")


def _table(given: object, where: str, heading: str) -> Mapping[str, Any]:
    if not isinstance(given, Mapping):
        raise InputError(f"{where} must be a table, under a heading such as {heading}")
    return given


def _require_known(keys: Iterable[str], known: Collection[str], prefix: str) -> None:
    for key in keys:
        if key in known:
            continue
        if key in SETTINGS:
            raise InputError(f"{key} belongs above the first [heading]")
        close = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.5)
        hint = f"did you mean {close[0]}?" if close else f"there are {', '.join(known)}"
        raise InputError(f"there is no setting {prefix + key!r}; {hint}")


def _tool(name: str, given: object, prefix: str) -> ToolProfile:
    where = f"{prefix}tools.{name}"
    table = _table(given, where, f"[{prefix}tools.search]")
    _require_known(table, ["weight", *TOOL_SIZES], f"{where}.")
    return ToolProfile(
        name,
        _weight(table["weight"], where) if "weight" in table else None,
        **{key: _distribution(table[key], f"{where}.{key}") for key in TOOL_SIZES if key in table},
    )


def _choices(table: Mapping[str, Any], prefix: str = "") -> Iterator[Choice]:
    for key, item in table.items():
        field = prefix + key
        if field in _FIRST_SETTINGS:
            raise InputError(f"{field} belongs above the first [heading]")
        if isinstance(item, Mapping) and not isinstance(item, InlineTable):
            yield from _choices(item, f"{field}.")  # TOML reads an unquoted Schema.name so.
        else:
            given = item.unwrap() if isinstance(item, Item) else item
            values, weights = zip(*_weighted(given, f"choices.{field}", _option), strict=True)
            yield Choice(field, values, weights)


def _option(given: object, where: str) -> str | int | float | bool:
    if not isinstance(given, str | int | float):
        raise InputError(f"{where}: {given} is not text, a number, true or false")
    return given


def _distribution(given: object, where: str, least: int = 0) -> Distribution:
    def count(value: object, where: str) -> int:
        return parse_count(str(value), where, LARGEST_COUNT, least)

    weights: dict[int, float] = {}
    for value, weight in _weighted(given, where, _size if where.endswith("_bytes") else count):
        weights[value] = weights.get(value, 0) + weight
    values = sorted(weights)
    return Distribution(tuple(values), tuple(weights[value] for value in values))


def _size(given: object, where: str) -> int:
    if not isinstance(given, str) or given.strip().isdecimal():
        return parse_count(str(given), where, LARGEST_SIZE, least=0)
    size = parse_bytes(given, where)
    if size > LARGEST_SIZE:
        raise InputError(f"{where}: {given} is past the limit of {format_bytes(LARGEST_SIZE)}")
    return size


def _weighted(
    given: object, where: str, read: Callable[[object, str], Value]
) -> list[tuple[Value, float]]:
    items: list[Any] = given if isinstance(given, list) else [given]
    if not any(isinstance(item, list | dict) for item in items):
        items = [[item, 1] for item in items]
    if not items or not all(isinstance(item, list) and len(item) == 2 for item in items):
        raise InputError(f"{where} takes a value, a list of values, or [[value, weight], ...]")
    pairs = [(read(value, where), _weight(weight, where)) for value, weight in items]
    if not any(weight for _, weight in pairs):
        raise InputError(f"{where}: every weight is 0, so there is nothing to draw")
    return [(value, weight) for value, weight in pairs if weight]


def _weight(given: object, where: str) -> float:
    if isinstance(given, bool) or not isinstance(given, int | float) or not 0 <= given < math.inf:
        raise InputError(f"{where}: the weight {given!r} is not an unquoted number of 0 or more")
    return float(given)
