"""The rows of a store that the host cannot read, from what its saver serializes and keeps.

## Other savers

In memory and for a `module:factory`, ckptbench watches what the saver passes to its `serde`, or to
`json`, within each `put` and `put_writes`. So a saver that stores the whole state at each step is
told from one that stores what changed. Logical bytes come before whatever the saver or its store
does next, such as base64, compression or leaving out duplicates. Metadata that is kept in a
database's own types is sized with the `serde`. A case is `unsupported` if the saver gives back a
value that it was not seen to serialize.

After each turn, a thread's oldest checkpoint and one at random are read back. Once one is missing,
all are, and only the rows of those that remain count. Rows that a saver leaves behind without
giving them back are not seen.

A factory's size function sees all of that. It is called on the empty store, at each turn count,
and whenever the turns have grown by a fifth. What the store gained in between is shared among
those turns by their logical bytes. A factory's cases run one at a time.
"""
