"""When LangGraph stores what. Every figure that is not measured takes its rules from here."""

import os

SUPERSTEP_BOUND = 5000
"""By default a delta channel snapshots after this many supersteps, whatever its frequency."""
SUPERSTEP_VARIABLE = "LANGGRAPH_DELTA_MAX_SUPERSTEPS_SINCE_SNAPSHOT"
COUNTERS = "counters_since_delta_snapshot"
"""The metadata key that holds each delta channel's updates and supersteps since its snapshot."""
GREGORIAN_TO_UNIX = 12_219_292_800
"""A checkpoint's id is a version 6 UUID, whose clock starts this many seconds before 1970."""
EXIT_TASK_PREFIXES = ("0000", "ffffffff")
"""`exit` saves a run's delta writes on one checkpoint, under task ids that start so."""
NULL_TASK = "00000000-0000-0000-0000-000000000000"
"""The task id of the writes that a `Command` brings."""
FIRST_FORMAT_WITH_BRANCHES = 2
"""From this checkpoint format on, a `branch:to:` channel has a value for each node to run next."""
EMPTY_LIST_BYTES, EMPTY_ENCRYPTED_LIST_BYTES = 2, 40
"""The most that a list of no `Send`s takes. AES adds a nonce and a tag of 16 bytes each."""


def superstep_bound() -> int:
    """The supersteps after which a delta channel snapshots, in this environment."""
    return int(os.environ.get(SUPERSTEP_VARIABLE, SUPERSTEP_BOUND))


def snapshot_due(updates: int, supersteps: int, frequency: int, bound: int) -> bool:
    """Whether a delta channel with these counters stores its whole value in the next checkpoint."""
    return updates >= frequency or supersteps >= bound


def is_subgraph_call(namespace: str) -> bool:
    """A call's namespace holds its task's id. A subgraph with `checkpointer=True` has none."""
    return ":" in namespace


def saved_at_exit(namespace: str, ends_run: bool, stopped: bool) -> bool:
    """Whether `exit` durability saves a checkpoint. `stopped` means by an interrupt or an error."""
    return stopped or (ends_run and not is_subgraph_call(namespace))


def is_exit_task(task: str, steps: range) -> bool:
    """Whether `exit` made up this task id, for a delta write of a run with these steps.

    It starts with the step. A prefix alone would also fit the id of all zeros, under which a
    resume is saved, and one real id in 65,536.
    """
    step = task[:8]
    if step.isdecimal() and task != NULL_TASK:
        return int(step) in steps
    return step == EXIT_TASK_PREFIXES[1]


def exit_step_of(task: str) -> str:
    """The part of a task's id that names its step, where `exit` saved a run's delta writes."""
    first, later = EXIT_TASK_PREFIXES
    groups = 3 if task.startswith(later) else 1 if task.startswith(first) else 0
    return "-".join(task.split("-")[:groups])


def lists_every_delta(source: str | None, has_counters: bool) -> bool:
    """Whether a checkpoint's counters name each delta channel that it holds no snapshot of.

    A run's checkpoints do. Those of `update_state` had no counters before langgraph 1.2.13.
    """
    return source == "loop" or has_counters


def call_has_ended(called_from: str | None, root: str) -> bool:
    """Whether the root graph, at this checkpoint, has moved on from where it called a subgraph."""
    return called_from is not None and called_from < root
