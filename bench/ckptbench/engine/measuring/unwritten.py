"""Give a store's rows the values that were sized and not written."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ckptbench.backends.disk_model import DiskModel, page_bytes
from ckptbench.backends.scratch import DiskUse, TurnRow
from ckptbench.model.rows import Row
from ckptbench.model.unwritten import PLACEHOLDER_BYTES, Unwritten
from ckptbench.support.errors import SizingUnsafe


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
        for turn, values in enumerate(self._turns):
            for value in values:
                if (key := (value.thread, value.namespace, value.checkpoint)) not in rows:
                    raise SizingUnsafe("the store lost a checkpoint")
                # The store shows a later turn for a row that was written again.
                _, checkpoint = rows[key]
                rows[key] = turn, checkpoint if has_blobs else _with_value(checkpoint, value)
                if has_blobs and value.sample:
                    blob = _blob(value, value.sample, rows)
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


def _blob(
    value: Unwritten, sample_at: tuple[str, str], rows: Mapping[tuple[object, ...], TurnRow]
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
        stored=round(value.bytes * (sample.stored or 0) / sample.logical),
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
