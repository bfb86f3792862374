"""The serializer that production gives a graph, and the one that a case stores with."""

import asyncio
import functools
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer

from ckptbench.backends import BACKENDS
from ckptbench.model.case import OWN_SERDE
from ckptbench.model.source import Deployment
from ckptbench.support.errors import Failure
from ckptbench.worker import explain, internals
from ckptbench.worker.app.importing import load_named

_OTHER_SAVER = (
    "It was not used, so these figures are for the backend that they name. To measure it, give "
    "--backend a module:factory that opens an empty scratch copy."
)


def _how_to_measure(saver: Any) -> str:
    """Nothing, for a saver of the default grid or the one in memory."""
    for name, backend in BACKENDS.items():
        if type(saver).__module__.startswith(f"langgraph.checkpoint.{name}"):
            return backend.extra and f"Only the figures of `--backend {name}` are for that saver."
    return _OTHER_SAVER


def production_serde(graph: Any, deployment: Deployment | None) -> tuple[Any, list[str]]:
    """The serializer, or None for the default, and how the saver differs from production's."""
    section = json.loads(deployment.checkpointer) if deployment else {}
    saver = graph.checkpointer if isinstance(graph.checkpointer, BaseCheckpointSaver) else None
    notes = []
    backend = section.get("backend", "default")
    # Opening it would connect to production's database, and most likely create tables there.
    if section.get("path") or backend != "default":
        name = Path(section.get("path") or backend).name
        notes.append(
            f"langgraph.json names its own checkpointer, {name}, which may have its own "
            f"serializer. {_OTHER_SAVER}"
        )
    elif saver and (remedy := _how_to_measure(saver)):
        notes.append(f"The graph is compiled with a {type(saver).__name__}. {remedy}")
    if section.get("ttl"):
        notes.append(
            "langgraph.json gives threads a time to live, which was not applied: these figures "
            "keep every checkpoint."
        )
    own = saver.serde if saver else None
    if not deployment:
        return own, notes
    if deployment.encryption:
        notes.append(
            'Of the "encryption" in langgraph.json, only the blob handlers are used. What its JSON '
            "handlers add to each checkpoint's metadata is not counted."
        )
    elif serde_of(own) != "msgpack" and not section.get("serde"):
        return own, notes
    return _server_serde(section.get("serde") or {}, deployment), notes


def _server_serde(section: dict[str, Any], deployment: Deployment) -> Any:
    options: dict[str, Any] = {"pickle_fallback": section.get("pickle_fallback", True)}
    for name in section.keys() & {"allowed_json_modules", "allowed_msgpack_modules"}:
        allowed = section[name]
        options[name] = list(map(tuple, allowed)) if isinstance(allowed, list) else allowed or None
    serde = JsonPlusSerializer(**options)
    if deployment.encryption:
        return EncryptedSerializer(_HandlerCipher(deployment), serde)
    if os.environ.get("LANGGRAPH_AES_KEY"):
        return EncryptedSerializer.from_pycryptodome_aes(serde)
    return serde


class _HandlerCipher:
    """This cipher calls the blob handlers of the `encryption` in a langgraph.json."""

    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        # The handlers are async, and a saver serializes from a loop that is already running.
        self._thread, self._loop = ThreadPoolExecutor(1), asyncio.new_event_loop()

    def encrypt(self, plaintext: bytes) -> tuple[str, bytes]:
        return "custom", self._call(self._handlers[0], plaintext)

    def decrypt(self, ciphername: str, ciphertext: bytes) -> bytes:
        result = self._call(self._handlers[1], ciphertext)
        return bytes(getattr(result, "plaintext", result))

    def require_working(self) -> None:
        try:
            self.decrypt(*self.encrypt(b"sample"))
        except BaseException as error:  # The sandbox refuses with one that is no Exception.
            raise Failure(
                "error",
                f'the "encryption" in langgraph.json cannot run here: {explain.as_failure(error)}. '
                "With --serde aes, another cipher is measured in its place",
            ) from None

    @functools.cached_property
    def _handlers(self) -> tuple[Any, Any]:
        """Loaded only if they are used, since they may need a key that is not here."""
        return internals.blob_handlers(load_named(self._deployment.encryption, self._deployment))

    def _call(self, handler: Any, blob: bytes) -> Any:
        if handler is None:
            return blob
        context = SimpleNamespace(model="checkpoint", field=None, metadata={})
        return self._thread.submit(self._loop.run_until_complete, handler(context, blob)).result()


def serde_of(serde: Any) -> str:
    """The name of the app's serializer. Any that LangGraph does not ship is its `own`."""
    if serde is None:
        return "msgpack"
    if type(serde) is JsonPlusSerializer and "dumps_typed" not in vars(serde):
        return "pickle" if serde.pickle_fallback else "msgpack"
    if type(serde) is EncryptedSerializer and serde_of(serde.serde) in ("msgpack", "pickle"):
        stock = type(serde.cipher).__module__ == EncryptedSerializer.__module__
        return "aes" if stock else OWN_SERDE
    return OWN_SERDE


def use_serde(saver: Any, chosen: str, apps: Any, aes_key: bytes) -> None:
    """`apps` is the app's own serializer, or None. It is kept, with its settings, if chosen."""
    usual = {"msgpack", serde_of(apps)} - {OWN_SERDE}
    if chosen == "aes":
        plain = apps.serde if type(apps) is EncryptedSerializer else apps
        inner = plain if type(plain) is JsonPlusSerializer else JsonPlusSerializer()
        saver.serde = EncryptedSerializer.from_pycryptodome_aes(inner, key=aes_key)
    elif chosen in usual and serde_of(saver.serde) not in ("msgpack", chosen):
        return  # A factory's saver has brought its own.
    elif apps is not None and serde_of(apps) == chosen:
        saver.serde = apps
        if isinstance(cipher := getattr(apps, "cipher", None), _HandlerCipher):
            cipher.require_working()
    elif chosen == "pickle":
        saver.serde = JsonPlusSerializer(pickle_fallback=True)
