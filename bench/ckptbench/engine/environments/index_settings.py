"""The part of a user's uv settings that says where packages come from.

The rest, such as `override-dependencies` or `exclude-newer`, would change which are installed.
"""

import os
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ckptbench.support.errors import InputError

_PLACES = ("index-url", "extra-index-url", "find-links", "index", "cache-dir")
_KEYS = (
    *_PLACES, "no-index", "index-strategy", "keyring-provider", "allow-insecure-host",
    "native-tls", "system-certs", "tls-ca-store", "offline", "no-cache", "link-mode",
    "http-proxy", "https-proxy", "no-proxy",
)  # fmt: skip
_VARIABLES = (
    *(f"UV_{key.upper().replace('-', '_')}" for key in _KEYS),
    "UV_DEFAULT_INDEX", "UV_INSECURE_HOST", "UV_HTTP_", "UV_CONCURRENT_", "UV_CREDENTIALS_",
)  # fmt: skip
"""Prefixes, so that UV_INDEX covers UV_INDEX_NAME_PASSWORD."""


def variables() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("UV_") or name.startswith(_VARIABLES)
    }


def settings() -> dict[str, Any]:
    """Merged as uv merges them: the nearer file wins, and lists are joined."""
    merged: dict[str, Any] = {}
    for file, table in _tables():
        merged = _merge(merged, _kept(table, file.parent))
    return merged


def _tables() -> Iterator[tuple[Path, dict[str, Any]]]:
    if given := os.environ.get("UV_CONFIG_FILE"):
        yield Path(given).absolute(), _read(Path(given)) or {}
        return
    if os.environ.get("UV_NO_CONFIG", "").lower() in ("1", "true", "yes", "on"):
        return
    folders = [Path.cwd(), *Path.cwd().parents]
    project = [folder / name for folder in folders for name in ("uv.toml", "pyproject.toml")]
    user = [os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"]
    system = [*(os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":"), "/etc"]
    levels = [[Path(folder, "uv", "uv.toml") for folder in level] for level in (user, system)]
    for files in (project, *levels):
        for file in filter(os.path.isfile, files):
            if (table := _read(file)) is not None:
                yield file, table
                break


def _read(file: Path) -> dict[str, Any] | None:
    try:
        table = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the index settings in {file}: {error}") from None
    return table.get("tool", {}).get("uv") if file.name == "pyproject.toml" else table


def _kept(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    kept = {
        key: _absolute(value, folder) if key in _PLACES else value
        for key, value in table.items()
        if key in _KEYS
    }
    return kept | ({"pip": _kept(table["pip"], folder)} if "pip" in table else {})


def _absolute(place: Any, folder: Path) -> Any:
    """A path in a settings file is relative to that file."""
    if isinstance(place, list):
        return [_absolute(item, folder) for item in place]
    if isinstance(place, dict):
        return place | {"url": _absolute(place.get("url", ""), folder)}
    return place if "://" in str(place) else str(folder / str(place))


def _merge(nearer: Any, farther: Any) -> Any:
    if isinstance(nearer, dict) and isinstance(farther, dict):
        return farther | {key: _merge(value, farther.get(key)) for key, value in nearer.items()}
    return nearer + farther if isinstance(nearer, list) and isinstance(farther, list) else nearer
