"""`record`: real turns, to a recording, to its rehearsal."""

import contextlib
import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ckptbench.commands.record import COMMAND, USUAL_TURNS, RecordOptions
from ckptbench.commands.record.inputs_file import read_inputs
from ckptbench.engine import remote
from ckptbench.engine.context import RunContext
from ckptbench.engine.planning.interpreters import start_environments
from ckptbench.engine.planning.pilot import piloted
from ckptbench.engine.planning.rehearsal import rehearsed
from ckptbench.engine.planning.sources import find_scenarios
from ckptbench.engine.planning.workloads import outline_of
from ckptbench.engine.typed_command import as_typed, portable
from ckptbench.model.case import Workload
from ckptbench.model.recording import MAX_TURNS, InputLine
from ckptbench.model.source import Source
from ckptbench.report.record.result import Recorded
from ckptbench.results.folder import new_folder, require_unused
from ckptbench.results.recording_folder import RecordingWriter, read_recording
from ckptbench.support.errors import Failure, InputError
from ckptbench.support.masking import remember_variables
from ckptbench.support.progress import announce
from ckptbench.support.units import format_bytes, plural

_WARNING = "{} will now really call its models and tools, with your keys and outside the sandbox."


def record(app: str | Path, **options: Any) -> Recorded:
    """Really run a few turns of an app, and keep what its models and tools answered.

    >>> ckptbench.record("agent.py", inputs="questions.txt", out="recording")
    """
    COMMAND.refuse_unused(RecordOptions.of(options))
    given = RecordOptions.of(options | {"backend": "memory"})
    if not given.out:
        raise InputError("give --out DIR, a new folder for the recording")
    require_unused(given.out)
    remember_variables(os.environ)
    source = _only_source(app)
    threads = read_inputs(given.inputs, given.turns) if given.inputs else []
    with RunContext(given) as context:
        (label,) = start_environments(context, sources=[source])
        with contextlib.suppress(InputError):  # It may well need the network to load.
            outline_of(Workload(source), [label], context)  # Its libraries are then imported once.
        (workload,) = piloted([Workload(source, allow_network=True)], [label], context).workloads
        turns = given.turns or (MAX_TURNS if threads else USUAL_TURNS)
        _record(workload, threads, turns, RecordingWriter(new_folder(given.out, "")), context)
        announce("Replaying it offline, to check it", given.quiet)
        replay = replace(workload, allow_network=False, recording=read_recording(given.out))
        recording = rehearsed(replay, label, context).recording
    assert recording
    return Recorded(given.out, recording, portable(app), was_typed=bool(threads))


def _only_source(app: str | Path) -> Source:
    first, *others = find_scenarios(as_typed([app]))
    if others:
        names = ", ".join(source.name for source in (first, *others))
        raise InputError(f"a recording is of one graph; name it as {app}:NAME, from {names}")
    return first


def _record(
    workload: Workload,
    threads: Sequence[Sequence[InputLine]],
    turns: int,
    writer: RecordingWriter,
    context: RunContext,
) -> None:
    """Each turn is saved as it ends, since it has been paid for."""
    (launcher,) = context.launchers.values()
    announce(_WARNING.format(workload.source.name), quiet=False)
    try:
        with launcher.worker(math.inf) as worker:
            session = worker.keep(remote.recording_session.RecordingSession, workload, threads)
            while writer.turns < turns and (parts := session.play()):
                writer.write(session.app(), parts)
                stored = format_bytes(parts[writer.turns].stored.logical_bytes)
                announce(f"Turn {writer.turns} stored {stored}", context.options.quiet)
            session.close()
    except BaseException as cause:
        error = InputError(cause.detail) if isinstance(cause, Failure) else cause
        if writer.turns:
            kept = plural(writer.turns, "finished turn")
            error.add_note(f"{writer.folder} has the {kept}, and works as a recording.")
        else:
            with contextlib.suppress(OSError):
                writer.folder.rmdir()
        raise error from None
