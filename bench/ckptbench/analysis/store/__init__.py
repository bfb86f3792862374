"""From a store's rows to its totals, causes and what-ifs.

## What the rows cannot show

- Whether a thread is paused is unknown in the oldest checkpoint format, in encrypted SQLite threads
  that were saved with `exit`, and where a step failed beside a subgraph that did not. Retention
  spares such threads.
- A thread whose newest checkpoints were deleted looks like a shorter one. Neither a subgraph call
  that was wholly deleted, nor the lost write of one parallel task under `exit`, leaves a trace.
- A reducer's lost blob does not count as broken while its writes remain, since langgraph 1.2.16 and
  later replay them.
- Which channels have a reducer is inferred from their sizes, and `delta:K` names those that it
  took. It needs whole history that was not saved with `exit`, and `no-repeats` needs readable
  values.
- Postgres does not count its free space. It is the gap between the files and what their live rows
  would take, shown once it passes 15%. There is no estimate with lost rows, a fill factor, or a
  column of your own whose size varies.

Damaged rows are counted, and the rest is read, unless over 20% of a table is unreadable. On
Postgres, ids may be text, `uuid` or numbers, and tables may be partitioned. Memory follows the
longest thread and the sample for the causes, at about 2 kB a checkpoint.
"""
