"""Count the sizes and calls in conversations, for each agent apart, and make a profile of them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from ckptbench.analysis.store.messages import Message
from ckptbench.engine.reading.conversation import Conversation, Value
from ckptbench.model.profile import (
    ROOT_AGENT,
    Choice,
    Distribution,
    Profile,
    ToolProfile,
    agent_name,
)
from ckptbench.model.store_figures import graph_of

_BINS_A_DOUBLING = 4
"""An app that cuts sizes in the middle of a bin then keeps about 2% too much of that bin."""
_AGENT_NODE = "model"
"""In every agent of `create_agent`, whose replies bear its name. Others' names may be content."""


class _Agent:
    """An agent here is how often each size, and each number of calls, was met in some replies."""

    def __init__(self) -> None:
        self.answers: list[Message] = []
        self.calling: list[Message] = []
        self.rounds: Counter[int] = Counter()
        self.searches: Counter[int] = Counter()
        self.results: dict[str, Counter[int]] = defaultdict(Counter)

    def add(self, reply: Message) -> None:
        (self.calling if reply.calls else self.answers).append(reply)

    def profile(self) -> Profile:
        arguments: dict[str, Counter[int]] = defaultdict(Counter)
        for call in (call for reply in self.calling for call in reply.calls):
            arguments[call.tool][call.argument_bytes] += 1
        # Some models sign only their calls, and so do their stand-ins.
        kinds = (self.answers, self.calling)
        signed = [each for kind in kinds if any(m.reasoning for m in kind) for each in kind]
        replies = [*self.answers, *self.calling]
        return Profile(
            reply_bytes=binned(Counter(reply.size for reply in self.answers)),
            preamble_bytes=binned(Counter(reply.size for reply in self.calling)),
            rounds=_exact(self.rounds),
            parallel_calls=_exact(Counter(len(reply.calls) for reply in self.calling)),
            tools=tuple(
                ToolProfile(name, sizes.total(), binned(sizes), binned(self.results[name]))
                for name, sizes in sorted(arguments.items())
            ),
            reasoning_bytes=binned(Counter(reply.reasoning for reply in signed or replies)),
            thinking_bytes=binned(Counter(reply.thinking for reply in replies)),
            search_bytes=binned(self.searches) if any(self.searches) else None,
        )


class MessageCounts:
    """Message counts are those of all agents together, of each graph, and of each agent in it."""

    def __init__(self) -> None:
        self._users: Counter[int] = Counter()
        self._all = _Agent()
        self._graphs: dict[str, _Agent] = defaultdict(_Agent)
        self._speakers: dict[str, dict[str, _Agent]] = defaultdict(lambda: defaultdict(_Agent))

    def total(self) -> int:
        results = sum(sizes.total() for sizes in self._all.results.values())
        return self._users.total() + len(self._all.answers) + len(self._all.calling) + results

    def add(self, conversation: Conversation) -> None:
        self._users.update(conversation.inputs)
        counted = _Seen()
        calls: dict[str, tuple[str, str]] = {}
        results: dict[str, int] = {}
        # A reply is its author's, and then shows in the graphs above, so the deepest come first.
        for namespace in sorted(conversation.values, key=lambda n: (not n, -n.count("|"))):
            graph = (conversation.has_authors and graph_of(namespace)) or ROOT_AGENT
            exchange = _Exchange()
            for message, value in _each_once(conversation.values[namespace]):
                if message.role == "user":
                    if not namespace and not conversation.inputs:
                        self._users[message.size] += 1
                    exchange = exchange.end()
                elif message.role == "tool":
                    results[message.id] = message.size
                else:
                    is_handed_in = namespace and value.is_input
                    is_new = not is_handed_in and counted.add(message, len(value.messages) > 1)
                    if is_new:
                        calls |= {call.id: (graph, call.tool) for call in message.calls}
                    agents = self._authors(graph, value.node, message) if is_new else []
                    exchange = exchange.after(message, agents)
            if namespace:  # A subgraph may end on a call, as when it hands over.
                exchange.end()
        for call in results.keys() & calls.keys():
            graph, tool = calls[call]
            for agent in (self._all, self._graphs[graph]):
                agent.results[tool][results[call]] += 1

    def _authors(self, graph: str, node: str, reply: Message) -> list[_Agent]:
        speaker = reply.name if node == _AGENT_NODE and reply.name else node
        return [self._all, self._graphs[graph], self._speakers[graph][speaker]]

    def profile(self) -> Profile:
        """It has the root graph's sizes, and a table for each agent that there is to tell apart."""
        agents = dict(self._graphs) if len(self._graphs) > 1 else {}
        top = agents.pop(ROOT_AGENT, self._all)
        for graph, speakers in self._speakers.items():
            if len(speakers) > 1:
                agents |= {agent_name(graph, name): own for name, own in speakers.items() if name}
        return replace(
            top.profile(),
            user_bytes=binned(self._users),
            choices=tuple(self._choices_of_agent()),
            agents=tuple((name, agents[name].profile()) for name in sorted(agents)),
        )

    def _choices_of_agent(self) -> Iterator[Choice]:
        """The arguments by which most calls of a tool pick a sub-agent. No other value is kept."""
        below = (own for graph, own in self._speakers.items() if graph != ROOT_AGENT)
        names = {name for speakers in below for name in speakers}
        calls = [call for reply in self._all.calling for call in reply.calls]
        picks: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for call in calls:
            for argument, word in call.words:
                if word in names:
                    picks[call.tool, argument][word] += 1
        made = Counter(call.tool for call in calls)
        for (tool, argument), counts in sorted(picks.items()):
            if 2 * counts.total() > made[tool]:
                values, weights = zip(*counts.most_common(), strict=True)
                yield Choice(f"{tool}.{argument}", values, weights)


