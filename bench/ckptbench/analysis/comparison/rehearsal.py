"""Judge what happened to existing threads, and say it in words."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ckptbench.model.case import Case
from ckptbench.model.finding import code
from ckptbench.model.verdicts import Break, LeftThread, Verdict, Visit
from ckptbench.support.units import plural

_GRAVEST_FIRST = ("fail", "timeout", "incomplete", "pass", "unsupported")
_MOST_TOLD = 2
IN_PROGRESS = "Let the runs that are in progress end first."
USUAL = "A restart without the change breaks the others too."
"""These two start what a pass says of the threads that did not go on."""


class Takeover(NamedTuple):
    """A takeover is the threads that one side left, and the other side's visit to them."""

    before: Visit
    visit: Visit


def verdict_on(check: str, takeover: Takeover, usual: Iterable[Break], other_code: bool) -> Verdict:
    """`usual` are the breaks that OLD has on its own threads.

    An edit may change what the steps of a turn hand to each other. So there a run that was stopped
    between two steps, where the app itself never pauses, is told of and does not fail the check.
    """
    threads, known = takeover.before.threads, set(map(_key, usual))
    excused = [each for each in takeover.visit.breaks if _key(each) in known]
    caused = [each for each in takeover.visit.breaks if _key(each) not in known]
    if faults := [each for each in caused if not (other_code and each.thread.stopped)]:
        count = f"{len(caused)} of {plural(len(threads), 'thread')} broke."
        return Verdict(check, "fail", f"{_told(faults)} {count}")
    if cut_short := takeover.before.cut_short or takeover.visit.cut_short:
        return Verdict(check, "incomplete", cut_short)
    broken = {each.thread.seed for each in takeover.visit.breaks}
    sound = [thread for thread in threads if thread.seed not in broken]
    paused = sum(bool(thread.waits) for thread in sound)
    said = [f"{plural(len(sound), 'thread')} went on, {paused} of them from a pause."]
    if caused:
        said.append(f"{IN_PROGRESS} {_told(caused)}")
    if excused:
        said.append(f"{USUAL} {_told(excused)}")
    return Verdict(check, "pass" if sound else "unsupported", " ".join(said))


def of_several(found: Sequence[tuple[Case, Verdict]]) -> Verdict:
    """One verdict on a check, from that of each case. If any fails, only those are told of."""
    gravest = min((v for _, v in found), key=lambda v: _GRAVEST_FIRST.index(v.status))
    settings: dict[tuple[str, str], dict[str, None]] = {}
    for case, verdict in found:
        if gravest.status in (verdict.status, "pass"):
            under = "" if case.durability == "async" else f" under {code(case.durability)}"
            alike = settings.setdefault((case.workload.source.name, verdict.detail), {})
            alike[code(case.reducer) + under] = None
    said = (
        f"In {code(scenario)} with {' or '.join(alike)}, {detail[0].lower()}{detail[1:]}"
        for (scenario, detail), alike in settings.items()
    )
    return gravest._replace(detail=" ".join(said))


def _key(found: Break) -> tuple[int, str]:
    """An edit moves the lines that an error names."""
    return found.thread.seed, re.sub(r"\.py:\d+", "", found.what)


def _told(breaks: Sequence[Break]) -> str:
    """One thread for each way of breaking, whatever its numbers: a finished one if there is one."""
    ways: dict[str, Break] = {}
    for each in sorted(breaks, key=lambda each: bool(each.thread.waits)):
        ways.setdefault(re.sub(r"[\d,]+", "", each.what), each)
    return " ".join(f"{_name(each.thread)} {each.what}." for each in [*ways.values()][:_MOST_TOLD])


def _name(thread: LeftThread) -> str:
    if not thread.waits:
        return "A finished thread"
    nodes = ", ".join(map(code, thread.waits))
    return (
        f"A run that was stopped before {nodes}"
        if thread.stopped
        else f"A thread paused at {nodes}"
    )
