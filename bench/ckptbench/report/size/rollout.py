"""The risks of following advice, in words, and the order in which to follow it."""

import shlex
from collections.abc import Collection, Iterator

from packaging.version import Version

from ckptbench.analysis.forecast.advice import Advice
from ckptbench.model.finding import code
from ckptbench.model.verdicts import ROLLBACK, UPGRADE
from ckptbench.report.naming import backend_title, listing
from ckptbench.results.known_faults import known_faults

_SOUND_DELTA_RELEASE = "1.2.16"
"""Before it, DeltaChannel loses or misreads writes in several of the checks."""
_BREAKING = {
    UPGRADE: "the edits break existing threads",
    ROLLBACK: "taking the edits back breaks threads",
}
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


def warnings(advice: Advice) -> Iterator[str]:
    """What must be read with the advice itself."""
    release = advice.case.release
    for verdict in (each for each in advice.rehearsal if each.check in _broken(advice)):
        yield f"On langgraph {release}, {_BREAKING[verdict.check]}. {verdict.detail}"
    untested = [each for each in advice.rehearsal if each.status not in ("pass", "fail")]
    if untested and not _broken(advice):
        yield f"The edits are not proven on existing threads. {untested[0].detail}"
    if _is_too_old(advice):
        yield f"Upgrade to langgraph {_SOUND_DELTA_RELEASE} or later first."


def steps(advice: Advice, app: str) -> str:
    """`app` is as it would be typed."""
    numbered = (f"({number}) {step}" for number, step in enumerate(_steps(advice, app), 1))
    return f"Roll it out in this order. {' '.join(numbered)}"


def _steps(advice: Advice, app: str) -> Iterator[str]:
    case = advice.case
    if _is_too_old(advice):
        command = f"ckptbench compare {case.release} {_SOUND_DELTA_RELEASE} {shlex.quote(app)}"
        yield (
            f"Upgrade every process to langgraph {_SOUND_DELTA_RELEASE} or later, without the "
            f"edits, which {code(command)} rehearses. Run `size` again for the steps there."
        )
    yield "Stop any job that deletes a thread's older checkpoints, which delta threads need."
    if UPGRADE in _broken(advice):
        yield "Give the edits to new threads only, and let the others end on today's code."
    elif {verdict.status for verdict in advice.rehearsal} == {"pass"}:
        yield (
            f"Deploy the edits. In a rehearsal on {backend_title(case.backend)}, existing threads "
            "went on after that, and again after a rollback."
        )
    else:
        yield "Back up the database, as today's code may not read a thread again."
        yield "Stop every process that lacks the edits, and only then start those with them."


def risks(release: str, backend: str) -> str:
    """Those of DeltaChannel."""
    if (faults := known_faults(release, backend)) is None:
        return f"The faults of langgraph {release} are not on record; `ckptbench check` finds them."
    said, after = _among(HARMS, faults), _among(WRONG_AFTER, faults)
    said += [f"can restore the wrong state after {listing(after)}"] if after else []
    if not said:
        return f"As shipped, langgraph {release} passes its checks."
    return f"As shipped, langgraph {release} {'; it '.join(said)}. `ckptbench check` shows how."


def _among(phrases: dict[str, str], faults: Collection[str]) -> list[str]:
    return [phrase for phrase, checks in phrases.items() if set(checks.split()) & set(faults)]


def _broken(advice: Advice) -> list[str]:
    return [verdict.check for verdict in advice.rehearsal if verdict.status == "fail"]


def _is_too_old(advice: Advice) -> bool:
    return Version(advice.case.release) < Version(_SOUND_DELTA_RELEASE)
