"""The runs behind `size`: the threads that it grows, and the trials that test what it says.

## What is measured

A long thread gives the bytes at every shorter length. So `size` grows one thread of the longest
length for each case, and then more threads, most of them short. It stops when the sampling error is
under 2%, or in time for `--measure-for`, which also ends a turn that hangs. With `--turns` or
`--threads` it measures that grid instead, and `--measure-for` holds only if it is given.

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
