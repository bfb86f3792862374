"""Count rows and bytes at the saver's interface, for stores that cannot be queried."""

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP, get_checkpoint_metadata

from ckptbench.model.rows import INPUT, INTERRUPT, METADATA, STRUCTURE, Facts, Row
from ckptbench.model.storage_rules import COUNTERS
from ckptbench.worker.internals import stored_pieces


class RowCounter:
    """A row counter notes each write as it happens, and sizes it later, outside any timing."""

    def __init__(self, saver: Any) -> None:
        self._saver = saver
        self._calls: list[Callable[[], Iterator[Row]]] = []
        self.payloads: dict[tuple[object, ...], bytes] = {}
        """Of the writes that were last drained, by their full keys."""
        for name, size in (("put", self._checkpoint), ("put_writes", self._writes)):
            for method in (name, f"a{name}"):
                setattr(saver, method, self._noting(getattr(saver, method), size))

    def drain(self) -> list[Row]:
        calls, self._calls, self.payloads = self._calls, [], {}
        return [row for call in calls for row in call()]

    def _noting(self, method: Any, size: Callable[..., Iterator[Row]]) -> Callable[..., Any]:
        signature = inspect.signature(method)

        @functools.wraps(method)
        def noted(*args: Any, **kwargs: Any) -> Any:
            self._calls.append(lambda: size(*signature.bind(*args, **kwargs).args))
            return method(*args, **kwargs)

        return noted

    def _size(self, value: Any) -> int:
        return sum(len(self._saver.serde.dumps_typed(piece)[1]) for piece in stored_pieces(value))

    def _checkpoint(self, config: Any, saved: Any, metadata: Any, versions: Any) -> Iterator[Row]:
        thread, namespace = _place(config)
        structure = dict(saved)
        values = structure.pop("channel_values")
        metadata = get_checkpoint_metadata(config, metadata)
        parts = ((STRUCTURE, self._size(structure)), (METADATA, self._size(metadata)))
        yield Row(
            "checkpoints",
            thread,
            namespace,
            (saved["id"],),
            parts,
            facts=_facts(config, saved, metadata),
        )
        for name in versions.keys() & values.keys():
            part = (name, self._size(values[name]))
            yield Row("blobs", thread, namespace, (name, str(versions[name])), (part,))

    def _writes(self, config: Any, writes: Any, task: str, *_: Any) -> Iterator[Row]:
        checkpoint = config["configurable"]["checkpoint_id"]
        for index, (name, value) in enumerate(writes):
            key = (checkpoint, task, WRITES_IDX_MAP.get(name, index))
            pieces = [self._saver.serde.dumps_typed(piece) for piece in stored_pieces(value)]
            size = sum(len(payload) for _kind, payload in pieces)
            kind, payload = pieces[0]
            row = Row("writes", *_place(config), key, ((name, size),), type=kind)
            self.payloads[row.full_key] = payload
            yield row


def _facts(config: Any, saved: Any, metadata: Any) -> Facts:
    seen = saved["versions_seen"]
    return Facts(
        parent=config["configurable"].get("checkpoint_id"),
        source=metadata.get("source"),
        step=metadata.get("step"),
        counters={name: list(pair) for name, pair in metadata.get(COUNTERS, {}).items()} or None,
        versions=dict(saved["channel_versions"]),
        start=seen.get(INPUT, {}).get(INPUT),
        resumed=hash(str(seen.get(INTERRUPT))),
    )


def _place(config: Any) -> tuple[str, str]:
    configurable = config["configurable"]
    return str(configurable["thread_id"]), configurable.get("checkpoint_ns", "")
