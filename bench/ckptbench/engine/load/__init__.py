"""Put a setup under load.

## Load

`capacity` first fills the store, by real turns, with threads that are part of the way through their
lengths. A thread that ends gives way to a new one, so the threads do not lengthen during the test.

Turns arrive at random on their own clock, after a warm-up. Each calls `get_state`, which is the
restore, and then runs the graph. Both times count from when the turn was due, so a stall shows in
every turn that was due meanwhile. Lists of options are crossed into setups, which run one at a
time.
"""
