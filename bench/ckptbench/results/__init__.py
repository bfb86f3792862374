"""The results folder: its format, and how it is written and read.

## The files

Every command writes a new folder, under `results/` unless `--out` names one, and never overwrites.
This is format 1, which later releases go on opening: a column or a file that a folder lacks takes
its default. Beside the CSVs there are:

- run.json, with the format's version, the command, the seed, the settings, the machine, and the
  version of every package and server. Its paths are relative to where the command ran.
- report.html and plots/, which `ckptbench report DIR` draws again.
- profile.toml, which is the profile that a run used or that `inspect` learnt.
- From `size`, edits.patch, and its own runs in run/, exit/, no-repeats/ and confirm-N/. For a
  store, lengths.csv has the lengths that its threads will end with, as counts in a million.
- From `compare`, compare.md, and for releases and commits the files of `run` and of `check`.
- From `inspect --cleanup`, cleanup.sql and guard.sql.

CSVs are UTF-8, and may be gzipped. Text that a spreadsheet would run as a formula starts with an
apostrophe, which `ckptbench.load` takes off. Columns are read by name, so you may sort the rows,
add columns, or save with semicolons.
"""
