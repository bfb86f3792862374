"""A new recording, and how its replay went."""

import shlex
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from ckptbench.model.finding import Finding, code
from ckptbench.model.recording import Recording
from ckptbench.report import terminal
from ckptbench.report.page import Page
from ckptbench.results.recording_folder import NOTICE
from ckptbench.support.units import format_bytes, plural

_CALLS = {"model": "model call", "tool": "tool call", "mcp": "MCP request", "http": "other request"}


@dataclass(frozen=True, repr=False)
class Recorded:
    """What was recorded is a folder for `recording=`. It is no results folder."""

    folder: Path
    _recording: Recording
    _app: str
    was_typed: bool
    """Whether its inputs came from `--inputs`."""

    def __fspath__(self) -> str:
        return str(self.folder)

    __str__ = __fspath__

    @property
    def turns(self) -> int:
        return len(self._recording.turns)

    @property
    def logical_bytes(self) -> int:
        """What the real run stored in all, on the in-memory saver."""
        return sum(turn.stored.logical_bytes for turn in self._recording.turns)

    @property
    def failed(self) -> bool:
        """Whether a replay differs from the real run, so that its cases will be `incomplete`."""
        return bool(self._recording.mismatches)

    def page(self) -> Page:
        recording = self._recording
        kinds = Counter(
            c.kind for turn in (recording.loading, *recording.turns) for c in turn.calls
        )
        calls = ", ".join(plural(kinds[kind], name) for kind, name in _CALLS.items() if kinds[kind])
        evidence = (
            f"Recorded {plural(self.turns, 'turn')} in {plural(len(recording.threads), 'thread')}, "
            f"with {calls or 'no outside call'}. They stored {format_bytes(self.logical_bytes)}."
        )
        command = shlex.join(["ckptbench", "run", self._app, "--recording", str(self.folder)])
        verdict = Finding(
            "ok", "replay", "A replay stores the same, within 1%.", f"Run {code(command)}."
        )
        notes = [NOTICE.replace("This folder", "The recording")]
        if not self.was_typed:
            notes.append(
                "Unless the app has `turn_input`, the messages were made up: see --inputs."
            )
        findings = [
            Finding("recorded", recording.app.name, evidence),
            *(recording.mismatches or [verdict]),
        ]
        return Page("Recording", findings, [], notes)

    def __repr__(self) -> str:
        return terminal.as_text(self.page())
