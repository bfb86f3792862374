"""Learn the graph's channels from a few threads, since a short or pruned one shows too little."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ckptbench.analysis.store.channels import LARGE, ChannelTraits, reduced_in, traits_of
from ckptbench.analysis.store.thread import Thread
from ckptbench.backends.reader import StoreReader, ThreadCount
from ckptbench.engine.reading.batches import ThreadReader
from ckptbench.model.rows import Row, is_state

_THREADS, _EVERY, _MOST_CHECKPOINTS = 20, 10, 300
# The first byte of a map: github.com/msgpack/msgpack/blob/master/spec.md
_MAPS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])


def survey(store: StoreReader, threads: Sequence[ThreadCount]) -> ChannelTraits:
    short = [each for each in threads if each.checkpoints <= _MOST_CHECKPOINTS]
    short.sort(key=lambda each: -each.checkpoints)
    stride = min(_EVERY, len(short) // _THREADS + 1)
    reader = ThreadReader(store)
    found = ChannelTraits()
    for each in short[: stride * _THREADS : stride]:
        found.add(survey_thread(store, reader.thread(each.thread)))
    return found


def survey_thread(store: StoreReader, thread: Thread) -> ChannelTraits:
    traits = traits_of(thread)
    traits.reduced = reduced_in(thread)
    if not thread.damaged:
        resent = [write for write in _resent(thread) if write.channel not in traits.reduced]
        for write, payload in zip(resent, store.payloads(resent), strict=True):
            if next(iter(payload), None) in _MAPS:
                traits.reduced.add(write.channel)
    return traits


def _resent(thread: Thread) -> Iterator[Row]:
    """A write of each channel that inputs pass in again and again at the same size.

    Merging the same dict again leaves a value the size of its write, as having no reducer does, and
    nothing in the rows tells the two apart. A node that hands the state back is no sign of either.
    """
    writes: dict[str, list[Row]] = defaultdict(list)
    inputs = (each for each in thread.root if each.facts.source == "input")
    for write in (write for each in inputs for write in each.writes):
        if write.type == "msgpack" and write.logical > LARGE and is_state(write.channel):
            writes[write.channel].append(write)
    for first, *others in writes.values():
        if others and all(each.logical == first.logical for each in others):
            yield first
