"""What the forecasts of `delta` and `exit` share."""

from collections.abc import Mapping, Sequence

from ckptbench.model.rows import Facts, Row
from ckptbench.model.storage_rules import COUNTERS

_JSON_FRAMING = 6
"""The quotes, colon, comma and spaces around one key."""


class CannotTell(Exception):
    """This error says that a thread's rows do not hold the answer, and why."""


def resized(row: Row, parts: Sequence[tuple[str, int]], facts: Facts | None = None) -> Row:
    """Stored bytes keep their proportion."""
    before = row.logical
    stored = (row.stored or 0) * sum([size for _, size in parts]) // before if before else 0
    return Row(
        row.table, row.thread, row.namespace, row.key, tuple(parts), stored,
        row.key_bytes, row.index_bytes, row.mark, row.type, facts,
    )  # fmt: skip


def counters_bytes(counters: Mapping[str, Sequence[int]] | None) -> int:
    """What they add to a checkpoint's metadata."""
    if not counters:
        return 0
    entries = [len(name) + len(str(pair)) + _JSON_FRAMING for name, pair in counters.items()]
    return len(COUNTERS) + _JSON_FRAMING + sum(entries)
