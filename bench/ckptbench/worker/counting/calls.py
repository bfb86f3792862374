"""The rows that one call of `put` or `put_writes` stored, told from what it serialized."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from langgraph.checkpoint.base import WRITES_IDX_MAP, get_checkpoint_metadata

from ckptbench.model.rows import INPUT, INTERRUPT, METADATA, STRUCTURE, Facts, Row
from ckptbench.model.storage_rules import COUNTERS
from ckptbench.worker.counting.dumps import JSON_TEXT, Dump
from ckptbench.worker.internals import stored_pieces
from ckptbench.worker.verification.difference import difference


@dataclass
class Stored:
    """Stored is what one call was seen to store."""

    rows: list[Row] = field(default_factory=list)
    payloads: dict[tuple[object, ...], bytes] = field(default_factory=dict)
    """Of the writes, by their full keys."""
    unseen: set[str] = field(default_factory=set)
    """The channels whose new values it was given, and was not seen to serialize."""


def of_put(
    dumps: list[Dump], serde: Any, config: Any, saved: Any, metadata: Any, versions: Any
) -> Stored:
    """A value that is serialized alone is a blob, and any other is a part of the checkpoint."""
    values, metadata = saved["channel_values"], get_checkpoint_metadata(config, metadata)
    stored, place = Stored(), _place(config)
    whole = _take_mapping(dumps, id=saved["id"], ts=saved["ts"])
    about = _take_mapping(dumps, source=metadata.get("source"), step=metadata.get("step"))
    if not about:  # Its values may have been serialized one by one.
        _take(dumps, _leaves(metadata))
    # A saver may keep these two small records in its database's own types, as MongoDB's does.
    structure = {**saved, "channel_values": {}}
    parts = _parts(whole) if whole else {STRUCTURE: len(serde.dumps_typed(structure)[1])}
    for name in sorted(values, key=lambda name: name not in versions):
        pieces = _take(dumps, stored_pieces(values[name]))
        size = sum(len(piece.payload) for piece in pieces)
        if pieces and name in versions:
            stored.rows.append(Row("blobs", *place, (name, str(versions[name])), ((name, size),)))
        elif pieces:
            parts[name] = parts.get(name, 0) + size
        elif name in versions and name not in parts and values[name] is not None:
            stored.unseen.add(name)
    # Other JSON is no more to store: it may be a request that wraps the rest, or a log's line.
    parts[STRUCTURE] += sum(len(dump.payload) for dump in dumps if dump.type != JSON_TEXT)
    parts[METADATA] = len(about.payload if about else serde.dumps_typed(metadata)[1])
    facts = _facts(config, saved, metadata)
    stored.rows.append(Row("checkpoints", *place, (saved["id"],), (*parts.items(),), facts=facts))
    return stored


def of_put_writes(dumps: list[Dump], config: Any, writes: Any, task: str) -> Stored:
    stored, checkpoint = Stored(), config["configurable"]["checkpoint_id"]
    for index, (name, value) in enumerate(writes):
        if pieces := _take(dumps, [value]):
            [dump], key = pieces, (checkpoint, task, WRITES_IDX_MAP.get(name, index))
            row = Row("writes", *_place(config), key, ((name, len(dump.payload)),), type=dump.type)
            stored.rows.append(row)
            stored.payloads[row.full_key] = dump.payload
        elif value is not None:
            stored.unseen.add(name)
    return stored


def _parts(whole: Dump) -> dict[str, int]:
    """Where the values take more alone, as under compression, they share what the whole took."""
    values = whole.value.get("channel_values") or {}
    sizes = {name: whole.size_of(value) for name, value in values.items()}
    share = min(len(whole.payload) / (sum(sizes.values()) or 1), 1)
    parts = {name: int(size * share) for name, size in sizes.items()}
    return parts | {STRUCTURE: len(whole.payload) - sum(parts.values())}


def _take_mapping(dumps: list[Dump], **fields: Any) -> Dump | None:
    """Remove the dumps of a mapping that has these fields, and give the one that was stored."""

    def matches(value: Any) -> bool:
        return isinstance(value, Mapping) and all(
            difference(value.get(name), field) is None for name, field in fields.items()
        )

    found = [dump for dump in dumps if matches(dump.value)]
    dumps[:] = [dump for dump in dumps if not matches(dump.value)]
    return min(found, key=lambda dump: dump.type == JSON_TEXT, default=None)


def _take(dumps: list[Dump], values: Iterable[Any]) -> list[Dump]:
    """Remove and give one dump of each value, or of a copy of it, where there is one."""
    taken = []
    for value in values:
        same = (at for at, dump in enumerate(dumps) if dump.value is value)
        equal = (at for at, dump in enumerate(dumps) if difference(dump.value, value) is None)
        if (at := next(itertools.chain(same, equal), None)) is not None:
            taken.append(dumps.pop(at))
    return taken


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict):
        for each in value.values():
            yield from _leaves(each)
    else:
        yield value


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
