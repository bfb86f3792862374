"""Choose and start the environments that a command measures."""

import functools
import shlex
from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from ckptbench.backends import BUNDLED, DATABASES, backend_named
from ckptbench.engine.context import RunContext
from ckptbench.engine.environments import building
from ckptbench.engine.environments import releases as environments
from ckptbench.engine.environments.dependencies import Dependencies
from ckptbench.engine.environments.index import NEEDS_NEWER, OLDEST
from ckptbench.engine.environments.installed import Installation
from ckptbench.engine.environments.releases import Environment, Release
from ckptbench.engine.environments.supplying import supply
from ckptbench.engine.options import ContextOptions
from ckptbench.model.jobs import Interpreter
from ckptbench.model.source import Source
from ckptbench.support.errors import InputError
from ckptbench.support.progress import announce


def start_environments(
    context: RunContext,
    pair: Sequence[str] = (),
    sources: Sequence[Source] = (),
    serdes: Sequence[str] = (),
) -> dict[str, Interpreter]:
    """`pair` stands in for --release, and may name one release twice."""
    options = context.options
    typed, needed = pair or options.release, _needed(options, serdes)
    if options.with_ and not typed:
        raise InputError("--with adds packages to a --release; nothing is installed anywhere else")
    needs = Dependencies.read(requirements_of(options, sources) if typed else ())
    releases: dict[str, Release] = {}
    for release in map(environments.parse_release, typed):
        again = pair and release.label in releases
        releases[f"{release.label} again" if again else release.label] = release
    if releases:
        announce(f"Preparing {', '.join(releases)}", options.quiet)
    return _start(_environments(releases, needs, needed, context), needed, context)


def start_environment(
    environment: Environment, context: RunContext, serdes: Sequence[str]
) -> dict[str, Interpreter]:
    """One that has been built already, with the savers that it lacks."""
    needed = _needed(context.options, serdes)
    return _start([supply(environment, needed)], needed, context)


def _start(
    chosen: Sequence[Environment], needed: Sequence[str], context: RunContext
) -> dict[str, Interpreter]:
    context.notes += dict.fromkeys(note for environment in chosen for note in environment.notes)
    interpreters = context.add(chosen)
    _require_packages(interpreters, needed, context)
    return interpreters


def requirements_of(options: ContextOptions, sources: Sequence[Source]) -> list[str]:
    """What a release must be given: --with or, failing that and --python, each app's folder."""
    if options.with_ or options.python:
        return list(options.with_)
    return [source.deployment.folder for source in sources if source.deployment]


def _environments(
    releases: dict[str, Release],
    needs: Dependencies,
    needed: Sequence[str],
    context: RunContext,
) -> list[Environment]:
    options = context.options
    start = environments.own(str(options.python)) if options.python else environments.current()

    @functools.cache
    def app() -> Installation | None:
        theirs = Installation.of(start.python) if options.python else None
        if not needs.files:
            return theirs
        listed = building.declared(start.python, needs, theirs.versions if theirs else {})
        return replace(listed, path=(*listed.path, *theirs.path)) if theirs else listed

    def prepare(release: Release) -> Environment:
        if release.label == "current":
            return supply(start, needed) if options.python else start
        if release.file:
            listed = building.declared(start.python, Dependencies.read([str(release.file)]), {})
            return supply(Environment(release.label, listed.python, built=True), needed)
        built = building.build(release, start.python, needs.packages, app())
        has_extras = any(backend_named(name).extra for name in options.backend)
        return supply(built, needed) if has_extras else built

    if not releases:
        return [prepare(Release("current"))]
    prepared = context.each(prepare, list(releases.values()), options.jobs)
    return [replace(each, label=label) for each, label in zip(prepared, releases, strict=True)]


def _needed(options: ContextOptions, serdes: Sequence[str]) -> list[str]:
    backends = map(backend_named, options.backend) if options.backend else BUNDLED
    savers = [backend.saver_package for backend in backends]
    return ["langgraph", *savers, *(["pycryptodome"] if "aes" in serdes else [])]


def _require_packages(
    interpreters: dict[str, Interpreter], needed: Sequence[str], context: RunContext
) -> None:
    for label, interpreter in interpreters.items():
        if (version := interpreter.packages.get("langgraph")) and Version(version) < OLDEST:
            raise InputError(f"that environment has langgraph {version}, but {NEEDS_NEWER}")
        if missing := [name for name in needed if name not in interpreter.packages]:
            python = context.launchers[label].environment.python
            missing += [c for b in DATABASES if b.saver_package in missing for c in b.companions]
            command = shlex.join([python, "-m", "pip", "install", *missing])
            raise InputError(f"that environment lacks {missing[0]}; install it with: {command}")
