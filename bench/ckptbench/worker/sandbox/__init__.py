"""Keep an app, and whatever it starts, away from the network and from the user's files."""

import os
from pathlib import Path

from ckptbench.model.jobs import Address
from ckptbench.model.source import Source
from ckptbench.support.errors import Failure
from ckptbench.worker.sandbox import kernel, network, refusals, scopes
from ckptbench.worker.sandbox.refusals import WatchedCall as WatchedCall
from ckptbench.worker.sandbox.refusals import is_unwatched as is_unwatched
from ckptbench.worker.sandbox.refusals import raise_if_attempted as raise_if_attempted
from ckptbench.worker.sandbox.refusals import watching as watching
from ckptbench.worker.sandbox.scopes import exempt as exempt
from ckptbench.worker.sandbox.scopes import exempted as exempted

_TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm")
_FOLDER_VARIABLES = (
    "HOME", "TMPDIR", "TEMP", "TMP", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME",
    "XDG_STATE_HOME",
)  # fmt: skip
_PROJECT_FILES = ("langgraph.json", "pyproject.toml", ".git")

_guarded = False
_confinement: kernel.Confinement | None = None


def confine(app: Source, store: Address | None = None, factory: Source | None = None) -> None:
    """Confine this process for the rest of its life. Call it before any of the app's code runs.

    A factory's saver needs no provision here: it reaches whatever it likes under `exempt`.
    """
    global _guarded, _confinement
    if _guarded:
        return
    if kernel.available():
        file = Path(store.target if store else "")
        try:
            _confinement = kernel.Confinement(
                _folders(app), file.parent.resolve() if file.is_absolute() else None
            )
        except OSError as error:
            raise Failure("error", f"the worker could not be confined: {error}") from None
        refusals.listen(_confinement.channel)
    scopes.follow(_confinement.retag if _confinement else None)
    network.forbid(holds())
    _guarded = True


def holds() -> bool:
    """Whether the kernel confines this process."""
    return _confinement is not None


def _folders(app: Source) -> list[Path]:
    """Where an app may expect to write."""
    own = [Path(path) for path in app.import_paths]
    if (file := Path(app.location)).is_absolute():
        projects = (
            folder
            for folder in file.parents
            if any(os.path.lexists(folder / name) for name in _PROJECT_FILES)
        )
        own += [file.parent, next(projects, file.parent)]
    named = filter(None, map(os.environ.get, _FOLDER_VARIABLES))
    cache = Path(os.environ.get("HOME", "/"), ".cache")
    return [*own, Path.cwd(), cache, *map(Path, (*named, *_TEMPORARY))]
