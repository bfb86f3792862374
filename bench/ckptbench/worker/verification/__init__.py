"""Hold what a store restores against what the graph wrote.

## Restored state

Every `invoke` reloads from the store, so a live result inherits whatever the store lost. The
expected state is therefore built apart, by folding the run's own writes through the graph's
original reducers. The store must restore it at each turn count, and at the end twice in a new
process, order and ids included. This covers the root graph, and paused or stateful subgraphs.

A graph that edits a channel in place, or whose reducer stamps the time, is right with its own
reducer, and `wrong_state` as a DeltaChannel. If the serializer changes a value, such as a tuple or
a bounded deque, the bytes are still production's, so the case is `ok` and `detail` names the
change. `ckptbench check APP` fails for both.
"""
