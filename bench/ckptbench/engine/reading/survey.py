"""Learn the graph's channels from a few threads, since a short or pruned one shows too little."""

from collections.abc import Sequence

from ckptbench.analysis.store.channels import ChannelTraits, reduced_in, traits_of
from ckptbench.analysis.store.thread import Thread
from ckptbench.backends.reader import StoreReader, ThreadCount
from ckptbench.engine.reading.batches import ThreadReader

_THREADS, _EVERY, _MOST_CHECKPOINTS = 20, 10, 300


def survey(store: StoreReader, threads: Sequence[ThreadCount]) -> ChannelTraits:
    short = [each for each in threads if each.checkpoints <= _MOST_CHECKPOINTS]
    short.sort(key=lambda each: -each.checkpoints)
    stride = min(_EVERY, len(short) // _THREADS + 1)
    reader = ThreadReader(store)
    found = ChannelTraits()
    for each in short[: stride * _THREADS : stride]:
        found.add(survey_thread(reader.thread(each.thread)))
    return found


def survey_thread(thread: Thread) -> ChannelTraits:
    traits = traits_of(thread)
    traits.reduced = reduced_in(thread)
    return traits
