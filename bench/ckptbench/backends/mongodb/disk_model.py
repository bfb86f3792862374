"""What documents take in a large MongoDB database. Their sizes come already compressed."""

import numpy as np

from ckptbench.backends.disk_model import Costs, DiskModel, Sizes, WritingOrder

FILE_BYTES = 20_480
"""Each file's header, root page and lists of blocks."""
_FILES = 6
# Fitted to stores of many threads. Indexes are not compressed.
_INDEX_BYTES_A_DOCUMENT, _INDEX_BYTES_A_KEY_BYTE = 12, 1.25


def _table_bytes(stored: Sizes, keys: Sizes, indexed: Sizes) -> Costs:
    return np.asarray(stored + keys + _INDEX_BYTES_A_DOCUMENT + _INDEX_BYTES_A_KEY_BYTE * indexed)


MODEL = DiskModel(
    _table_bytes,
    marginal=1.0,
    empty_bytes=_FILES * FILE_BYTES,
    order=WritingOrder(
        "MongoDB compresses neighbouring documents together. Its disk is for turns whose documents "
        "lie side by side. Where many turns run at once, others come between them, and short "
        "threads take up to 1.6 times as much; the range allows for that.",
        at_most=1.6,
    ),
)
