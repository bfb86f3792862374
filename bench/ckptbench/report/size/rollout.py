"""The risks of following advice, in words, and the order in which to follow it."""

import shlex
from collections.abc import Iterator

from packaging.version import Version

from ckptbench.analysis.forecast.advice import Advice
from ckptbench.model.finding import code
from ckptbench.model.verdicts import ROLLBACK, UPGRADE
from ckptbench.report.naming import backend_title

_SOUND_DELTA_RELEASE = "1.2.16"
"""Before it, DeltaChannel loses or misreads writes in several of the checks."""
_BREAKING = {
    UPGRADE: "the edits break existing threads",
    ROLLBACK: "taking the edits back breaks threads",
}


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


def _broken(advice: Advice) -> list[str]:
    return [verdict.check for verdict in advice.rehearsal if verdict.status == "fail"]


def _is_too_old(advice: Advice) -> bool:
    return Version(advice.case.release) < Version(_SOUND_DELTA_RELEASE)
