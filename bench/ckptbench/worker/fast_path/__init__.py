"""Grow a thread without reading back, or serializing again, what was just written.

Every write still goes through the real saver. The verifier proves that the outcome is the same.

## Short cuts

Between timed turns, a thread grows without reading back what it just wrote, and does not wait for
the disk. Cases that differ only in backend, compression or serializer are written from one run of
the graph. The real saver still writes every row, though `size` leaves some large values out. A turn
gets values that have been through the serializer. An earlier turn's message objects serve again
only if nothing still refers to them, and each use looks for an edit in place. The parts of a
message, such as its `content`, keep their identity.

The state in memory is held against the expected state after every turn. It is held against each
real store at turns 1, 2, 4 and so on, at every 256th, at each turn count and before a snapshot
counts. On any difference the case starts again without short cuts. `memory`, other savers, an app's
own serializer and a pickled state never use them, and `--no-shortcuts` turns them off.
"""
