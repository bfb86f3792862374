"""run.json: what made a results folder."""

import importlib.metadata
import os
import platform
import re
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from ckptbench.backends import ships_apart
from ckptbench.model.digest import digest
from ckptbench.model.jobs import Interpreter, ServerFacts
from ckptbench.model.recording import RecordingFacts
from ckptbench.model.verdicts import DeltaVerdict
from ckptbench.support.errors import InputError
from ckptbench.support.files import write_whole
from ckptbench.support.masking import mask
from ckptbench.support.processes import cores

FORMAT_VERSION = 1
UNCHECKED = "unchecked"
_NAMES = {
    "verb",
    "delta_verdicts",
    "cases",
    "scenarios",
    "machine",
    "recording",
    "arguments",
    "settings",
}
"""Later commands compute with these. `manifest_of` has taken the secrets out of the last two."""


@dataclass(frozen=True)
class Machine:
    """A machine is the computer on which a results folder was measured."""

    id: str
    """Tells machines apart without naming them."""
    system: str
    processor: str
    cores: int
    memory_bytes: int

    @classmethod
    def this(cls) -> "Machine":
        info = Path("/proc/cpuinfo")
        model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
        return cls(
            digest(platform.node()),
            f"{platform.system()} {platform.machine()}",
            model[1] if model else platform.processor(),
            cores(),
            os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"),
        )


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """A manifest is the record of the command, software and machine that made a folder."""

    format_version: int = FORMAT_VERSION
    verb: str
    command: str
    seed: int = 0
    ckptbench: str = field(default_factory=lambda: importlib.metadata.version("ckptbench"))
    started: str = field(default_factory=lambda: f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}")
    machine: Machine = field(default_factory=Machine.this)
    servers: dict[str, ServerFacts] = field(default_factory=dict)
    """By backend."""
    environments: dict[str, Interpreter] = field(default_factory=dict)
    scenarios: dict[str, str] = field(default_factory=dict)
    """The digest of each one's code."""
    arguments: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    cases: list[str] = field(default_factory=list)
    """All that were planned, in order."""
    notes: list[str] = field(default_factory=list)
    substitutions: list[str] = field(default_factory=list)
    """Sentences on what differed from production's."""
    found_choices: list[str] = field(default_factory=list)
    """The fields of the choices in profile.toml that the pilot found, and no user gave."""
    recording: RecordingFacts | None = None
    delta_verdicts: list[DeltaVerdict] = field(default_factory=list)
    """For the savers that do not come with LangGraph, where a delta case ran on them."""

    def against_delta(self, backend: str, release: str) -> str | None:
        """The delta check that a saver failed, or `UNCHECKED`. None if delta may be advised."""
        own = [
            v.failed for v in self.delta_verdicts if (v.backend, v.release) == (backend, release)
        ]
        return (max(own, default=UNCHECKED) or None) if ships_apart(backend) else None

    def masked(self) -> "Manifest":
        """As run.json holds it."""
        saved = msgspec.to_builtins(self)
        saved |= {name: _masked(saved[name]) for name in saved.keys() - _NAMES}
        saved["environments"] = {mask(label): each for label, each in saved["environments"].items()}
        return msgspec.json.decode(msgspec.json.encode(saved), type=Manifest)

    def write(self, folder: Path) -> None:
        write_whole(folder / "run.json", as_json(self.masked()))


def as_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(item) for item in value]
    return mask(value) if isinstance(value, str) else value


@dataclass(frozen=True)
class _Versioned:
    format_version: int


def refuse_url(typed: str | Path) -> None:
    """Without quoting it, since a malformed one may hold its password anywhere."""
    if re.match(r"\s*[a-z][\w+]+:/|.*\b(?:host|dbname|password)=", str(typed), re.IGNORECASE):
        raise InputError(
            "a database's URL is not a results folder; run `ckptbench inspect URL` first, "
            "and give the folder that it writes"
        )


def read_manifest(folder: Path) -> Manifest:
    if not folder.exists():
        refuse_url(folder)
    try:
        text = (folder / "run.json").read_bytes()
        version = msgspec.json.decode(text, type=_Versioned).format_version
        if version > FORMAT_VERSION:
            raise InputError(f"{folder} has format {version}, from a newer ckptbench; upgrade")
        return msgspec.convert(_with_servers(msgspec.json.decode(text)), Manifest)
    except OSError:
        problem = "has no run.json" if folder.exists() else "does not exist"
        raise InputError(f"{folder} is not a results folder: it {problem}") from None
    except ValueError as error:
        raise InputError(f"{folder / 'run.json'} is damaged: {error}") from None


def _with_servers(saved: dict[str, Any]) -> dict[str, Any]:
    """The first folders have each backend's facts, or its version, under the backend's name."""
    known = {each.name for each in fields(Manifest)}
    servers = {
        name: {"private": True, "version": facts} if isinstance(facts, str) else facts
        for name, facts in saved.items()
        if name not in known and facts
    }
    return {"servers": servers} | saved
