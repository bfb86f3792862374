"""Ask the package index, through uv and so with the user's own index settings."""

import functools
import re
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from datetime import date

from packaging.version import Version
from uv import find_uv_bin

from ckptbench.case import without_logins
from ckptbench.errors import InputError

OLDEST = Version("1.0.0")


class UvError(InputError):
    pass


@dataclass(frozen=True)
class Upload:
    version: str
    day: date | None


def uv(*arguments: object, stdin: str = "") -> str:
    command = [find_uv_bin(), "--quiet", "--color=never", *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    if done.returncode:
        said = without_logins(done.stderr)
        raise UvError(re.sub(r"[\s\u00d7\u2500-\u25ff]+", " ", said).strip()[:500])
    return done.stdout


@functools.cache
def newest(requirement: str) -> Upload:
    """The newest release that meets a requirement."""
    options = ("--no-deps", "--format=pylock.toml", "--python", sys.executable)
    (package,) = tomllib.loads(uv("pip", "compile", "-", *options, stdin=requirement))["packages"]
    files = [*package.get("wheels", []), package.get("sdist", {})]
    times = [file["upload-time"] for file in files if "upload-time" in file]
    return Upload(package["version"], min(times).date() if times else None)


def releases(first: str, last: str) -> list[str]:
    """Every langgraph release from `first` to `last`, oldest first."""
    found = [newest(f"langgraph=={last}").version]
    while Version(found[-1]) > Version(first):
        found.append(newest(f"langgraph<{found[-1]}").version)
    return found[::-1]
