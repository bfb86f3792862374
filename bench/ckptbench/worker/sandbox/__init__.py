"""Keep an app, and whatever it starts, away from the network and from the user's files.

## What an app can do

An app's tools are called with made-up arguments, so each worker is confined, with all that it
starts. `--allow-network` turns this off, for files too, and `record` runs without it.

The app can read any file, and its changes go to a private copy that ends with the worker. It cannot
use the network or a unix socket, except one that it listens on itself. It cannot open a GPU or a
terminal, or signal a process that it did not start. The saver is not confined.

A tool that is refused the network gets a stand-in. Any other code of the app's gets an `OSError`,
and the case is `incomplete` if it carries on. A library that is refused as it is imported, or in a
daemon thread for telemetry, leaves the case `ok`.

## The guards

run.json names the guard of each environment. None needs root or namespaces.

- `seccomp` sees the system calls of Python, C code and subprocesses. It needs Linux 5.5, on x86-64
  or ARM64.
- `audit` is used elsewhere, as on macOS, and sees only Python's audit events. So it refuses the
  app's subprocesses, a stdio MCP server among them, and its calls through `ctypes`. **A library's C
  code that ignores the proxy variables still reaches the network, and without Landlock it can write
  to real files.** On macOS, proxies come only from environment variables.
- `+landlock` means that the kernel also denies writes outside the copy. It needs Linux 5.19, and is
  left out for a `module:factory` saver, whose files may be anywhere.

## The copy

Python's own file functions and `sqlite3` reach the copy by any path. A file is copied whole when it
is first opened for writing, as SQLite opens one unless its URI says `mode=ro`. C code reaches the
copy by a relative path, `HOME` or `TMPDIR`, and by any other path it can only read. A subprocess
also has the paths in its arguments and variables moved to the copy.

For the first subprocess, the project is copied up to 10,000 entries and 100 MB. Hidden folders,
`node_modules`, virtual environments and the rest stay links, which `find` and `grep -r` pass over.

## Limits

The sandbox guards against accidents, and not against code that is written to escape it. Run an app
that you do not trust in a virtual machine.

Memory, CPU and the number of processes are not limited, and the scratch SQLite store's folder is
writable. A port that the app listens on is a real one. Without Landlock, a device can be opened for
reading. What a helper process such as an MCP server is refused is charged to every tool that is
running, and a C library's threads keep the rights of whoever started them.
"""

import contextlib
import functools
import os
import tempfile
from collections.abc import Iterator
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
_savers_folder: str | None = None


@functools.cache
def guard() -> str:
    """What holds on this machine: `seccomp` or else `audit`, with `+landlock` where it exists."""
    judge = "seccomp" if seccomp.available() else "audit"
    return f"{judge}+landlock" if landlock.available() else judge


def confine(app: Source, store: Address | None = None, factory: Source | None = None) -> None:
    """Confine the caller for the rest of its life. Call it before any of the app's code runs.

    The caller goes on in a child process, and must have one thread.
    """
    global _confined, _savers_folder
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
    _savers_folder = copy.folder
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


@contextlib.contextmanager
def opening_saver() -> Iterator[None]:
    """As `exempt`, with a temporary folder that a saver's C code and programs see as Python does.

    What is made there goes with the scratch copy, however the worker ends.
    """
    apps, tempfile.tempdir = tempfile.tempdir, _savers_folder
    try:
        with exempt():
            yield
    finally:
        tempfile.tempdir = apps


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
