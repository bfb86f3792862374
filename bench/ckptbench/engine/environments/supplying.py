"""Give an environment the savers that it lacks, from a folder of ours at the end of its path."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from ckptbench.backends import DATABASES, cache
from ckptbench.engine.environments import index
from ckptbench.engine.environments.installed import Installation, versions_in
from ckptbench.engine.environments.releases import Environment
from ckptbench.model.digest import digest
from ckptbench.support.errors import InputError


def supply(environment: Environment, needed: Sequence[str]) -> Environment:
    """Every package of the user's keeps its version, and the supplied ones fit them."""
    theirs = Installation.of(environment.python)
    missing = [name for name in needed if name not in theirs.versions]
    if not missing or Version(theirs.versions.get("langgraph", "0")) < index.OLDEST:
        return environment

    def fill(folder: Path) -> None:
        versions = _fitting(theirs, missing)
        new = {name: version for name, version in versions.items() if name not in theirs.versions}
        index.install(index.Resolution(new), theirs.python, "--target", folder)

    key = digest((theirs.build, sorted(theirs.versions.items()), missing))
    try:
        folder = cache.entry(f"supplied-{key}", fill, lambda f: set(missing) <= set(versions_in(f)))
    except index.UvError as error:
        raise InputError(
            f"that environment lacks {missing[0]}, and none that fits could be fetched: {error}"
        ) from None
    where = environment.label if environment.built else "Your environment"
    note = (
        f"{where} lacks {' and '.join(missing)}, so ckptbench supplied "
        f"{listing(versions_in(folder))} from its own cache. To measure other versions, "
        "install them there."
    )
    return replace(environment, extra_path=(str(folder),), notes=(*environment.notes, note))


def listing(versions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in sorted(versions.items()))


def _fitting(theirs: Installation, missing: Sequence[str]) -> dict[str, str]:
    # An index has no local version such as 4.2.0+patched, but it has the one that was patched.
    fixed = {
        name: version.partition("+")[0]
        for name, version in theirs.versions.items()
        if theirs.is_from_index(name) or name == "langgraph-checkpoint"
    }
    backends = [backend for backend in DATABASES if backend.saver_package in missing]
    wanted = [*missing, *(companion for backend in backends for companion in backend.companions)]
    versions = index.resolve(theirs.python, wanted, fixed=fixed).versions
    older = [
        requirement
        for backend in backends
        for below, requirement in backend.older_companions
        if Version(versions[backend.saver_package]) < Version(below)
    ]
    return index.resolve(theirs.python, wanted + older, fixed=fixed).versions if older else versions