class _Exchange:
    """An exchange is the replies that lead from a user's message to an answer."""

    def __init__(self) -> None:
        self._agents: set[_Agent] = set()
        self._rounds = self._searched = 0

    def after(self, reply: Message, authors: list[_Agent]) -> "_Exchange":
        """The exchange that the next reply belongs to. One that is not new here has no authors."""
        for agent in authors:
            agent.add(reply)
        self._agents.update(authors)
        self._searched += reply.search if authors else 0
        if reply.calls:
            self._rounds += 1
            return self
        for agent in authors:  # A stand-in searches only for an answer.
            agent.searches[self._searched] += 1
        return self.end()

    def end(self) -> "_Exchange":
        for agent in self._agents:
            agent.rounds[self._rounds] += 1
        return _Exchange()


class _Seen:
    """Seen messages are known by id or, until LangGraph has given them one, by content."""

    def __init__(self) -> None:
        self._ids: set[tuple[str, str]] = set()
        self._content_hashes: set[int] = set()
        self._awaiting_ids: Counter[int] = Counter()

    def add(self, message: Message, among_others: bool) -> bool:
        """Whether it is new. One without an id that is written alone is, even if it repeats."""
        repeats = message.content_hash in self._content_hashes
        self._content_hashes.add(message.content_hash)
        if not message.id:
            if repeats and among_others:
                return False
            self._awaiting_ids[message.content_hash] += 1
            return True
        if (message.role, message.id) in self._ids:
            return False
        self._ids.add((message.role, message.id))
        if self._awaiting_ids[message.content_hash]:
            self._awaiting_ids[message.content_hash] -= 1
            return False
        return True


def _each_once(values: Iterable[Value]) -> Iterator[tuple[Message, Value]]:
    """Each message when it first appears, and the value that holds it."""
    seen = _Seen()
    for value in values:
        among_others = len(value.messages) > 1
        yield from ((m, value) for m in value.messages if seen.add(m, among_others))


def _exact(counts: Counter[int]) -> Distribution | None:
    values = sorted(counts)
    return Distribution(tuple(values), tuple(counts[v] for v in values)) if values else None


def binned(sizes: Counter[int]) -> Distribution | None:
    """Each bin stands at the mean of its sizes, so the whole mean is kept.

    Bins are even in the logarithm, so the rare large sizes, which hold most bytes, keep their own.
    """
    counts: Counter[int] = Counter()
    sums: Counter[int] = Counter()
    for size, count in sizes.items():
        index = math.floor(_BINS_A_DOUBLING * math.log2(size)) if size else -1
        counts[index] += count
        sums[index] += size * count
    return _exact(Counter({round(sums[index] / count): count for index, count in counts.items()}))
