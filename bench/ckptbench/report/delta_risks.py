"""What the failing checks of DeltaChannel mean for an app, in words."""

import shlex
from collections.abc import Collection

from ckptbench.model.finding import code
from ckptbench.report.naming import listing
from ckptbench.results.known_faults import known_faults
from ckptbench.results.manifest import UNCHECKED

HARMS = {
    "reads a delta thread as empty once the edits are taken back": "delta_read_as_plain",
    "loses the past of a thread that ran under `exit` before the edits": "delta_after_plain",
    "can hang in a run of many steps": "delta_long_loop",
    "reads a long thread's early checkpoints as empty": "delta_old_checkpoint",
    "reads a paused subgraph's state as empty": "delta_paused_subgraph",
}
"""What a failing check means for an app."""
WRONG_AFTER = {
    "parallel writes": "delta_parallel_order differential_parallel differential_send "
    "differential_bulk_update_parallel differential_pause_in_parallel",
    "a resumed or abandoned run": "delta_exit_resume delta_failed_write differential_abandon_pause",
    "a fork or replay": "delta_fork replay_and_fork differential_fork_input "
    "differential_fork_update differential_replay",
    "`update_state`": "differential_update_state differential_bulk_update",
    "`Overwrite`": "differential_overwrite",
    "messages without ids": "differential_without_ids",
    "removing all messages": "differential_remove_all",
    "several Commands from one node": "differential_node_commands",
    "a Command as a thread's first input": "differential_first_command",
}
"""What an app must do to meet the faults that give it the wrong state."""


def risks(release: str, backend: str) -> str:
    """Those of DeltaChannel."""
    if (faults := known_faults(release, backend)) is None:
        return f"The faults of langgraph {release} are not on record; `ckptbench check` finds them."
    if not (said := _harms(faults)):
        return f"As shipped, langgraph {release} passes its checks."
    return f"As shipped, langgraph {release} {'; it '.join(said)}. `ckptbench check` shows how."


def savers_fault(check: str | None, backend: str) -> str:
    """Why delta is not advised, if it is not. `check` is as `Manifest.against_delta` gives it."""
    if not check:
        return ""
    if check == UNCHECKED:
        command = code(f"ckptbench check --backend {shlex.quote(backend)} --check 'delta_*'")
        return f"the delta checks were not completed on its saver; {command} runs them"
    return f"with delta, this saver {_harms([check])[0]} (it fails {code(check)})"


def _harms(faults: Collection[str]) -> list[str]:
    said, after = _among(HARMS, faults), _among(WRONG_AFTER, faults)
    return [*said, f"can restore the wrong state after {listing(after)}"] if after else said


def _among(phrases: dict[str, str], faults: Collection[str]) -> list[str]:
    return [phrase for phrase, checks in phrases.items() if set(checks.split()) & set(faults)]
