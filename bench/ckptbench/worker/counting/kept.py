"""Find which checkpoints a saver no longer gives back, as a shallow one does not."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from random import Random
from typing import Any

from ckptbench.model.rows import Row

Read = Callable[[str, str, str], Any]
"""What the saver gives for a thread, a namespace and a checkpoint's id."""


class KeptRows:
    """Kept rows are those that belong to a checkpoint which the saver still has."""

    def __init__(self, read: Read) -> None:
        self._read, self._random = read, Random(0)
        self._rows: dict[str, dict[tuple[object, ...], Row]] = defaultdict(dict)
        """By thread and key."""
        self._checkpoints: dict[str, list[Row]] = defaultdict(list)
        self._deletes = False

    def dropped_by(self, written: Iterable[Row]) -> list[Row]:
        """The rows of their threads that are gone, now that these have been written."""
        threads = set()
        for row in written:
            if row.facts:
                self._checkpoints[row.thread].append(row)
            self._rows[row.thread][row[:4]] = row
            threads.add(row.thread)
        return [row for thread in sorted(threads) for row in self._drop(thread)]

    def _drop(self, thread: str) -> list[Row]:
        if not (checkpoints := self._checkpoints[thread]):
            return []
        # Reading all of them at each turn would cost far more than writing them.
        sample = (checkpoints[0], self._random.choice(checkpoints))
        self._deletes = self._deletes or not all(map(self._is_kept, sample))
        if not self._deletes:
            return []
        checkpoints[:] = filter(self._is_kept, checkpoints)
        ids = {(row.namespace, row.checkpoint_id) for row in checkpoints}
        named = {
            (row.namespace, name, str(version))
            for row in checkpoints
            if row.facts and row.facts.versions
            for name, version in row.facts.versions.items()
        }

        def is_gone(row: Row) -> bool:
            if row.table == "blobs":
                return (row.namespace, *row.key) not in named
            return (row.namespace, row.checkpoint_id) not in ids

        rows = self._rows[thread]
        return [rows.pop(key) for key, row in list(rows.items()) if is_gone(row)]

    def _is_kept(self, row: Row) -> bool:
        """A shallow saver gives its one checkpoint, whichever is asked for."""
        found = self._read(row.thread, row.namespace, row.checkpoint_id)
        return bool(found) and found.checkpoint["id"] == row.checkpoint_id
