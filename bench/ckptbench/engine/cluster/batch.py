"""What one machine is sent, and what it does with it. Only built environments stay there."""

import contextlib
import io
import os
import pickle
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from ckptbench.backends import BACKENDS
from ckptbench.backends.cleanup import scratch_folder
from ckptbench.engine.cluster.upload import Upload, below
from ckptbench.engine.context import RunContext
from ckptbench.engine.environments.recipe import Recipe
from ckptbench.engine.environments.releases import Environment
from ckptbench.engine.options import ContextOptions
from ckptbench.engine.workers import Stopped
from ckptbench.model.jobs import ServerFacts
from ckptbench.model.source import Source
from ckptbench.results.manifest import Machine
from ckptbench.support.errors import InputError
from ckptbench.support.masking import remember_variables

# Not under TMPDIR, which may differ among the Dask workers of one machine.
_MACHINE_LOCK = f"/tmp/ckptbench-machine-{os.getuid()}.lock"
_POLL_SECONDS = 1.0


@dataclass(frozen=True)
class Batch:
    """A batch is work for one machine, with all that the machine needs to do it."""

    work: Callable[[RunContext], list[Any]]
    recipes: tuple[Recipe, ...]
    preloaded: Mapping[str, tuple[str, ...]]
    """By environment, the modules that are imported once for all workers."""
    backends: Mapping[str, Source | None]
    jobs: int | None
    """None for the machine's own default."""
    working_folder: Path


class BatchResult(NamedTuple):
    """An outcome is what a batch's work gave, with the facts of the machine that did it."""

    results: list[Any]
    machine: Machine
    pythons: dict[str, str]
    """By environment."""
    servers: dict[str, ServerFacts]
    notes: list[str]


class _Packer(pickle.Pickler):
    """Wherever a source stands in a batch, it goes without its variables."""

    def persistent_id(self, value: Any) -> bytes | None:
        return pickle.dumps(replace(value, variables=())) if isinstance(value, Source) else None


class _Unpacker(pickle.Unpickler):
    """Each source comes to name the machine's copy of its files."""

    def __init__(self, packed: bytes, root: Path) -> None:
        super().__init__(io.BytesIO(packed))
        self._root = root

    def persistent_load(self, packed: bytes) -> Source:
        source: Source = pickle.loads(packed)
        deployment = source.deployment
        return replace(
            source,
            location=self._moved(source.location),
            import_paths=tuple(map(self._moved, source.import_paths)),
            deployment=deployment and replace(deployment, folder=self._moved(deployment.folder)),
        )

    def _moved(self, name: str) -> str:
        return str(below(self._root, name)) if Path(name).is_absolute() else name


def pack(value: object) -> bytes:
    packed = io.BytesIO()
    _Packer(packed).dump(value)
    return packed.getvalue()


def perform(packed: bytes, packed_upload: bytes, wanted: Callable[[], bool]) -> BatchResult | str:
    """Runs on a machine, and gives the reason if it cannot. It stops once it is not `wanted`."""
    remember_variables(os.environ)
    try:
        with _alone(wanted), scratch_folder() as root:
            upload: Upload = pickle.loads(packed_upload)
            upload.unpack(root)
            return _perform(_Unpacker(packed, root).load(), root, wanted)
    except (InputError, OSError) as error:
        return str(error)
    except Stopped:
        return "the work was cancelled"


def _perform(batch: Batch, root: Path, wanted: Callable[[], bool]) -> BatchResult:
    # A server that this machine's variables name is shared with others, and was not given to us.
    options = replace(
        ContextOptions.of({"quiet": True, "jobs": batch.jobs}), backend=batch.backends
    )
    with RunContext(options, private_stores=True) as context, _stopping(context, wanted):
        for name in batch.backends:
            if remedy := context.stores(name).unavailable:
                raise InputError(f"no {BACKENDS[name].title} server was found; {remedy}")

        def build(recipe: Recipe) -> Environment:
            folders = tuple(str(below(root, folder)) for folder in recipe.folders)
            return recipe.build(below(root, batch.working_folder), folders)

        interpreters = context.add(context.each(build, batch.recipes, options.jobs))
        for label, launcher in context.launchers.items():
            launcher.preload(batch.preloaded[label])
        servers = context.servers(batch.backends)
        pythons = {label: interpreter.python for label, interpreter in interpreters.items()}
        return BatchResult(batch.work(context), Machine.this(), pythons, servers, context.notes)


@contextlib.contextmanager
def _alone(wanted: Callable[[], bool]) -> Iterator[None]:
    """One batch at a time on a machine, whichever thread, process or client it is for."""
    lock = FileLock(_MACHINE_LOCK)
    while not lock.is_locked:
        if not wanted():
            raise Stopped
        with contextlib.suppress(Timeout):
            lock.acquire(timeout=_POLL_SECONDS, poll_interval=_POLL_SECONDS)
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def _stopping(context: RunContext, wanted: Callable[[], bool]) -> Iterator[None]:
    """Dask cannot interrupt a task, so the task looks whether its client still waits for it."""
    ended = threading.Event()

    def watch() -> None:
        while not ended.wait(_POLL_SECONDS):
            if not wanted():
                context.stop.set()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
