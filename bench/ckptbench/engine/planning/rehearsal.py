"""Hold a recording's replay against the real run, before anything is measured with it."""

from dataclasses import replace

from ckptbench.engine import remote
from ckptbench.engine.context import RunContext
from ckptbench.model.case import Workload
from ckptbench.model.finding import TOO_HIGH, TOO_LOW, Finding
from ckptbench.model.recording import Recording, Rehearsed, Stored
from ckptbench.model.source import Source
from ckptbench.support.errors import Failure, InputError
from ckptbench.support.units import format_bytes, plural

TOLERANCE = 0.01
_SECONDS = 900
_REMEDY = (
    "If the app has changed, run `ckptbench record` again. If not, it stores something that "
    "depends on the time, on chance, or on a call that a recording cannot hold."
)


def rehearsed(workload: Workload, label: str, context: RunContext) -> Workload:
    """With what a rehearsal in this environment finds about its recording, if it has one."""
    if not (recording := workload.recording):
        return workload

    def rehearse(recording: Recording, reworded: bool) -> Rehearsed:
        trial = replace(workload, recording=recording)
        return context.launchers[label].call(
            _SECONDS, remote.recording_session.rehearse, trial, reworded
        )

    try:
        found = rehearse(recording, reworded=False)
        if mismatch := _mismatch(recording, found):
            _require_same_app(recording, found, workload.source)
        # A turn that goes otherwise in other words is repeated as it is. So, at last, are all.
        every, tries = frozenset(range(len(recording.turns))), 0
        while not mismatch:
            found, tries = rehearse(recording, reworded=True), tries + 1
            if not (mismatch := _mismatch(recording, found, " with new ids")):
                break
            if recording.unreworded != every:
                differing = _differing(recording, found) if tries == 1 else every
                recording, mismatch = replace(recording, unreworded=differing or every), None
    except Failure as failure:
        if failure.status == "unsupported":  # On this release, as its cases will say.
            return workload
        mismatch = _mismatch(recording, Rehearsed([], (), 0, failure.detail))
    mismatches = (mismatch,) if mismatch else ()
    return replace(workload, recording=replace(recording, mismatches=mismatches))


def replay_caveat(recording: Recording) -> str:
    """How a replay differs from production."""
    turns = plural(len(recording.turns), "recorded turn")
    said = [f"{recording.app.name} replays {turns}, over and over in other words."]
    if recording.unreworded:
        said.append(
            f"It acts on the exact words of {len(recording.unreworded)} of them, so those are "
            "repeated as they are. A database that compresses may store them in too little space."
        )
    return " ".join(said)


def _differing(recording: Recording, found: Rehearsed) -> frozenset[int]:
    real = [turn.stored.written_bytes for turn in recording.turns]
    same = (
        index
        for index, (then, now) in enumerate(zip(real, found.stored, strict=False))
        if abs(now.written_bytes - then) <= TOLERANCE * then
    )
    return frozenset(range(len(real))).difference(same)


def _mismatch(recording: Recording, found: Rehearsed, how: str = "") -> Finding | None:
    """Writes and states decide all that is stored, whatever the reducer, saver or release."""
    replayed = f"When replayed{how}, the recorded turns"
    if found.error:
        evidence = f"{replayed} fail in turn {len(found.stored) + 1}: {found.error.rstrip('.')}."
        return Finding("replay_fails", "recording", evidence, _REMEDY)
    real: list[Stored] = [turn.stored for turn in recording.turns]
    for name, what in (("written_bytes", "write"), ("state_bytes", "leave states of")):
        then, now = ([getattr(each, name) for each in side] for side in (real, found.stored))
        gaps = [abs(a - b) for a, b in zip(then, now, strict=True)]
        if sum(gaps) > TOLERANCE * sum(then):
            evidence = (
                f"{replayed} {what} {format_bytes(sum(now))} in all, where the real run had "
                f"{format_bytes(sum(then))}. Turn by turn they differ by "
                f"{sum(gaps) / max(sum(then), 1):.1%}, most of all in turn "
                f"{gaps.index(max(gaps)) + 1}."
            )
            kind = TOO_HIGH if sum(now) > sum(then) else TOO_LOW
            return Finding(kind, "recording", evidence, _REMEDY)
    return None


def _require_same_app(recording: Recording, found: Rehearsed, source: Source) -> None:
    """For a replay that differs. An app that was only edited still makes most of the calls."""
    app, calls = recording.app, sum(len(turn.calls) for turn in recording.turns)
    is_renamed, asks_others = source.name != app.name, 2 * found.calls_used < calls
    if set(app.nodes).isdisjoint(found.nodes) or (is_renamed and app.nodes != found.nodes):
        cause = f"its nodes were {', '.join(app.nodes)}"
    elif asks_others and (is_renamed or not found.error):
        cause = f"this one makes {found.calls_used:,} of its {plural(calls, 'call')}"
    else:
        return
    raise InputError(
        f"the recording was made from another app, or another version of it ({app.name}): "
        f"{cause}. Run `ckptbench record` on {source.name}"
    )
