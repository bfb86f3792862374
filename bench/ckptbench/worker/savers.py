"""Open the real saver of a backend, on a scratch store."""

import contextlib
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver

from ckptbench.backends import BACKENDS, backend_named
from ckptbench.model.jobs import Address
from ckptbench.model.source import Source
from ckptbench.support.errors import Failure
from ckptbench.worker import sandbox
from ckptbench.worker.app.importing import load_module
from ckptbench.worker.call_runner import CallRunner


def open_saver(backend: str, address: Address, runner: CallRunner, api: str = "sync") -> Any:
    """A built-in backend's saver with its tables made, open until `runner` closes."""
    opener = BACKENDS[backend].saver()
    with sandbox.exempt():
        saver = runner.enter(opener.open(address, api == "async"))
        opener.set_up(saver, address, runner.wait)
    if BACKENDS[backend].has_server:
        _exempt(saver)
    return saver


def relax_commits(
    backend: str, address: Address, saver: Any, runner: CallRunner, relaxed: bool
) -> None:
    if not address.shared:
        runner.wait(backend_named(backend).saver().relax_commits(saver, relaxed))


def find_factory(source: Source) -> Any:
    factory = getattr(load_module(source), str(source.attribute), None)
    if factory is None:
        raise Failure("error", f"--backend {source.name}: the module has no `{source.attribute}`")
    return factory


def open_custom(source: Source, runner: CallRunner, api: str) -> tuple[Any, Any]:
    """A factory's saver, and the function for its store's size or else None."""
    with sandbox.opening_saver():
        given = runner.enter(find_factory(source)())
        saver, size = given if isinstance(given, tuple) and len(given) == 2 else (given, None)
        if not isinstance(saver, BaseCheckpointSaver):
            found = type(saver).__name__
            raise Failure("error", f"{source.name} gave a {found}, not a checkpoint saver")
        if size is not None and not callable(size):
            found = f"a {type(size).__name__} beside its saver"
            raise Failure("error", f"{source.name} gave {found}, not a function for the size")
        # Not every saver can list across threads.
        with contextlib.suppress(NotImplementedError, TypeError, KeyError, ValueError):
            if runner.collect((saver.alist if api == "async" else saver.list)(None, limit=1)):
                raise Failure("error", f"{source.name} must give an empty scratch store")
    _exempt(saver)
    return saver, size


def _exempt(saver: Any) -> None:
    """A pool connects whenever a call needs it to. The base class only calls these methods."""
    reads = ("get_tuple", "list", "get_delta_channel_history", "get_transcript")
    stems = (*reads, "put", "put_writes", "delete_thread", "prune")
    own = (
        name
        for name in (*stems, *(f"a{stem}" for stem in stems))
        if getattr(type(saver), name, None) is not getattr(BaseCheckpointSaver, name, None)
    )
    sandbox.exempt_methods(saver, own)


def supports_transcripts(saver: Any) -> bool:
    inherited = getattr(BaseCheckpointSaver, "get_transcript", None)
    return getattr(type(saver), "get_transcript", None) is not inherited
