"""Before an app is measured, search for the answers that take it down each of its branches.

## The pilot

The pilot plays a thread in memory, watches the app's own code, and plays each turn that did
something new again with one value changed. It tries the words, numbers, keys and separators that
the code tests for, the prompt shows or a tool's refusal quotes, and the arguments of earlier calls.
It assumes that the answers which it keeps are equally likely. One that leads into a fault of the
app is kept too, and the case then fails as a real run would.

It runs once for each app and set of parameters, always finds the same, and never searches a field
that your profile steers. Two releases share its choices, and each commit has its own. It is skipped
for built-in scenarios and recordings. For `record` and `--allow-network` it keeps only keys and the
answers to pauses, and after 300 runs of nodes it tries only keys.

It stops after 3,000 runs of nodes. It tries only missing keys after 1,000 that show nothing new, or
after 200 if no node is left to reach and no turn or tool to mend. It leaves a thread at 50 MB, or
after three turns that reach nothing new, so it misses a key that is first read much later. It does
not see tests in installed packages, or a word that the code computes.
"""

from ckptbench.worker.pilot.search import Search as Search
