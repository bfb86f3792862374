"""The fields of a checkpoint and its metadata that the readers decode. The rest is skipped."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

from ckptbench.model.rows import INTERRUPT, STRUCTURE, UNREADABLE, Facts, make_facts
from ckptbench.model.storage_rules import COUNTERS

Version = str | int | float
MALFORMED = (msgspec.DecodeError, json.JSONDecodeError, UnicodeDecodeError, RecursionError)
"""What decoding a damaged row raises."""


class _Input(msgspec.Struct, gc=False):
    version: Version | None = msgspec.field(name="__start__", default=None)


class _Seen(msgspec.Struct, gc=False):
    start: _Input = msgspec.field(name="__start__", default_factory=_Input)
    resumed: msgspec.Raw = msgspec.field(name="__interrupt__", default=msgspec.Raw())


class CheckpointFields(msgspec.Struct, gc=False, kw_only=True):
    """Checkpoint fields are those beside its values, which each saver stores in its own way."""

    channel_versions: dict[str, Version]
    versions_seen: _Seen = msgspec.field(default_factory=_Seen)
    ts: str | None = None
    v: int | None = None
    updated_channels: list[str] | None = None


class _SeenByNode(msgspec.Struct, gc=False):
    versions_seen: dict[str, _Input] = {}


def entrypoint_input(decode: Callable[..., Any], checkpoint: bytes | str) -> Version | None:
    """The version of the last input, where the app's own node takes it, as in an `@entrypoint`.

    It decodes the checkpoint again, so it is for those in which no node `__start__` has seen one.
    """
    nodes = decode(checkpoint, type=_SeenByNode).versions_seen
    taken = (seen.version for node, seen in nodes.items() if node != INTERRUPT)
    return max(filter(None, taken), key=str, default=None)


class _Metadata(msgspec.Struct, gc=False):
    source: str | None = None
    step: int | None = None
    counters: dict[str, list[int]] | None = msgspec.field(name=COUNTERS, default=None)
    parents: Any = None

    def called_from(self) -> Any:
        return self.parents.get("") if isinstance(self.parents, dict) else None


class MetadataReader:
    """A metadata reader decodes LangGraph's own keys, and those that group checkpoints."""

    def __init__(self, group_keys: Sequence[str]) -> None:
        own = dict(
            zip(_Metadata.__struct_encode_fields__, _Metadata.__struct_fields__, strict=True)
        )
        fields = {key: own.get(key, f"group_{n}") for n, key in enumerate(group_keys)}
        self.keys = list(own | fields)
        """All that it reads."""
        self._pairs = tuple(fields.items())
        added = {field: key for key, field in fields.items() if key not in own}
        self._type: Any = msgspec.defstruct(
            "Metadata", [(field, Any, None) for field in added], bases=(_Metadata,), rename=added
        )
        self._decode = msgspec.json.Decoder(self._type).decode

    def read(self, text: bytes | str) -> tuple[_Metadata, tuple[str, str] | None]:
        """The metadata, and its group: the first of the keys that it has, with the value."""
        metadata: Any
        try:
            metadata = self._decode(text)
        except msgspec.DecodeError:
            # The SQLite saver writes it with Python's json, which allows NaN and Infinity.
            metadata = msgspec.convert(json.loads(text), self._type)
        for key, field in self._pairs:
            value = getattr(metadata, field)
            if value is not None and not isinstance(value, (dict, list)):
                return metadata, (key, value if isinstance(value, str) else json.dumps(value))
        return metadata, None


class _WholeCheckpoint(CheckpointFields, gc=False):
    channel_values: dict[str, msgspec.Raw]


FORMATS: dict[str, Any] = {"msgpack": msgspec.msgpack, "json": msgspec.json}
"""By the type that a saver records. Any other is encrypted, pickled or the app's own."""
_DECODERS = {kind: module.Decoder(_WholeCheckpoint).decode for kind, module in FORMATS.items()}


def whole_checkpoint(
    kind: str,
    blob: bytes,
    metadata: bytes,
    reader: MetadataReader,
    parent: str | None,
    namespace: str,
) -> tuple[list[tuple[str, int]], Facts]:
    """For one that holds all of its values. Each channel's bytes are the span that it takes."""
    try:
        about, group = reader.read(metadata or b"{}")
        called_from = about.called_from() if namespace else None
        if kind not in _DECODERS:
            facts = Facts(parent, about.source, about.step, about.counters)
            return [(UNREADABLE, len(blob))], facts._replace(called_from=called_from, group=group)
        saved = _DECODERS[kind](blob)
        parts, rest, seen = [], len(blob), saved.versions_seen
        for name, raw in saved.channel_values.items():
            parts.append((name, len(raw)))
            rest -= len(raw)
        parts.append((STRUCTURE, rest))
        if (start := seen.start.version) is None and about.source == "loop":
            start = entrypoint_input(FORMATS[kind].decode, blob)
        return parts, make_facts((
            parent, about.source, about.step, about.counters, saved.channel_versions,
            start, hash(bytes(seen.resumed)), saved.ts, False,
            saved.v, saved.updated_channels, called_from, group, (), (),
        ))  # fmt: skip
    except MALFORMED:
        return [(UNREADABLE, len(blob))], Facts(parent, damaged=True)  # The row still counts.
