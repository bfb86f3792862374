"""Give a store's rows the values that were sized and not written."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ckptbench.backends.disk_model import DiskModel, page_bytes
from ckptbench.backends.scratch import DiskUse, TurnRow
from ckptbench.model.rows import Row, namespace_kind
from ckptbench.model.unwritten import PLACEHOLDER_BYTES, Unwritten
from ckptbench.support.errors import SizingUnsafe

Key = tuple[object, ...]


class UnwrittenValues:
    """Unwritten values are those of one store, each with the turn that made it."""

    def __init__(self) -> None:
        self._turns: list[Sequence[Unwritten]] = []

    def __bool__(self) -> bool:
        return any(self._turns)

    def note(self, values: Sequence[Unwritten]) -> None:
        """A turn has ended."""
        self._turns.append(values)

    def completed(self, stored: Sequence[TurnRow], has_blobs: bool) -> list[TurnRow]:
        """From all of the store's rows, those that writing everything would give.

        A value that was written after all, for a restore, must have the size that was found for it.
        """
        rows = {row.full_key: (turn, row) for turn, row in stored}
        following = _following_blobs(stored)
        for turn, values in enumerate(self._turns):
            for value in values:
                if (key := (value.thread, value.namespace, value.checkpoint)) not in rows:
                    raise SizingUnsafe("the store lost a checkpoint")
                # The store shows a later turn for a row that was written again.
                _, checkpoint = rows[key]
                rows[key] = turn, checkpoint if has_blobs else _with_value(checkpoint, value)
                if has_blobs and value.sample:
                    blob = _blob(value, value.sample, rows, following)
                    rows[blob.full_key] = turn, blob
        return sorted(rows.values(), key=lambda each: each[0])


def with_whole_rows(
    use: DiskUse, model: DiskModel, stored: Sequence[TurnRow], whole: Sequence[TurnRow]
) -> DiskUse:
    """What the files would have gained with the whole rows, by the backend's model of its pages."""
    taken, needed = (page_bytes(model, [row for _, row in rows]).sum() for rows in (stored, whole))
    added = float(needed - taken)
    return replace(
        use,
        disk_bytes=use.disk_bytes and round(use.disk_bytes + added),
        wal_bytes=use.wal_bytes and round(use.wal_bytes + model.logged * added),
    )


def _following_blobs(stored: Sequence[TurnRow]) -> dict[Key, Row]:
    """For each value that was written, the next of its channel."""
    channels: dict[Key, list[Row]] = defaultdict(list)
    blobs = (each for each in stored if each[1].table == "blobs")
    for _, row in sorted(blobs, key=lambda each: (each[0], each[1].key)):
        channels[row.thread, namespace_kind(row.namespace), row.key[0]].append(row)
    pairs = (pair for rows in channels.values() for pair in itertools.pairwise(rows))
    return {row.full_key: later for row, later in pairs}


def _stored_bytes(logical: int, sample: Row, following: Mapping[Key, Row]) -> int:
    """Between the written values around it, since what is added may compress unlike the rest."""
    before = sample
    while (after := following.get(before.full_key)) and after.logical >= before.logical:
        if before.logical < logical <= after.logical:
            share = (logical - before.logical) / (after.logical - before.logical)
            return round((1 - share) * (before.stored or 0) + share * (after.stored or 0))
        if after.logical > logical:
            break
        before = after
    return round(logical * (before.stored or 0) / before.logical)


def _blob(
    value: Unwritten,
    sample_at: tuple[str, str],
    rows: Mapping[Key, TurnRow],
    following: Mapping[Key, Row],
) -> Row:
    if written := rows.get((value.thread, value.namespace, value.channel, value.version)):
        return _checked(written[1], value)
    namespace, version = sample_at
    if not (found := rows.get((value.thread, namespace, value.channel, version))):
        raise SizingUnsafe(f"the store has no sample of `{value.channel}`")
    _, sample = found
    longer = len(value.namespace + value.version) - len(namespace + version)
    return sample._replace(
        namespace=value.namespace,
        key=(value.channel, value.version),
        parts=((value.channel, value.bytes),),
        stored=_stored_bytes(value.bytes, sample, following),
        key_bytes=sample.key_bytes + longer,
        index_bytes=sample.index_bytes + longer,
    )


def _with_value(checkpoint: Row, value: Unwritten) -> Row:
    """In a store that keeps values in their checkpoint, and compresses nothing."""
    placeholder, part = (value.channel, PLACEHOLDER_BYTES), (value.channel, value.bytes)
    whole = checkpoint._replace(
        parts=tuple(part if p == placeholder else p for p in checkpoint.parts)
    )
    return _checked(whole._replace(stored=whole.logical), value)


def _checked(row: Row, value: Unwritten) -> Row:
    if (value.channel, value.bytes) not in row.parts:
        raise SizingUnsafe(f"the store gives `{value.channel}` another size")
    return row
