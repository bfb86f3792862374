"""From growth rows and a fleet to a forecast.

## The forecast and its range

Disk comes from each row's size, through a model of the database's pages and indexes as they fill
among many threads. A `module:factory` saver is sized by its own size function. Without one it is
sized in logical bytes, as `memory` is.

The range is a 95% interval for the variation between conversations, widened by 3.5% for the page
model. One thread alone is assumed to vary by 15%. With a recording, the range covers how few turns
were recorded, with room for one larger turn that was not seen. It is called wide if an end is more
than 10% off.

Past the measured turns, the forecast and the high end assume that each channel goes on growing as
it does, with snapshots where LangGraph would take them. The low end assumes that growth stops.
Exponential growth is never extrapolated, and the exit status is then 1.

The column `doubt` says why a forecast has no range:

- `assumed_sizes`: some made-up text had an assumed length, or over 5% of a replay's did.
- `incomplete`: the case skipped work, so the figures are the least that it takes.
- `too_high`: the case writes far more than its store or its recording.
- `unfinished`: even a store's oldest threads are still growing. Give `--lengths`.
- `large_inputs`: rare large inputs were found, but none could be run. Let `turn_input` depend on
  its turn and seed alone, or raise `--measure-for`.

## The choice of reducer

`run` and `size` take the lowest snapshot frequency whose disk is within 10% of the least, or above
it by under 5% of today's. If one delta case crashed or restored the wrong state, on any backend, no
delta setting is advised. If the present reducer failed, there is no advice.

On MongoDB and on a `module:factory` saver, both commands also run the `delta_*` checks, except the
two that test LangGraph's loop, and advise delta only if all pass. `inspect` runs no saver, so it
goes by the table of checks.

## From a store

Each turn's bytes are those of the store's mean whole thread. Younger threads are not finished, so a
turn that comes ten days into a thread's life is counted as a share of the threads that are ten days
old. `--retention` counts from a thread's last turn, and existing threads expire as they pass it.

In `--what-if`, a `retention` stands for `--retention`, and `keep:N` and `prune` without an age are
taken to run daily. `size` refuses a cleanup that was bounded by a list, a store with no whole
thread, and one whose delta threads are much shorter than the lengths asked for.
"""
