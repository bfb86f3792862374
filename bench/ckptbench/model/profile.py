"""The sizes and the mix of calls that stand-ins draw from. A profile holds no content."""

import bisect
import itertools
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from ckptbench.model.store_figures import StoreFigures

ROOT_AGENT = "(root)"


@dataclass(frozen=True)
class Distribution:
    """A distribution is some whole numbers in rising order, each with a weight."""

    values: tuple[int, ...]
    weights: tuple[float, ...]

    @classmethod
    def fixed(cls, value: int) -> "Distribution":
        return cls((value,), (1.0,))

    @property
    def mean(self) -> float:
        pairs = zip(self.values, self.weights, strict=True)
        return sum(value * weight for value, weight in pairs) / sum(self.weights)

    def at(self, share: float) -> int:
        """The value below which this share of the weight lies, for a share from 0 to under 1."""
        ends = list(itertools.accumulate(self.weights))
        return self.values[bisect.bisect_right(ends, share * ends[-1], hi=len(ends) - 1)]


@dataclass(frozen=True)
class ToolProfile:
    """A tool profile says how often one tool is called, and how large its calls are."""

    name: str
    weight: float | None = None
    """Its share of all calls, against the other tools' weights. With 0 it is never called."""
    argument_bytes: Distribution | None = None
    result_bytes: Distribution | None = None


@dataclass(frozen=True)
class Choice:
    """A choice steers one made-up value, such as a field, an argument or a node's reply."""

    field: str
    """`name`, or `Schema.name` for that of one schema or tool alone."""
    values: tuple[str | int | float | bool, ...]
    weights: tuple[float, ...]


@dataclass(frozen=True)
class Profile:
    """A profile describes an app's conversations. Whatever is None or absent is assumed."""

    user_bytes: Distribution | None = None
    reply_bytes: Distribution | None = None
    """The text of a reply that calls no tool."""
    preamble_bytes: Distribution | None = None
    """The text of a reply that also calls tools."""
    rounds: Distribution | None = None
    """How many replies call tools before the one that answers."""
    parallel_calls: Distribution | None = None
    """How many tools such a reply calls."""
    tools: tuple[ToolProfile, ...] = ()
    choices: tuple[Choice, ...] = ()
    reasoning_bytes: Distribution | None = None
    """A reply's encrypted reasoning and signatures, which do not compress."""
    thinking_bytes: Distribution | None = None
    """A reply's reasoning that can be read."""
    search_bytes: Distribution | None = None
    """What the provider's own web search adds to an answer."""
    agents: tuple[tuple[str, "Profile"], ...] = ()
    """What differs for some agents, by the name of a subgraph or by `agent_name`."""
    store: StoreFigures | None = None
    """What the store that it was learnt from holds. A run is checked against that."""

    def choice(self, field: str) -> Choice | None:
        return next((choice for choice in self.choices if choice.field == field), None)

    def with_choices(self, others: Iterable[Choice]) -> "Profile":
        """Of two for the same field, the earlier one wins."""
        winners: dict[str, Choice] = {}
        for choice in (*self.choices, *others):
            winners.setdefault(choice.field, choice)
        return replace(self, choices=tuple(winners.values()))

    def without_choices(self, fields: Collection[str]) -> "Profile":
        return replace(self, choices=tuple(c for c in self.choices if c.field not in fields))

    def for_agent(self, graph: str, names: Iterable[str]) -> "Profile":
        """As it holds in one graph, for the first of these names that has settings of its own."""
        agents, graph = dict(self.agents), graph or ROOT_AGENT
        named = filter(None, (agents.get(agent_name(graph, name)) for name in names))
        return self._with(agents.get(graph))._with(next(named, None))

    def _with(self, own: "Profile | None") -> "Profile":
        if own is None:
            return self
        tools = {tool.name: tool for tool in self.tools}
        if any(tool.weight for tool in own.tools):  # Weights count only against one another.
            tools = {name: replace(tool, weight=None) for name, tool in tools.items()}
        for tool in own.tools:
            given = {key: value for key, value in vars(tool).items() if value is not None}
            tools[tool.name] = replace(tools.get(tool.name, tool), **given)
        sizes = {key: value for key, value in vars(own).items() if isinstance(value, Distribution)}
        return replace(self, tools=tuple(tools.values()), **sizes)  # type: ignore[arg-type]


def agent_name(graph: str, name: str) -> str:
    """For one of several agents in a graph: a node, or one that `create_agent` gave a name."""
    return f"{graph}/{name}"
