"""A recording's folder: an index, and a JSON file for the loading and for each turn.

## The folder

recording.json has the format's version (1), the app's name, API and nodes, and a digest of each
other file. loading.json has the calls made at import, and turn-0001.json onwards have the turns.
The whole may take 200 MB. Later releases open it. Reformatting a file is harmless, but one that was
edited, cut short or removed is an error.

It holds no request body, header or cookie, and of a URL only the host and short digests. Where an
answer repeats a secret of the environment or of an exchange, a mark of the same length replaces it.

A results folder holds only a recording's digest and sizes, by which `--resume` and `compare` refuse
to mix different recordings.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from ckptbench.model.recording import MAX_BYTES, RecordedApp, RecordedTurn, Recording
from ckptbench.results.manifest import as_json
from ckptbench.support.errors import InputError
from ckptbench.support.files import read_text, write_whole
from ckptbench.support.units import format_bytes

FORMAT_VERSION = 1
INDEX = "recording.json"
NOTICE = (
    "This folder holds conversation content: what users typed, and what models, tools and "
    "servers answered. It holds no key, cookie or request header."
)
_REMEDY = "restore it, or record again"
Saved = TypeVar("Saved")


@dataclass(frozen=True)
class _Index:
    format_version: int
    notice: str
    app: RecordedApp
    parts: list[str]
    """The digest of the loading, and then of each turn."""


@dataclass
class RecordingWriter:
    """A recording writer leaves a whole recording in its folder after each turn."""

    folder: Path
    _digests: dict[int, str] = field(default_factory=dict)
    _sizes: dict[int, int] = field(default_factory=dict)

    @property
    def turns(self) -> int:
        return max(self._digests, default=0)

    def write(self, app: RecordedApp, parts: Mapping[int, RecordedTurn]) -> None:
        """Part 0 is the loading. An earlier part may come again."""
        saved = {number: msgspec.to_builtins(part) for number, part in parts.items()}
        texts = {number: as_json(part) for number, part in saved.items()}
        self._sizes |= {number: len(text) for number, text in texts.items()}
        if sum(self._sizes.values()) > MAX_BYTES:
            raise InputError(f"the recording is past the limit of {format_bytes(MAX_BYTES)}")
        for number, text in texts.items():
            write_whole(self.folder / _file_name(number), text)
        self._digests |= {number: _digest(part) for number, part in saved.items()}
        digests = [self._digests[number] for number in sorted(self._digests)]
        index = msgspec.to_builtins(_Index(FORMAT_VERSION, NOTICE, app, digests))
        write_whole(self.folder / INDEX, as_json(index | {"digest": _digest(index)}))


def read_recording(folder: Path) -> Recording:
    folder = folder.parent if folder.name == INDEX else folder
    if not (folder / INDEX).is_file():
        problem = f"has no {INDEX}" if folder.exists() else "does not exist"
        raise InputError(f"{folder} is not a recording: it {problem}; `ckptbench record` makes one")
    saved = _parsed(folder / INDEX)
    version = saved.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"{folder} has format {version}, from a newer ckptbench; upgrade")
    digest = str(saved.pop("digest", ""))
    index = _checked(saved, digest, _Index, folder / INDEX)
    files = [folder / _file_name(number) for number in range(len(index.parts))]
    if missing := [file for file in files if not file.is_file()]:
        raise InputError(f"the recording lacks {missing[0]}; {_REMEDY}")
    if sum(file.stat().st_size for file in files) > MAX_BYTES:
        raise InputError(f"{folder} is past the limit of {format_bytes(MAX_BYTES)}")
    loading, *turns = (
        _checked(_parsed(file), expected, RecordedTurn, file)
        for file, expected in zip(files, index.parts, strict=True)
    )
    return Recording(digest[:9], index.app, loading, tuple(turns))


def _file_name(number: int) -> str:
    return f"turn-{number:04}.json" if number else "loading.json"


def _digest(saved: object) -> str:
    """Of the data, so that a formatter or a checkout with other line endings changes nothing."""
    return hashlib.sha256(json.dumps(saved, sort_keys=True).encode()).hexdigest()[:16]


def _parsed(file: Path) -> dict[str, Any]:
    try:
        return msgspec.json.decode(read_text(file, MAX_BYTES), type=dict[str, Any])
    except msgspec.DecodeError as error:
        raise InputError(f"{file} is cut short or damaged ({error}); {_REMEDY}") from None


def _checked(saved: object, digest: str, kind: type[Saved], file: Path) -> Saved:
    if _digest(saved) != digest:
        raise InputError(
            f"{file} has been edited, so it no longer says what the app stored; {_REMEDY}"
        )
    try:
        return msgspec.convert(saved, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{file} is damaged ({error}); {_REMEDY}") from None
