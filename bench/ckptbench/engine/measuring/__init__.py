"""Grow one case, and turn what it stores and times into a measurement.

## Bytes

A case grows its threads once, in a worker process, on a real saver and a scratch database. The main
process counts the bytes with its own queries while the worker waits. No one factor turns logical
bytes into disk, because plain values compress, and delta's small rows carry more index than
payload.

Each running case has a Postgres cluster to itself. Its settings are stock, except that autovacuum
and timed checkpoints are held off, since they would add WAL and noise at moments of their own.

If a channel's value itself grows faster than the turns, the output names it. It counts as
exponential if it grew 1.8 times over in each third of the thread's second half, and the case stops
before it would pass 250 MB.

## Timings

Timings "at N turns" come from 20 seeded positions between N/2 and N, since N itself often lands on
a snapshot. So p50 describes a thread of about 0.75 N. Each position is read once to warm the CPU's
caches, and then timed three times, or once if a restore takes 5 ms or more. From 20 ms on, the
warming read is left out. Six or seven positions time their turn too, which gives a median but no
p95.

Timed calls go through the unmodified saver with stock commits, after ANALYZE and a warm-up. Full
garbage collections run between timings, so production's tail may be longer. An interval assumes no
distribution, and counts each position once. It covers one run, and not the machine's drift between
runs, for which there is `compare`.

On Linux, the running cases divide the physical cores, and each one's restores are timed on its own
cores while the others grow. The others are paused where the cores are too few, unlike or under a
quota, or where a shared server or `--rtt`'s relay does some of the work. MongoDB's private server
is shared, and so may be a factory's store or what `--allow-network` reaches. A processor that slows
down when all its cores work gives longer restores beside other cases than with `--jobs 1`.

A turn is always timed on every core, while the others are paused. It may wait for the disk, and it
hands work between threads, which takes another time on one core than in production.

An app sees every core as it loads and in its first turn, and `os.sched_getaffinity` always gives
them all. A native library that it first uses later may start fewer threads than in production,
which `--jobs 1` avoids. The last case may start early and take turns with the others, so that no
core is left idle: one more store than `--jobs` is then open.

A sample is `busy` if other processes or a hypervisor disturbed the cores that it ran on, which only
Linux shows. Figures use the other samples where those cover half of the positions. Otherwise the
row is `busy`, and its timings stay out of verdicts and advice.

## Hangs

A deadlock is an `error` after about five seconds, or a minute in an event loop. It counts as one
only if every thread is in a wait that only another could end. Other hangs, such as one in
`with lock:`, end at `--timeout`.
"""
