"""Choose and start the environments that a command measures."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from ckptbench.errors import InputError
from ckptbench.launching import environments
from ckptbench.launching.index import OLDEST
from ckptbench.launching.lab import Lab
from ckptbench.options import LabOptions
from ckptbench.progress import announce
from ckptbench.records import Interpreter
from ckptbench.units import split_list

SAVER_PACKAGES = {
    "sqlite": "langgraph-checkpoint-sqlite",
    "postgres": "langgraph-checkpoint-postgres",
    "memory": "langgraph-checkpoint",
}


def start_environments(
    options: LabOptions, lab: Lab, pair: Sequence[str] = ()
) -> dict[str, Interpreter]:
    """`pair` stands in for --release, and may name one release twice."""
    typed, extras = pair or split_list(options.release), split_list(options.with_)
    if options.python and typed:
        raise InputError("--python and --release each choose the environment; give one of them")
    if extras and not typed:
        raise InputError("--with adds packages to a --release; nothing is installed anywhere else")
    if any(extra.startswith("-") for extra in extras):
        raise InputError("--with takes the names of packages")
    if not typed:
        return lab.add(
            [environments.own(str(options.python)) if options.python else environments.current()]
        )
    releases: dict[str, environments.Release] = {}
    for release in map(environments.parse_release, typed):
        releases[release.label + " again" * (bool(pair) and release.label in releases)] = release
    announce(f"Preparing {', '.join(releases)}", options.quiet)
    return lab.add(
        [replace(environments.build(r, extras), label=name) for name, r in releases.items()]
    )


def require_packages(
    interpreters: dict[str, Interpreter], backends: Sequence[str], serdes: Sequence[str], lab: Lab
) -> None:
    needed = ["langgraph", *(SAVER_PACKAGES[b] for b in backends if b in SAVER_PACKAGES)]
    needed += ["pycryptodome"] * ("aes" in serdes)
    for label, interpreter in interpreters.items():
        if missing := [name for name in needed if name not in interpreter.packages]:
            python = lab.launchers[label].environment.python
            missing += ["psycopg[binary]"] * (SAVER_PACKAGES["postgres"] in missing)
            command = shlex.join([python, "-m", "pip", "install", *missing])
            raise InputError(f"that environment lacks {missing[0]}; install it with: {command}")
        if Version(version := interpreter.packages["langgraph"]) < OLDEST:
            raise InputError(f"that environment has langgraph {version}; 1.0 or later is needed")
