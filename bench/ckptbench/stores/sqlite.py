"""Byte accounting for a SQLite checkpoint store. Values are sized, never turned into objects."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ckptbench.records import METADATA, STRUCTURE, UNREADABLE, Row

TABLES = ("checkpoints", "writes")


class _Checkpoint(msgspec.Struct):
    channel_values: dict[str, msgspec.Raw]


_DECODERS: dict[str, msgspec.msgpack.Decoder[_Checkpoint] | msgspec.json.Decoder[_Checkpoint]] = {
    "msgpack": msgspec.msgpack.Decoder(_Checkpoint),
    "json": msgspec.json.Decoder(_Checkpoint),
}


def _text_bytes(*columns: str) -> str:
    return " + ".join(f"coalesce(length(cast({column} as blob)), 0)" for column in columns)


class SqliteLedger:
    def __init__(self, file: Path) -> None:
        self.connection = sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro", uri=True)

    def close(self) -> None:
        self.connection.close()

    def marks(self) -> dict[str, int]:
        """Where each table ends. Later rows have higher marks."""
        ends = ", ".join(f"(select coalesce(max(rowid), 0) from {table})" for table in TABLES)
        return dict(zip(TABLES, self.connection.execute(f"select {ends}").fetchone(), strict=True))

    def disk_bytes(self) -> int:
        pages = "select page_count * page_size from pragma_page_count, pragma_page_size"
        return int(self.connection.execute(pages).fetchone()[0])

    def rows_after(self, marks: dict[str, int]) -> Iterator[Row]:
        yield from self.checkpoints("rowid > ?", marks["checkpoints"])
        yield from self.writes("rowid > ?", marks["writes"])

    def checkpoints(self, where: str, *parameters: object) -> Iterator[Row]:
        keys = ("thread_id", "checkpoint_ns", "checkpoint_id", "parent_checkpoint_id", "type")
        query = f"""
            select {", ".join(keys)}, checkpoint, length(metadata), {_text_bytes(*keys)}, rowid
            from checkpoints where {where}"""
        for row in self.connection.execute(query, parameters):
            thread, namespace, key, parent, kind, blob, metadata, key_bytes, mark = row
            parts = (*_split(kind, blob), (METADATA, metadata))
            size = len(blob) + metadata
            yield Row("checkpoints", thread, namespace, key, parts, size, key_bytes, mark, parent)

    def writes(self, where: str, *parameters: object) -> Iterator[Row]:
        columns = self.connection.execute("select name from pragma_table_info('writes')")
        keys = [name for (name,) in columns if name not in ("value", "idx")]
        query = f"""
            select thread_id, checkpoint_ns, checkpoint_id || ' ' || task_id || ' ' || idx,
                   channel, coalesce(length(value), 0), {_text_bytes(*keys)}, rowid
            from writes where {where}"""
        for row in self.connection.execute(query, parameters):
            thread, namespace, key, channel, size, key_bytes, mark = row
            yield Row("writes", thread, namespace, key, ((channel, size),), size, key_bytes, mark)


def _split(kind: str, blob: bytes) -> list[tuple[str, int]]:
    """A checkpoint's bytes by channel, from the span that each value takes in it."""
    if kind not in _DECODERS:
        return [(UNREADABLE, len(blob))]
    values = _DECODERS[kind].decode(blob).channel_values
    parts = [(name, len(raw)) for name, raw in values.items()]
    return [*parts, (STRUCTURE, len(blob) - sum(size for _, size in parts))]
