"""The queries of a cleanup, for the backends with SQL.

A cleanup must decide in the database, at the time that it runs. `inspect` forecasts by the same
rules in Python, in `analysis.store.needs`, and a rehearsal holds each to the other.

## What a cleanup keeps

`keep` and `prune` find the oldest checkpoint that must still work. They keep all that follows it,
each delta channel's checkpoints back to its snapshot, a fork's history from where it branched off,
and what subgraphs need. They also keep whatever was written both since the audit and within the
last hour. A resume is not a turn, except from a breakpoint in an encrypted SQLite thread under
`exit`.

The script only deletes, so it frees little where a delta channel is rarely written. The report says
when the Postgres saver's own `prune` would free another 10%. After that one, a stopped
`checkpointer=True` subgraph loses its memory on `invoke(None, head.config)`.

The rehearsal runs the script on a copy of about 200 threads. A thread fails if it loses rows that
the forecast keeps, or would restore from other rows. Then every thread is rehearsed, and those that
fail are left out. No script is written if several fail and they are over 5% of those that it
changes, or if the audit was a sample.

## Skipped threads

The script prints the first 20 threads that it skips for each reason:

- "may be waiting for a human": it is paused, or its rows cannot tell. Only retention spares it.
- "may be running": it has writes without a checkpoint, or was written within the hour.
- "is being written": it gained a checkpoint that needs the doomed rows, or stayed locked.
- "rows are missing or damaged": what is left may be its only copy. Retention still deletes it.
- "takes longer than statement_timeout": it could not be decided in that time, even alone.

## The guard

The guard refuses a checkpoint whose parent is gone, or whose parent's delta history is. Remove it
with `drop trigger ckptbench_guard` on SQLite, or `drop function ckptbench_guard cascade` on
Postgres. Do so while you copy a cleaned thread into the same tables, since its oldest checkpoint
lacks its parent.

Without the guard, a thread can begin again from a deleted checkpoint, and `inspect` then calls it
broken. To repair it, find its old head with `get_state_history`, and call
`graph.update_state(old.config, None)`. Only the guard can catch a fork from a checkpoint that was
kept for one delta channel's sake, and reads another in part.
"""
