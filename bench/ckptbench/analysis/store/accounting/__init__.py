"""One accounting of stored bytes, for `run`, `size` and `inspect`, and the causes that it shows.

## Classes

Each logical byte is in exactly one class, which is the `kind` in classes.csv:

- `new` is new content, which LangGraph stores as a write and again in the next value.
- `history` is earlier items, saved again with a value that has changed, or in a snapshot.
- `unchanged` is a value that no step wrote, saved again.
- `written back` is a write that changed nothing, with the value that was saved for it.
- `copy` is content that is also in another channel, a `Send`, a subgraph or the saved input.
- `overhead` is LangGraph's own records, and metadata.
- `unknown` is encrypted, orphaned, or beyond the 200 MB that is fetched of one thread.

Values are compared by digest, with messages matched by id and a dict's entries by key. Writes under
64 bytes count as new, as does the same text added twice to one channel.

## Causes

causes.csv has the causes that the classes show, with the largest saving first. Two remedies may
save the same bytes, and one that saves under 1% is left out.

- `repeats`: nodes or inputs write back what they did not change. This hides a channel's other
  causes, so mend it and look again.
- `growing` and `snapshots`: a history is saved whole too often. The saving is that of `delta:100`.
- `rewritten history`: a node returns a longer list or text to a channel that has no reducer.
- `before delta`: most of a delta channel is from before it was one, and `prune` frees that.
- `unchanged`, `copy` and `large`: a channel is mostly saved again, another's content, or writes of
  10 kB or more. The saving is that of taking those out of the state.
- `sends`: `Send` payloads carry state.
- `subgraph`: a subgraph's rows are mostly copies or overhead, which `checkpointer=False` saves.
- `metadata`: checkpoints have 1 kB or more of the app's metadata.
- `overhead`: it is the largest class, and `exit` durability saves it.
- `idle`, `orphans` and `free`: nobody has deleted these rows, or returned this disk.

Deleting old checkpoints frees most of any store, whatever filled it, so that is in deletions.csv.
Beyond 4,000 checkpoints or 500 MB, causes come from a sample of at least eight threads, drawn by
their bytes, which can miss or overstate a cause that only some threads have.
"""
