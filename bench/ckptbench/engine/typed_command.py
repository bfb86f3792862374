"""A command as it would be typed, with no password and no path of this machine."""

import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ckptbench.engine.declaring import Options
from ckptbench.model.option import Option, flag
from ckptbench.results.manifest import Manifest
from ckptbench.support.errors import InputError
from ckptbench.support.lists import read_named
from ckptbench.support.masking import MARK, MASK, mask_argument, mask_parameter

_ABSOLUTE = re.compile(r"(?<![^,+=])/[^,+]*")
SECRET_DIFFERS = (
    ". Its parameters hold a secret, which must have the same value as then, whether it is typed "
    "or comes from the environment"
)


def as_typed(scenarios: Sequence[object]) -> list[str]:
    """Python's callers may give paths too, but no graph."""
    if odd := [s for s in scenarios if not isinstance(s, str | Path)]:
        found = type(odd[0]).__name__
        raise InputError(
            f"a scenario is named by its file or module, since a worker loads it; not a {found}"
        )
    return [str(scenario) for scenario in scenarios]


def settings_of(options: Options) -> dict[str, Any]:
    """The options that differ from their defaults, as JSON holds them, with secrets masked."""
    declared = options.declared()
    return {
        name: _parameters(value) if name == "set" else _plain(value, _shown(declared[name]))
        for name, value in options.typed.items()
        if declared[name].recorded and value != declared[name].default
    }


def manifest_of(verb: str, arguments: Sequence[object], options: Options, **facts: Any) -> Manifest:
    typed, settings = [portable(argument) for argument in arguments], settings_of(options)
    command = _command_line(verb, typed, settings)
    if settings.get("allow_network"):
        offered = facts.get("environments", {})
        facts["environments"] = {name: replace(e, guard="none") for name, e in offered.items()}
    return Manifest(verb=verb, command=command, arguments=typed, settings=settings, **facts)


def masked_options(manifest: Manifest) -> set[str]:
    return {name for name, value in manifest.settings.items() if MASK in str(value)}


def recorded_options(manifest: Manifest, typed: Mapping[str, Any]) -> dict[str, Any]:
    """The options of an earlier run, under those typed now. A masked one must be among those."""
    parameters = read_named(manifest.settings.get("set"), "--set")
    parameters |= read_named(typed.get("set"), "--set")
    options = manifest.settings | dict(typed) | {"set": parameters or None}
    lost = masked_options(manifest) - {"set", *typed}
    missing = [f"{flag(name)} VALUE" for name in sorted(lost)]
    missing += [
        f"--set {name}=VALUE"
        for name, values in parameters.items()
        if any(MARK.search(value) for value in values)
    ]
    if missing:
        raise InputError(
            f"that run was given a secret, which was not saved; add {' '.join(missing)}, "
            "with the same value as then"
        )
    return options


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
    """Absolute paths become relative to where the command ran, and secrets are masked."""
    return mask_argument(_ABSOLUTE.sub(lambda path: os.path.relpath(path[0]), str(value)))


def _shown(option: Option) -> Callable[[object], str]:
    return portable if option.names_files else lambda value: mask_argument(str(value))


def _parameters(value: Any) -> list[str]:
    named = read_named(value, "--set")
    return [f"{name}={mask_parameter(name, item)}" for name in named for item in named[name]]


def _plain(value: Any, shown: Callable[[object], str]) -> Any:
    if isinstance(value, Mapping):
        return [f"{name}={shown(item)}" for name, values in value.items() for item in _list(values)]
    if isinstance(value, Sequence) and not isinstance(value, str):
        return [shown(item) for item in value]
    return value if isinstance(value, bool) else shown(value)


def _list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]
