"""From two sides' rows to verdicts.

## Verdicts

`checkpoints` and `writes` get a verdict if they differ at all, and `logical_bytes` and
`stored_bytes` if by more than 0.5%. `disk_bytes` and `wal_bytes` must differ by more than 3% and 64
KiB.

`restore_p50_ms`, `restore_p95_ms` and `turn_p50_ms` are timed in `--rounds` pairs of processes. A
pair times each position back to back, or at the same moment on separate cores, so that drift hits
both alike, and a t-test judges the rounds' ratios. With `--jobs 1` or a given Postgres server they
run in turn, and the test is Welch's. Both are at 5% after Holm's correction. A timing is `same` if
its 95% interval lies within 10%, and it is always `unsure` with fewer than three rounds. Samples
that are `busy` have no part in it.

Final states are compared by each root channel's content, without message ids. One that changes from
round to round, as a clock does, is compared by size. With one round or two folders, other content
of the same size is `unsure`.

Two folders are assumed to differ by 15% in time by chance. Timings from different machines get no
verdict, nor does anything measured under different guards of the sandbox. Folders with other seeds,
other `--set` values or no case in common are refused. Cases are paired even if an edit changed the
app's durability, serializer, API or default parameters, and the report names each difference.
"""
