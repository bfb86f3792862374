"""Ask the package index, through uv and so with the user's own index settings."""

import functools
import re
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import tomlkit
from packaging.version import Version
from uv import find_uv_bin

from ckptbench.engine.environments import index_settings
from ckptbench.support.errors import InputError

OLDEST = Version("1.0.0")
NEEDS_NEWER = (
    "ckptbench needs langgraph 1.0 or later to run a graph. `ckptbench inspect` works on the "
    "store of an older release"
)


class UvError(InputError):
    """A uv error is uv's own account of why it could not resolve or install."""


@dataclass(frozen=True)
class Published:
    """A published version is one on the index, with the day of its upload if that is known."""

    version: str
    day: date | None


def uv(*arguments: object, stdin: str = "", folder: Path | None = None) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".toml", encoding="utf-8") as settings:
        settings.write(tomlkit.dumps(index_settings.settings()))
        settings.flush()
        options = ("--quiet", "--color=never", "--config-file", settings.name)
        done = subprocess.run(
            [find_uv_bin(), *options, *map(str, arguments)],
            input=stdin,
            capture_output=True,
            text=True,
            env=index_settings.variables(),
            cwd=folder,
        )
    if done.returncode:
        said = done.stderr
        raise UvError(re.sub(r"[\s\u00d7\u2500-\u25ff]+", " ", said).strip()[:500])
    return done.stdout


@dataclass(frozen=True)
class Resolution:
    """A resolution is a set of packages that fit together, ready to be installed."""

    versions: dict[str, str]
    others: tuple[str, ...] = ()
    """Lines that name a folder, a URL or an index."""
    base: Path | None = None
    """What their paths start from, unless it is the working folder."""

    @property
    def lines(self) -> list[str]:
        return [*self.others, *pins(self.versions)]


def pins(versions: Mapping[str, str]) -> list[str]:
    return [f"{name}=={version}" for name, version in versions.items()]


def resolve(
    python: str,
    requirements: Iterable[str],
    *,
    files: Iterable[Path] = (),
    fixed: Mapping[str, str] | None = None,
    preferred: Mapping[str, str] | None = None,
    day: date | None = None,
    base: Path | None = None,
) -> Resolution:
    """A package that is needed has its `fixed` version, or its `preferred` one where that fits,
    or else the newest that was uploaded by `day`."""
    files = list(files)
    with tempfile.TemporaryDirectory(prefix="ckptbench-") as folder:
        constraints, output = Path(folder, "constraints.txt"), Path(folder, "resolved.txt")
        constraints.write_text("\n".join(pins(fixed or {})))
        output.write_text("\n".join(pins(preferred or {})))  # uv keeps what it can of this file.
        options = ["--no-header", "--no-annotate", "--python", python, "-c", constraints]
        if day:
            options.append(f"--exclude-newer={day}T23:59:59Z")
        if files:  # A requirements file may name an index of its own.
            options += ["--emit-index-url", "--emit-find-links"]
        options += ["-o", output]
        uv("pip", "compile", "-", *files, *options, stdin="\n".join(requirements), folder=base)
        lines = list(filter(None, output.read_text().splitlines()))
    matches = {line: re.fullmatch(r"([\w.-]+)==(\S+)", line) for line in lines}
    return Resolution(
        {match[1]: match[2] for match in matches.values() if match},
        tuple(line for line, match in matches.items() if not match),
        base,
    )


def install(resolution: Resolution, python: str | Path, *options: object) -> None:
    """Exactly these packages. Workers keep no bytecode, so each would compile what it imports."""
    arguments = ("--no-deps", "--compile-bytecode", "--python", python, *options, "-r", "-")
    uv("pip", "install", *arguments, stdin="\n".join(resolution.lines), folder=resolution.base)


@functools.cache
def newest(requirement: str) -> Published:
    """The newest release that meets a requirement."""
    options = ("--no-deps", "--format=pylock.toml", "--python", sys.executable)
    (package,) = tomllib.loads(uv("pip", "compile", "-", *options, stdin=requirement))["packages"]
    files = [*package.get("wheels", []), package.get("sdist", {})]
    times = [file["upload-time"] for file in files if "upload-time" in file]
    return Published(package["version"], min(times).date() if times else None)


def releases(first: str, last: str) -> list[str]:
    """Every langgraph release from `first` to `last`, oldest first."""
    found = [newest(f"langgraph=={last}").version]
    while Version(found[-1]) > Version(first):
        found.append(newest(f"langgraph<{found[-1]}").version)
    return found[::-1]
