"""A command as it would be typed, with no password and no path of this machine."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

from ckptbench.case import without_logins
from ckptbench.options import Options, flag
from ckptbench.results.manifest import Manifest

_ABSOLUTE = re.compile(r"(?<![^,+=])/[^,+]*")
_UNRECORDED = ("postgres_url", "out", "quiet")


def settings_of(options: Options) -> dict[str, Any]:
    """The options that differ from their defaults, as JSON holds them."""
    changed = {f.name: getattr(options, f.name) for f in fields(options)}
    defaults = {f.name: f.default for f in fields(options)}
    return {
        name: _plain(value)
        for name, value in changed.items()
        if name not in _UNRECORDED and value != defaults[name]
    }


def manifest_of(verb: str, arguments: Sequence[object], options: Options, **facts: Any) -> Manifest:
    typed, settings = [portable(argument) for argument in arguments], settings_of(options)
    command = _command_line(verb, typed, settings)
    return Manifest(verb=verb, command=command, arguments=typed, settings=settings, **facts)


def _command_line(verb: str, arguments: Sequence[str], settings: Mapping[str, Any]) -> str:
    words = ["ckptbench", verb, *arguments]
    for name, value in settings.items():
        values = value if isinstance(value, list) else [value]
        if not any("=" in str(item) for item in values):
            values = [",".join(map(str, values))]
        for item in values:
            words += [flag(name)] if value is True else [flag(name), item]
    return shlex.join(words)


def portable(value: object) -> str:
    """Absolute paths become relative to where the command ran, and URLs lose their login."""
    return _ABSOLUTE.sub(lambda path: os.path.relpath(path[0]), without_logins(str(value)))


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return [f"{name}={','.join(_plain(_list(values)))}" for name, values in value.items()]
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [portable(item) for item in value]
    return value if isinstance(value, bool) else portable(value)


def _list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]
