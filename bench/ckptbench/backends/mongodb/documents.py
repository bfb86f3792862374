"""The saver's documents as rows. Values are sized, never turned into objects."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from bson.raw_bson import RawBSONDocument

from ckptbench.backends.reader import KEYS, RowKey
from ckptbench.backends.saved_fields import FORMATS, MALFORMED, MetadataReader, whole_checkpoint
from ckptbench.model.rows import METADATA, Row

NAMES = {"checkpoints": "checkpoints", "writes": "checkpoint_writes"}
"""The collections' names, unless an app gives the saver others."""
FIELDS = {table: ("thread_id", "checkpoint_ns", *KEYS[table]) for table in NAMES}
INDEXES = {
    table: [(field, -1 if field == "checkpoint_id" else 1) for field in fields]
    for table, fields in FIELDS.items()
}


def key_of(document: Mapping[str, Any], table: str) -> RowKey:
    return tuple(map(document.get, FIELDS[table]))


class DocumentSizer:
    """A document sizer makes rows. `kept` is the share of a document that compression leaves."""

    def __init__(self, group_keys: Sequence[str] = ()) -> None:
        self._metadata = MetadataReader(group_keys)

    def checkpoint(self, document: RawBSONDocument, kept: float) -> Row:
        thread, namespace, key = key_of(document, "checkpoints")
        kind, blob = document.get("type", ""), document.get("checkpoint")
        blob = blob if isinstance(blob, bytes) else b""
        metadata = document.get("metadata")
        if isinstance(metadata, RawBSONDocument):
            metadata_bytes, metadata = len(metadata.raw), self._as_json(metadata)
        else:  # LangGraph.js saves it as JSON.
            metadata = metadata if isinstance(metadata, bytes) else b""
            metadata_bytes = len(metadata)
        parent = document.get("parent_checkpoint_id")
        parts, facts = whole_checkpoint(
            kind, blob, metadata, self._metadata, parent, str(namespace)
        )
        payload = len(blob) + metadata_bytes
        return Row(
            "checkpoints", thread, namespace, (key,), (*parts, (METADATA, metadata_bytes)),
            stored=round(kept * payload),
            key_bytes=round(kept * (len(document.raw) - payload)),
            index_bytes=len(str(key)),
            type=kind,
            facts=facts,
        )  # fmt: skip

    def write(self, fields: Mapping[str, Any], size: int, value_bytes: int, kept: float) -> Row:
        """`size` is that of the whole document."""
        thread, namespace, at, task, index = key_of(fields, "writes")
        return Row(
            "writes", thread, namespace, (at, task, index), ((fields["channel"], value_bytes),),
            stored=round(kept * value_bytes),
            key_bytes=round(kept * (size - value_bytes)),
            # An index keeps only the end of a key, from where it differs from the one before.
            index_bytes=0 if index else len(f"{at}{task}"),
            type=fields.get("type"),
        )  # fmt: skip

    def _as_json(self, metadata: Mapping[str, Any]) -> bytes:
        """Empty text cannot be told from no metadata, so what cannot be read is left malformed."""
        try:
            wanted = {
                key: _decoded(metadata[key]) for key in self._metadata.keys if key in metadata
            }
            return json.dumps(wanted, default=lambda _: None).encode()
        except (*MALFORMED, KeyError, TypeError, ValueError):
            return b"?"


def _decoded(value: Any) -> Any:
    """The saver keeps dictionaries as they are, and serializes each value inside them."""
    if isinstance(value, Mapping):
        return {key: _decoded(each) for key, each in value.items()}
    kind, data = ("json", value) if isinstance(value, bytes) else value  # Early savers used JSON.
    return None if kind == "null" else FORMATS[kind].decode(data)
