"""The runs behind `size`: the threads that it grows, and the trials that test what it says.

## What is measured

A long thread gives the bytes at every shorter length. So `size` grows one thread of the longest
length for each case, and then more threads, most of them short. It stops when the sampling error is
under 2%, or in time for `--measure-for`, which also ends a turn that hangs. With `--turns` or
`--threads` it measures that grid instead, and `--measure-for` holds only if it is given.

The further threads are grown under the delta reducer with the highest frequency. The other reducers
grow one in six of them, and another frequency only those that reach its first snapshot. Those
threads give the ratio by which the rest is carried over, and the range covers that ratio's error.
Every case grows every thread once that error is the larger one, once a further thread fails, and
where a row limit applies.

On SQLite and Postgres, a graph without a delta channel does not write most copies of a list or a
dictionary of 16 kB or more. The real saver writes the rest of each row, and the serializer gives
the value's size. A value is written if it has grown by 5%, or changed other than at its end, since
the last that was. The compressed size of any other is interpolated between the written ones. A
checkpoint that is restored is first written whole, which checks the sizes. If they differ, or the
app reads an older checkpoint, the case starts again and writes everything. Everything is also
written with `--verify`, `--turns`, `--threads` or `--no-shortcuts`, and in an encrypted store.

Where values may go unwritten, the saver's inserts of an untimed turn reach Postgres in one commit,
under any reducer. The WAL counts the 40 bytes of each commit that this saves.

A rare large input, such as an upload in one turn of 1,000, can hold most of the disk and miss every
measured thread. So `size` first makes up to 100,000 inputs without running them. If those of ten
times the median hold 2% of the bytes, it runs up to six threads that get one, and scans on for
their rate. There is no scan with `--allow-network`, `--turns` or `--threads`, or for a folder.

## Trials

The edits cover subgraphs, input schemas and the `state_schema=` of functions such as
`create_agent`. A channel that they do not reach is named, with the size that they alone give. If
the app cannot be loaded, only the root graph's fields are listed. A patch that would hold a key is
not written.

`--measure-retention` grows 24 threads of up to 80 turns, and tries each way to delete them.
`--prune-after` does so too, and applies the way that frees most while every thread still restores.
`--restore-p95` searches frequencies from 10 to 5,000.

These and `--verify` take time beyond `--measure-for`. For a folder they run its app again, so call
them from where `run` was called, with `--python` and any secret given again. They refuse if the
code, a parameter, the profile or the recording has changed.
"""
