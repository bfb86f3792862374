"""Learn a profile from a sample of a store's threads."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from random import Random

from ckptbench.analysis.store.counting import Learnt
from ckptbench.analysis.store.messages import Message
from ckptbench.backends.reader import StoreReader, ThreadCount
from ckptbench.engine.reading.batches import ThreadReader
from ckptbench.engine.reading.conversation import Conversation
from ckptbench.model.profile import Distribution, Profile, ToolProfile
from ckptbench.support.units import plural

# The sample ends at the first of these, so that its cost does not grow with the store.
_MOST_THREADS, _MOST_CHECKPOINTS, _MOST_BYTES = 500, 15_000, 200_000_000
_BINS_A_DOUBLING = 4
"""An app that cuts sizes in the middle of a bin then keeps about 2% too much of that bin."""


def learn(store: StoreReader, threads: Sequence[ThreadCount]) -> Learnt:
    """Every thread is as likely to be read as any other, whatever its length or age."""
    reader, counts = ThreadReader(store), MessageCounts()
    read = checkpoints = fetched = opaque = 0
    for id_, length in Random(0).sample(threads, min(len(threads), _MOST_THREADS)):
        try:
            conversation = Conversation(reader.thread(id_), store)
        except Exception as error:
            if not store.is_damage(error):
                raise
            continue
        counts.add(conversation)
        read += 1
        checkpoints += length
        fetched += conversation.fetched_bytes
        opaque += conversation.opaque_bytes
        if checkpoints >= _MOST_CHECKPOINTS or fetched >= _MOST_BYTES:
            break
    profile = counts.profile()
    if opaque > fetched or (opaque and profile == Profile()):
        reason = "the values are encrypted, pickled or in a format of the app's own"
        return Learnt(None, f"There is no profile.toml: {reason}.")
    if profile == Profile():
        return Learnt(None, "There is no profile.toml: the threads hold no messages.")
    among = "" if read == len(threads) else f", picked at random from {len(threads):,}"
    note = (
        f"profile.toml was learnt from {plural(counts.total(), 'message')} in "
        f"{plural(read, 'thread')}{among}."
    )
    if opaque:
        note += " Some values are encrypted, pickled or damaged, and were left out."
    return Learnt(profile, note)


class MessageCounts:
    """Message counts say how often each size, and each number of calls, was met."""

    def __init__(self) -> None:
        self.users: Counter[int] = Counter()
        self.replies: Counter[int] = Counter()
        self.preambles: Counter[int] = Counter()
        self.rounds: Counter[int] = Counter()
        self.parallel_calls: Counter[int] = Counter()
        self.arguments: dict[str, Counter[int]] = defaultdict(Counter)
        self.results: dict[str, Counter[int]] = defaultdict(Counter)

    def total(self) -> int:
        kinds = (self.users, self.replies, self.preambles, *self.results.values())
        return sum(kind.total() for kind in kinds)

    def add(self, conversation: Conversation) -> None:
        self.users.update(conversation.inputs)
        counted = _Seen()
        tools: dict[str, str] = {}
        results: dict[str, int] = {}
        # A subgraph saw all the calls that led to its answer. Its parent may get the answer alone.
        for namespace in sorted(conversation.values, key=lambda n: (not n, -n.count("|"))):
            rounds, unanswered = 0, False
            for message, among_others in _each_once(conversation.values[namespace]):
                if message.role == "user":
                    if not namespace and not conversation.inputs:
                        self.users[message.size] += 1
                    if unanswered:  # The turn ended on a tool's result.
                        self.rounds[rounds] += 1
                    rounds, unanswered = 0, False
                elif message.role == "tool":
                    results[message.id] = message.size
                else:
                    if new := counted.add(message, among_others):
                        self._add_reply(message, rounds)
                        tools |= {call.id: call.tool for call in message.calls}
                    rounds = rounds + 1 if message.calls else 0
                    unanswered = new and bool(message.calls)
        for call, size in results.items():
            if call in tools:
                self.results[tools[call]][size] += 1

    def _add_reply(self, reply: Message, rounds: int) -> None:
        if reply.calls:
            self.preambles[reply.size] += 1
            self.parallel_calls[len(reply.calls)] += 1
            for call in reply.calls:
                self.arguments[call.tool][call.argument_bytes] += 1
        else:
            self.replies[reply.size] += 1
            self.rounds[rounds] += 1

    def profile(self) -> Profile:
        tools = (
            ToolProfile(name, sizes.total(), binned(sizes), binned(self.results[name]))
            for name, sizes in sorted(self.arguments.items())
        )
        return Profile(
            user_bytes=binned(self.users),
            reply_bytes=binned(self.replies),
            preamble_bytes=binned(self.preambles),
            rounds=_exact(self.rounds),
            parallel_calls=_exact(self.parallel_calls),
            tools=tuple(tools),
        )


class _Seen:
    """Seen messages are known by id or, until LangGraph has given them one, by content."""

    def __init__(self) -> None:
        self._ids: set[tuple[str, str]] = set()
        self._content_hashs: set[int] = set()
        self._awaiting_ids: Counter[int] = Counter()

    def add(self, message: Message, among_others: bool) -> bool:
        """Whether it is new. One without an id that is written alone is, even if it repeats."""
        repeats = message.content_hash in self._content_hashs
        self._content_hashs.add(message.content_hash)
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


def _each_once(values: Iterable[list[Message]]) -> Iterator[tuple[Message, bool]]:
    """Each message when it first appears, and whether its value held others."""
    seen = _Seen()
    for value in values:
        among_others = len(value) > 1
        yield from ((m, among_others) for m in value if seen.add(m, among_others))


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
