"""Learn a profile from a sample of a store's threads.

## What `inspect` learns

It reads random threads, up to 500 threads, 15,000 checkpoints or 200 MB, also of LangGraph.js. It
keeps only sizes, counts, and the names of tools, agents and channels. Encrypted or pickled values
give no profile.

A message counts once, for the agent that made it. Its size is its text, its other content blocks,
its `artifact` and its `additional_kwargs`, with reasoning and searches apart. After `exit`
durability or pruning, messages come from each thread's newest state, which lacks the trimmed ones
and does not tell agents apart. The only choice that is learnt is an argument that names a
sub-agent, and no link between sizes is, such as long questions getting long replies.
"""

from collections.abc import Sequence
from dataclasses import replace
from random import Random

from ckptbench.analysis.store.scan import Learnt
from ckptbench.analysis.store.turn_figures import StoreTurns
from ckptbench.backends.reader import StoreReader, ThreadCount
from ckptbench.engine.reading.batches import ThreadReader, unless_damaged
from ckptbench.engine.reading.conversation import Conversation
from ckptbench.engine.reading.message_counts import MessageCounts
from ckptbench.model.profile import Profile
from ckptbench.support.units import plural

# The sample ends at the first of these, so that its cost does not grow with the store.
_MOST_THREADS, _MOST_CHECKPOINTS, _MOST_BYTES = 500, 15_000, 200_000_000


def learn(store: StoreReader, threads: Sequence[ThreadCount]) -> Learnt:
    """Every thread is as likely to be read as any other, whatever its length or age."""
    reader, counts, turns = ThreadReader(store), MessageCounts(), StoreTurns()
    read = checkpoints = fetched = opaque = 0
    for id_, length in Random(0).sample(threads, min(len(threads), _MOST_THREADS)):
        with unless_damaged(store):
            thread = reader.thread(id_)
            conversation = Conversation(thread, store)
            counts.add(conversation)
            turns.add(thread)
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
    if not (figures := turns.figures()):
        note += " No thread has all its turns, so a run cannot be checked against the store."
    return Learnt(replace(profile, store=figures), note)
