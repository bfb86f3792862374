"""Keep an app, and whatever it starts, away from the network and from the user's files."""

import functools
import os
import tempfile
from pathlib import Path

from ckptbench.model.jobs import Address
from ckptbench.model.source import Source
from ckptbench.support.errors import Failure
from ckptbench.worker.sandbox import (
    audit,
    keeper,
    landlock,
    linux,
    network,
    programs,
    refusals,
    scopes,
    seccomp,
    stacks,
    supervisor,
)
from ckptbench.worker.sandbox.redirection import Redirection
from ckptbench.worker.sandbox.refusals import WatchedCall as WatchedCall
from ckptbench.worker.sandbox.refusals import explain_failure as explain_failure
from ckptbench.worker.sandbox.refusals import skipped as skipped
from ckptbench.worker.sandbox.refusals import watching as watching
from ckptbench.worker.sandbox.scopes import exempt as exempt
from ckptbench.worker.sandbox.scopes import exempt_methods as exempt_methods
from ckptbench.worker.sandbox.scopes import is_unwatched as is_unwatched
from ckptbench.worker.sandbox.scratch_copy import DEVICES, SHARED_MEMORY, ScratchCopy, Use

_PROJECT_FILES = ("langgraph.json", "pyproject.toml", ".git")

_confined = False


@functools.cache
def guard() -> str:
    """What holds on this machine: `seccomp` or else `audit`, with `+landlock` where it exists."""
    judge = "seccomp" if seccomp.available() else "audit"
    return f"{judge}+landlock" if landlock.available() else judge


def confine(app: Source, store: Address | None = None, factory: Source | None = None) -> None:
    """Confine the caller for the rest of its life. Call it before any of the app's code runs.

    The caller goes on in a child process, and must have one thread.
    """
    global _confined
    if _confined:
        return
    _confined = True
    supervised, start = "seccomp" in guard(), Path.cwd()
    file = Path(store.target if store else "")
    try:
        copy = ScratchCopy(_projects(app), str(file.parent) if file.is_absolute() else None)
        channel = keeper.fork_worker(copy, supervised)
        if guard() != "audit":
            linux.drop_privileges()
        # Landlock makes no exceptions, and a factory's saver may keep its store in any folder.
        if "landlock" in guard() and not factory:
            landlock.restrict([*copy.writable, SHARED_MEMORY], DEVICES)
        if supervised:
            seccomp.hand_over(seccomp.install(supervisor.ASKED, supervisor.FAILED), channel)
            refusals.listen(channel)
        Redirection(copy).install()
        os.chdir(start)  # Into the copy, where the relative paths of C code then lead.
    except OSError as error:
        raise Failure("error", f"the worker could not be confined: {error}") from None
    os.environ["TMPDIR"] = tempfile.tempdir = copy.temporary
    if home := os.environ.get("HOME"):
        os.putenv("HOME", copy.inside(home))  # Only C code sees this one.
    if not app.builtin and not Path(app.location).is_absolute():
        stacks.app_packages.add(app.location.partition(".")[0])
    scopes.follow(linux.set_tag if supervised else None)
    network.forbid(supervised)
    if supervised:
        programs.redirect(copy)
    else:
        copy.locate(copy.temporary, Use.WRITE)  # No one would copy it when C code first writes.
        audit.install(copy)
        if not factory:
            audit.refuse_as_proxy()


def _projects(app: Source) -> list[str]:
    folders = [Path(app.deployment.folder) if app.deployment else Path.cwd()]
    if (file := Path(app.location)).is_absolute():
        projects = (
            folder
            for folder in file.parents
            if any(os.path.lexists(folder / name) for name in _PROJECT_FILES)
        )
        folders.append(next(projects, file.parent))
    return list(dict.fromkeys(map(str, folders)))
