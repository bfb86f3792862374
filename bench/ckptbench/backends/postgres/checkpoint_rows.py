"""How a Postgres checkpoint is sized by channel. Its large values stay inside the server."""

from collections.abc import Sequence
from typing import Any

import msgspec

from ckptbench.backends.saved_fields import (
    MALFORMED,
    CheckpointFields,
    MetadataReader,
    entrypoint_input,
)
from ckptbench.model.rows import (
    INLINE_JSON,
    METADATA,
    STRUCTURE,
    UNREADABLE,
    Facts,
    Row,
    make_facts,
    make_row,
)

_SENT_WHOLE = 4000
"""Bytes. The server spends more on picking a shorter text apart than on sending it."""
_NULL, _TRUE = msgspec.Raw(b"null"), msgspec.Raw(b"true")

AS_TEXT = """
    thread_id, checkpoint_ns, checkpoint_id, parent_checkpoint_id, checkpoint, metadata,
    checkpoint::text as checkpoint_text, metadata::text as metadata_text"""
"""The columns of the subquery that `COLUMNS` selects from."""

# Ids may be of any type, such as uuid, so they are read as text.
# Strings and numbers stay inside the checkpoint. `true` may also stand for a snapshot's blob.
# In a large checkpoint, each value but `null` and `true` is replaced by its size.
COLUMNS = """
    thread_id::text as thread, checkpoint_ns::text as namespace,
    checkpoint_id::text as id, parent_checkpoint_id::text as parent,
    octet_length(checkpoint_text), octet_length(metadata_text),
    pg_column_size(checkpoint) + pg_column_size(metadata),
    case when octet_length(checkpoint_text) <= ? then checkpoint_text
        when jsonb_typeof(checkpoint) = 'object' then jsonb_set(checkpoint, '{channel_values}', (
            select coalesce(jsonb_object_agg(key, case when value in ('null', 'true') then value
                else to_jsonb(octet_length(value::text)) end), '{}')
            from jsonb_each(case jsonb_typeof(checkpoint -> 'channel_values')
                when 'object' then checkpoint -> 'channel_values' end)))::text end,
    case when octet_length(metadata_text) <= ? then metadata_text
        when jsonb_typeof(metadata) = 'object' then (
            select coalesce(json_object_agg(key, value), '{}') from jsonb_each(metadata)
            where key = any(?))::text end"""


class _Checkpoint(CheckpointFields, gc=False):
    channel_values: dict[str, msgspec.Raw] | None = None


_read_checkpoint = msgspec.json.Decoder(_Checkpoint).decode


class CheckpointSizer:
    """A checkpoint sizer makes a row from `COLUMNS`, the bytes of its keys, and its mark."""

    def __init__(self, group_keys: Sequence[str], in_utf8: bool) -> None:
        """A value's size can be told from its text only if server and client are both `in_utf8`."""
        self._metadata = MetadataReader(group_keys)
        self._sent_whole = _SENT_WHOLE if in_utf8 else 0
        self.parameters = [self._sent_whole, self._sent_whole, self._metadata.keys]
        """Those of `COLUMNS`."""

    def row(self, found: tuple[Any, ...]) -> Row:
        (
            thread, namespace, key, parent, size, metadata_size, stored, text, metadata,
            indexed, others, mark,
        ) = found  # fmt: skip
        try:
            saved = _read_checkpoint(text or "")
            about, group = self._metadata.read(metadata or "")
            parts, nulls, flags, rest = [], [], [], size
            for name, raw in (saved.channel_values or {}).items():
                if raw == _NULL:
                    nulls.append(name)
                elif raw == _TRUE:
                    flags.append(name)
                else:
                    span = len(raw) if size <= self._sent_whole else int(bytes(raw))
                    parts.append((name, span))
                    rest -= span
            parts.append((STRUCTURE, rest))
            seen = saved.versions_seen
            if (start := seen.start.version) is None and about.source == "loop":
                start = entrypoint_input(msgspec.json.decode, text)
            facts = make_facts((
                parent, about.source, about.step, about.counters, saved.channel_versions,
                start, hash(bytes(seen.resumed)), saved.ts, False, saved.v,
                saved.updated_channels, about.called_from() if namespace else None, group,
                nulls, flags,
            ))  # fmt: skip
        except MALFORMED:
            parts, facts = [(UNREADABLE, size)], Facts(parent, damaged=True)
        parts.append((METADATA, metadata_size))
        return make_row((
            "checkpoints", thread, namespace, (key,), tuple(parts), stored,
            indexed + others, indexed, mark, INLINE_JSON, facts,
        ))  # fmt: skip
