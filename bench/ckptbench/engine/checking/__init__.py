"""Run the checks.

## Existing threads

OLD writes a thread at each of the app's own pauses (8 at most), a finished one of up to 50 turns, a
short one whose delta channels take a snapshot, and up to 3 runs that are stopped between steps. For
`upgrade`, NEW runs the saver's `setup()`, reads each thread, answers its pause and plays two more
turns. For `rollback`, OLD does the same with those threads and with NEW's own.

A thread must read back as its writer held it, wait at the same nodes, go on without an error, and
then restore what it holds. An edit that breaks only the stopped runs passes, with the advice to let
runs end before you deploy. A thread that OLD also breaks after a plain restart is left out. A new
type that nothing validates passes until a node trips over an old value. Both checks are
`unsupported` in memory and on a `module:factory` saver.

## Checks

Named checks cover known faults, what every saver promises, and `kill -9` under each durability.
Differential checks look for faults that nobody has listed: each way to deliver a write is crossed
with each kind of change, and delta must equal both its plain twin and a model. A failure is shrunk
to its shortest sequence. `compare` runs the differential checks on its first backend only.

For a `module:factory` saver, `kill -9` ends a forked process that uses the open saver, on
connections of its own. A trial write comes first, and those checks are `unsupported` if it fails or
cannot be read back, as with a store in memory, a saver on one connection, or an async saver. A
check that fails on MongoDB or a factory is run again on `InMemorySaver`, to tell whose fault it is.

`check APP` runs the graph for 60 turns, and tests each reducer on those writes for determinism and
for batching invariance, which DeltaChannel needs.
"""
